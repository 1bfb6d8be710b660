#include "tests/stress/subjects.h"

#include <array>
#include <cstdint>
#include <memory>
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
    if (kind == 0) return Abort().OnFull(overflow);
    if (kind == 1) return Block().OnFull(overflow);
    if (kind == 2) return Discard().OnFull(overflow);
    if (kind == 3) return DiscardOldest().OnFull(overflow);
    return CallerRuns().OnFull(overflow);
  }

  size_t kind;
};

struct AnyKeepAlive {
  int ThreadsToKeep(int core, int max) const {
    if (kind == 0) return KeepCore().ThreadsToKeep(core, max);
    if (kind == 1) return ExpireAll().ThreadsToKeep(core, max);
    return KeepAll().ThreadsToKeep(core, max);
  }

  int kind;
};

constexpr std::array kExecutors = {
    "ThreadPool",       "ThreadPool<GrowFirst>",
    "CachedPool",       "FixedPool",
    "WorkStealingPool", "SingleThreadExecutor",
    "ScheduledPool",    "SingleThreadScheduledExecutor"};
constexpr std::array kQueues = {"LockFreeQueue", "RingQueue", "MutexQueue",
                                "BoostQueue", "PriorityQueue"};

template <class Q>
std::unique_ptr<Pool> Make(size_t executor, const PoolOptions& options,
                           AnyRejection rejection, AnyKeepAlive keep_alive) {
  const auto make = [&]<template <class...> class E, class... More>() {
    return std::make_unique<E<AnyRejection, AnyKeepAlive, More...>>(
        options, rejection, keep_alive);
  };
  switch (executor) {
    case 0:
      return make.template operator()<ThreadPool, Q>();
    case 1:
      return make.template operator()<ThreadPool, Q, GrowFirst>();
    case 2:
      return make.template operator()<CachedPool, Q>();
    case 3:
      return make.template operator()<FixedPool, Q>();
    case 4:
      return make.template operator()<WorkStealingPool, Q>();
    case 5:
      return make.template operator()<SingleThreadExecutor, Q>();
    case 6:
      return make.template operator()<ScheduledPool>();
    default:
      return make.template operator()<SingleThreadScheduledExecutor>();
  }
}

}  // namespace

Subject::Subject(Random& random) {
  const size_t executor = random() % kExecutors.size();
  const bool scheduled = executor >= 6;
  const size_t queue = scheduled ? 0 : random() % kQueues.size();
  serial = executor == 5 || executor == 7;
  elastic = executor <= 2;
  const AnyRejection rejection = {random() % (serial || scheduled ? 4 : 5)};
  const AnyKeepAlive keep_alive = {Roll(random, 3)};
  discards = rejection.kind == 2 || rejection.kind == 3;

  PoolOptions options = RollNumbers(random);
  options.on_error = [](const absl::Status& /*refusal*/) {};
  preallocated = queue == 1;
  pool = std::array{Make<LockFreeQueue<Task>>, Make<RingQueue<Task>>,
                    Make<MutexQueue<Task>>, Make<BoostQueue<Task>>,
                    Make<PriorityQueue>}[queue](executor, options, rejection,
                                                keep_alive);
  if (scheduled) timers = static_cast<TimerPool*>(pool.get());
  description = absl::StrCat(
      kExecutors[executor], " ", kQueues[queue], " ",
      AnyRejection::kNames[rejection.kind],
      " keep_alive_policy=", keep_alive.kind, " core=", options.core_threads,
      " max=", options.max_threads, " capacity=", options.queue_capacity);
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
