// Runs one test body on every executor and queue, and on strands.
//
//   TEST_P(EverySite, RunsATask) {
//     Rig rig(GetParam(), /*threads=*/2);
//     EXPECT_OK(rig.executor.Submit(Nothing).Get());
//   }
//
// The executor is chosen at run time, so each body is compiled once.

#ifndef DROVER_TESTS_SCHEDULER_COMPOSITION_RIG_H_
#define DROVER_TESTS_SCHEDULER_COMPOSITION_RIG_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <ostream>
#include <stop_token>
#include <string>
#include <vector>

#include "drover/drover.h"
#include "gtest/gtest.h"
#include "tests/support/testing.h"

namespace drover::testing {

// What a pool does under overload. kShed is Abort with a shedding policy, which
// sheds every task that it is asked about once Rig::shedding is set.
enum class Overload : uint8_t {
  kBlock,
  kAbort,
  kDiscard,
  kDiscardOldest,
  kCallerRuns,
  kShed,
};

// A kind of pool, or a strand on one.
struct Site {
  friend void PrintTo(const Site& site, std::ostream* out) {
    *out << site.name;
  }

  const char* name;
  std::unique_ptr<Pool> (*make)(const PoolOptions&, Overload,
                                const std::atomic<bool>& shedding);
  bool single_thread = false;
  bool on_strand = false;
};

// Each of these suites has the sites of the one before it, and more.
class EveryParallelPool : public ::testing::TestWithParam<Site> {};
class EveryPool : public ::testing::TestWithParam<Site> {};
class EverySite : public ::testing::TestWithParam<Site> {};

// A site's executors. Declare it after whatever its tasks borrow.
struct Rig {
  // A single-thread executor ignores `wanted_threads`. A strand has the same
  // capacity as its pool.
  Rig(const Site& site, int wanted_threads, const PoolOptions& options = {},
      Overload overload = Overload::kBlock);
  ~Rig();

  // Shuts the pool down, waits for it, and returns what its error handler got,
  // each as "task name: message".
  std::vector<std::string> Drain();

  void AwaitSuspended(int64_t jobs) const;

  const int threads;
  std::atomic<bool> shedding = false;
  Log<std::string> errors;
  ScheduledPool<> other_timers{1};
  std::unique_ptr<Pool> pool;
  const Executor executor;  // The pool, or the strand on it.
  const bool has_own_timers;
  const ScheduledExecutor timers;  // The pool's own, if it has any.
};

// The context that CarryRequestId passes along with tasks.
extern constinit thread_local int request_id;
ContextHooks CarryRequestId();

// A coroutine that awaits `future` and passes its error on.
Future<void> Await(Future<void> future);

// Submits a coroutine that does the same.
Future<void> SubmitAwait(const Executor& executor, Future<void> future,
                         TaskOptions options = {});

// Submits tasks that do nothing until `executor` has no room.
void Fill(const Executor& executor);

// Whether the caller is in a task of `strand`, where a wait for a later task
// is an error.
bool IsOn(const Strand& strand);

void AwaitStop(const std::stop_token& stop);

inline absl::Status FailWithDisk() { return absl::DataLossError("disk"); }

inline constexpr absl::Duration kMoment = absl::Microseconds(100);

}  // namespace drover::testing

#endif  // DROVER_TESTS_SCHEDULER_COMPOSITION_RIG_H_
