// The typed suite for behaviour that all six executors share.
//
// Every executor is a Pool, so each test's body is compiled once and only the
// fixture is instantiated six times.

#ifndef DROVER_TESTS_SUPPORT_EXECUTOR_SUITE_H_
#define DROVER_TESTS_SUPPORT_EXECUTOR_SUITE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "drover/drover.h"
#include "gtest/gtest.h"
#include "tests/support/testing.h"

namespace drover::testing {

enum class With : uint8_t {
  kDefaults,
  kAbort,
  kDiscard,
  kDiscardOldest,
  kExpireAll,
};

// The executor under test.
struct Subject {
  // `wanted` threads, or the one that a single-thread executor has.
  int Threads(int wanted) const { return serial ? 1 : wanted; }

  // A pool of Threads(wanted).
  std::unique_ptr<Pool> Make(int wanted, With policy = With::kDefaults,
                             PoolOptions options = {}) const {
    options.max_threads = Threads(wanted);
    return make(policy, options);
  }

  // Calls `check` with a pool of each size that is worth testing.
  void AtEachSize(absl::FunctionRef<void(Pool&, int threads)> check) const {
    for (const int threads : {1, 2, 3, 16}) {
      SCOPED_TRACE(::testing::Message() << threads << " threads");
      if (threads == Threads(threads)) check(*Make(threads), threads);
    }
  }

  // A pool of one thread and a queue.
  std::unique_ptr<Pool> MakeQueued(int64_t capacity,
                                   With policy = With::kDefaults,
                                   PoolOptions options = {}) const {
    options.queue_capacity = capacity;
    return Make(1, policy, std::move(options));
  }

  std::unique_ptr<Pool> (*make)(With, const PoolOptions&);
  bool serial;
};

template <template <class...> class Executor, bool kSerial = false>
struct Kind {
  static_assert(ExecutorService<Executor<>>);

  static std::unique_ptr<Pool> Make(With policy, const PoolOptions& options) {
    switch (policy) {
      case With::kAbort:
        return std::make_unique<Executor<Abort>>(options);
      case With::kDiscard:
        return std::make_unique<Executor<Discard>>(options);
      case With::kDiscardOldest:
        return std::make_unique<Executor<DiscardOldest>>(options);
      case With::kExpireAll:
        return std::make_unique<Executor<ExpireAll>>(options);
      default:
        return std::make_unique<Executor<>>(options);
    }
  }

  static constexpr Subject kSubject = {Make, kSerial};
};

struct Fixed : Kind<FixedPool> {};
struct Cached : Kind<CachedPool> {};
struct Single : Kind<SingleThreadExecutor, true> {};
struct Stealing : Kind<WorkStealingPool> {};
struct Scheduled : Kind<ScheduledPool> {};
struct SingleScheduled : Kind<SingleThreadScheduledExecutor, true> {};

template <class Kind>
class EveryExecutor : public ::testing::Test {};

using Kinds = ::testing::Types<Fixed, Cached, Single, Stealing, Scheduled,
                               SingleScheduled>;
TYPED_TEST_SUITE(EveryExecutor, Kinds);

}  // namespace drover::testing

// The body gets `subject`.
#define EXECUTOR_TEST(name)                                      \
  void name(const Subject& subject);                             \
  TYPED_TEST(EveryExecutor, name) { name(TypeParam::kSubject); } \
  void name(const Subject& subject)

#endif  // DROVER_TESTS_SUPPORT_EXECUTOR_SUITE_H_
