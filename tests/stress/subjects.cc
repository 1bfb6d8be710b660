#include "tests/stress/subjects.h"

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "drover/queues/boost_queue.h"

namespace drover::stress {
namespace {

// Behaves as one of the shipped policies, chosen at run time.
struct AnyRejection {
  static constexpr std::array kNames = {"Abort", "Block", "Discard",
                                        "DiscardOldest", "CallerRuns"};

  absl::Status OnFull(Overflow& overflow) const {
    if (kind == PoolType::kAbort) return Abort().OnFull(overflow);
    if (kind == PoolType::kBlock) return Block().OnFull(overflow);
    if (kind == PoolType::kDiscard) return Discard().OnFull(overflow);
    if (kind == PoolType::kDiscardOldest)
      return DiscardOldest().OnFull(overflow);
    return CallerRuns().OnFull(overflow);
  }

  PoolType::Rejection kind;
};

struct AnyKeepAlive {
  int ThreadsToKeep(int core, int max) const {
    if (kind == 0) return KeepCore().ThreadsToKeep(core, max);
    if (kind == 1) return ExpireAll().ThreadsToKeep(core, max);
    return KeepAll().ThreadsToKeep(core, max);
  }

  int kind;
};

// Sheds within the time that a short test takes.
struct ShedEarly : ShedByDelay {
  ShedEarly() : ShedByDelay(absl::Microseconds(10), absl::Microseconds(50)) {}
};

constexpr std::array kExecutors = {"ThreadPool",
                                   "ThreadPool<GrowFirst>",
                                   "CachedPool",
                                   "FixedPool",
                                   "WorkStealingPool",
                                   "SingleThreadExecutor",
                                   "ScheduledPool",
                                   "SingleThreadScheduledExecutor",
                                   "WorkStealingPool<WithTimers>"};
constexpr std::array kQueues = {"LockFreeQueue", "RingQueue", "MutexQueue",
                                "BoostQueue", "PriorityQueue"};

template <class Q>
std::unique_ptr<Pool> MakeWith(PoolType::Class executor,
                               const PoolOptions& options,
                               AnyRejection rejection,
                               AnyKeepAlive keep_alive) {
  const auto make = [&]<template <class...> class E, class... More>() {
    return std::make_unique<E<AnyRejection, AnyKeepAlive, More...>>(
        options, rejection, keep_alive);
  };
  switch (executor) {
    case PoolType::kThreadPool:
      return make.template operator()<ThreadPool, Q>();
    case PoolType::kGrowFirst:
      return make.template operator()<ThreadPool, Q, GrowFirst>();
    case PoolType::kCached:
      return make.template operator()<CachedPool, Q>();
    case PoolType::kFixed:
      return make.template operator()<FixedPool, Q>();
    case PoolType::kStealing:
      return make.template operator()<WorkStealingPool, Q>();
    case PoolType::kStealingWithTimers:
      return make.template operator()<WorkStealingPool, Q, WithTimers>();
    case PoolType::kSingle:
      return make.template operator()<SingleThreadExecutor, Q>();
    case PoolType::kScheduled:
      return make.template operator()<ScheduledPool>();
    default:
      return make.template operator()<SingleThreadScheduledExecutor>();
  }
}

}  // namespace

PoolType PoolType::Pick(Random& random) {
  PoolType type;
  type.pool = static_cast<Class>(random() % kExecutors.size());
  if (!type.scheduled() || type.pool == kStealingWithTimers)
    type.queue = static_cast<Queue>(random() % kQueues.size());
  type.rejection = static_cast<Rejection>(
      Roll(random, type.serial() || type.scheduled() ? 4 : 5));
  type.keep_alive = Roll(random, 3);
  return type;
}

std::string PoolType::Describe() const {
  return absl::StrCat(kExecutors[pool], " ", kQueues[queue], " ",
                      AnyRejection::kNames[rejection],
                      sheds ? " ShedByDelay" : "",
                      " keep_alive_policy=", keep_alive);
}

std::unique_ptr<Pool> PoolType::Make(const PoolOptions& options) const {
  if (sheds) {
    return std::make_unique<ThreadPool<AnyRejection, AnyKeepAlive, ShedEarly>>(
        options, AnyRejection{rejection}, AnyKeepAlive{keep_alive});
  }
  return std::array{MakeWith<LockFreeQueue<Task>>, MakeWith<RingQueue<Task>>,
                    MakeWith<MutexQueue<Task>>, MakeWith<BoostQueue<Task>>,
                    MakeWith<PriorityQueue>}[queue](pool, options, {rejection},
                                                    {keep_alive});
}

Subject::Subject(Random& random) {
  const PoolType type = PoolType::Pick(random);
  serial = type.serial();
  elastic = type.elastic();
  discards = type.rejection == PoolType::kDiscard ||
             type.rejection == PoolType::kDiscardOldest;

  PoolOptions options = RollNumbers(random);
  options.on_error = [](const absl::Status& /*refusal*/) {};
  preallocated = type.queue == PoolType::kRing;
  pool = type.Make(options);
  if (type.scheduled()) timers = static_cast<TimerPool*>(pool.get());
  description = absl::StrCat(type.Describe(), " core=", options.core_threads,
                             " max=", options.max_threads,
                             " capacity=", options.queue_capacity);
}

PoolOptions Subject::RollNumbers(Random& random) const {
  const int max = serial ? 1 : 1 + Roll(random, 1 << Roll(random, 7));
  constexpr std::array<int64_t, 6> kCapacities = {0, 1, 4, 300, 5'000, 65'536};
  const int64_t capacity = kCapacities[random() % kCapacities.size()];
  return {.core_threads = elastic ? Roll(random, max + 1) : max,
          .max_threads = max,
          .queue_capacity = preallocated ? PoolOptions::kUnset : capacity,
          .keep_alive = absl::Microseconds(1 << Roll(random, 16)),
          .max_timers = 1 << Roll(random, 16),
          .max_spare_threads = serial ? 0 : Roll(random, 3)};
}

}  // namespace drover::stress
