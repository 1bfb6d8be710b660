// What a full pool does with one more task.

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

const PoolOptions& OneThreadNoQueue() {
  static const auto* const options =
      new PoolOptions{.max_threads = 1, .queue_capacity = 0};
  return *options;
}

TEST(Rejection, CallerRunsRunsOnTheCallerExceptForTryExecute) {
  Gate gate;
  WorkStealingPool<CallerRuns> pool(OneThreadNoQueue());
  Occupy(pool, gate, 1);
  EXPECT_EQ(pool.Submit(std::this_thread::get_id).Get().value(),
            std::this_thread::get_id());
  EXPECT_EQ(CodeOf(pool.Submit([] { throw 1; }).Get()), Code::kUnknown);
  Task task = [request = std::make_unique<int>()] { ADD_FAILURE(); };
  EXPECT_EQ(CodeOf(pool.TryExecute(task)), Code::kResourceExhausted);
  EXPECT_TRUE(task);
  EXPECT_EQ(pool.Stats().ran_in_caller, 2);
  EXPECT_EQ(pool.Stats().completed, 0);
  gate.Open();
}

TEST(Rejection, WorkerThatRunsAContinuationAsItsCallerIsNotIdle) {
  Gate busy;
  Gate start;
  Gate continuation;
  ThreadPool<CallerRuns> full(OneThreadNoQueue());
  CachedPool<> pool;
  Occupy(full, busy, 1);
  Future<void> last =
      pool.Submit(start.Passer()).Then(full, continuation.Passer());
  start.Open();
  continuation.AwaitArrivals(1);
  EXPECT_OK(pool.Execute([&] { continuation.Open(); }));
  EXPECT_OK(last.Get());
  busy.Open();
}

TEST(Rejection, CallerRunsWaitsForRoomWhileThePoolIsPaused) {
  Log<bool> ran;
  FixedPool<CallerRuns> pool(OneThreadNoQueue());
  pool.Pause();
  EXPECT_OK(pool.Execute(Nothing));
  std::jthread submitter =
      RunUntilBlocked([&] { EXPECT_OK(pool.Execute(ran.Adder(true))); });
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_THAT(ran.items(), IsEmpty());
  pool.Resume();
  submitter.join();
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_EQ(ran.items().size(), 1);
}

Future<void> YieldAfter(Gate& gate, Executor executor) {
  gate.Pass();
  co_await ResumeOn(executor);
}

TEST(Rejection, DrainWaitsForAJobThatItsCallerIsStarting) {
  Gate busy;
  Gate started;
  FixedPool<CallerRuns> pool(OneThreadNoQueue());
  Occupy(pool, busy, 1);
  const std::jthread caller([&] {
    EXPECT_OK(pool.Submit([&] { return YieldAfter(started, pool); }).Get());
  });
  started.AwaitArrivals(1);
  pool.Shutdown();
  busy.Open();
  EXPECT_EQ(CodeOf(pool.AwaitTermination(absl::Milliseconds(2))),
            Code::kDeadlineExceeded);
  started.Open();
}

TEST(Rejection, WorkerOfAFullRingGoesOverTheBound) {
  int ran = 0;
  {
    FixedPool<RingQueue<Task>> pool(OneThreadNoQueue());
    EXPECT_OK(pool.Submit([&] {
                    for (int i = 0; i < 1'000; ++i) {
                      EXPECT_OK(pool.Execute([&] { ++ran; }));
                    }
                  })
                  .Get());
  }
  EXPECT_EQ(ran, 1'000);
}

struct Custom {
  absl::Status OnFull(Overflow& overflow) const { return act(overflow); }
  std::function<absl::Status(Overflow&)> act;
};

TEST(Rejection, PolicyOfTheUsersOwn) {
  FixedPool<> spare(1);
  const auto outcome = [](const Custom& policy) {
    Gate gate;
    SingleThreadExecutor<Custom> pool(OneThreadNoQueue(), policy);
    Occupy(pool, gate, 1);
    const Code code = CodeOf(pool.Submit(Nothing).Get());
    EXPECT_EQ(pool.Stats().rejected, 1);
    gate.Open();
    return code;
  };
  EXPECT_EQ(outcome({[&](Overflow& o) { return spare.Execute(o.TakeTask()); }}),
            Code::kOk);
  EXPECT_EQ(outcome({[](Overflow&) { return absl::UnavailableError("busy"); }}),
            Code::kUnavailable);
  EXPECT_EQ(outcome({[](Overflow& o) {
              return o.WaitForRoom(absl::Milliseconds(1));
            }}),
            Code::kResourceExhausted);
  EXPECT_EQ(outcome({[](Overflow& o) { return o.RunInCaller(); }}),
            Code::kResourceExhausted);
  EXPECT_EQ(outcome({[](Overflow&) -> absl::Status { throw 1; }}),
            Code::kUnknown);
}

TEST(Rejection, PolicySeesTheTask) {
  Gate gate;
  const absl::Time before = absl::Now();
  const Custom policy = {[&](Overflow& overflow) {
    const TaskInfo task = overflow.task();
    if (task.priority != Priority::kHigh) return overflow.Refusal();
    EXPECT_EQ(task.name, "urgent");
    EXPECT_EQ(task.tag, 7);
    EXPECT_GT(task.deadline, before + absl::Minutes(59));
    EXPECT_LT(task.deadline, absl::Now() + absl::Minutes(61));
    const absl::Status ran = overflow.RunInCaller();
    EXPECT_EQ(overflow.task().name, "");
    return ran;
  }};
  FixedPool<Custom> pool(OneThreadNoQueue(), policy);
  Occupy(pool, gate, 1);
  EXPECT_EQ(CodeOf(pool.Execute(Nothing)), Code::kResourceExhausted);
  EXPECT_OK(pool.Execute(Nothing, {.name = "urgent",
                                   .timeout = absl::Hours(1),
                                   .priority = Priority::kHigh,
                                   .tag = 7}));
  gate.Open();
}

}  // namespace
}  // namespace drover::testing
