// Executors that are made of a user's event loop.

#include <any>
#include <atomic>
#include <latch>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "tests/support/event_loop.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// A loop that runs only when the test says so.
class Backend : public ::testing::Test {
 protected:
  void Make(int64_t capacity) {
    loop_ = std::make_shared<EventLoop>(0, capacity);
    executor_ = MakeExecutor(loop_, {.on_error = errors_.Handler()});
  }

  Errors errors_;
  std::shared_ptr<EventLoop> loop_ = std::make_shared<EventLoop>(0);
  Executor executor_ = MakeExecutor(loop_, {.on_error = errors_.Handler()});
};

// Gives whether it is on `executor` after waiting for `future`.
Future<bool> IsOnAfter(Executor executor, Future<void> future,
                       std::shared_ptr<void> /*local*/ = nullptr) {
  const absl::Status status = co_await future;
  co_return status.ok() && executor.IsCurrent();
}

Future<bool> SubmitIsOnAfter(const Executor& executor, Future<void> future,
                             std::shared_ptr<void> local = nullptr) {
  return executor.Submit([executor, future = std::move(future),
                          local = std::move(local)]() mutable {
    return IsOnAfter(executor, std::move(future), std::move(local));
  });
}

TEST_F(Backend, RunsTasksAndContinuationsAndCountsThem) {
  Future<int> sum =
      executor_.Submit([] { return 1; }).Then(executor_, [](int one) {
        return one + 1;
      });
  EXPECT_OK(executor_.Execute([] { return absl::DataLossError("disk"); }));
  Future<void> cancelled = executor_.Submit([] { ADD_FAILURE(); });
  EXPECT_TRUE(cancelled.Cancel());
  EXPECT_EQ(executor_.Stats().queued, 2);
  loop_->RunUntilEmpty();
  EXPECT_EQ(sum.Get().value(), 2);
  EXPECT_THAT(errors_.items(), ElementsAre("disk"));
  const PoolStats stats = executor_.Stats();
  EXPECT_EQ(stats.submitted, 4);
  EXPECT_EQ(stats.completed, 3);
  EXPECT_EQ(stats.failed, 1);
  EXPECT_EQ(stats.cancelled, 1);
  EXPECT_FALSE(executor_.IsCurrent());
}

TEST_F(Backend, FullLoopRefusesNewTasksWithItsOwnError) {
  Make(1);
  EXPECT_OK(executor_.Execute(Nothing));
  EXPECT_EQ(MessageOf(executor_.Submit(Nothing).Get()), "the loop is full");
  bool ran = false;
  Task task = [&] { ran = true; };
  EXPECT_EQ(CodeOf(executor_.TryExecute(task)), Code::kResourceExhausted);
  loop_->RunUntilEmpty();
  EXPECT_OK(executor_.TryExecute(task));
  loop_->RunUntilEmpty();
  EXPECT_TRUE(ran);
  EXPECT_EQ(executor_.Stats().rejected, 2);
  EXPECT_EQ(executor_.Stats().queued, 0);
}

TEST_F(Backend, FullLoopLosesNoResumptionAndKeepsPostedTasksInOrder) {
  Make(1);
  std::vector<Promise<void>> replies(50);
  std::vector<Future<bool>> jobs;
  jobs.reserve(replies.size());
  for (Promise<void>& reply : replies) {
    jobs.push_back(SubmitIsOnAfter(executor_, reply.GetFuture()));
    loop_->RunUntilEmpty();
  }
  EXPECT_EQ(executor_.Stats().suspended, 50);
  for (Promise<void>& reply : replies) reply.Set();
  Log<int> order;
  for (int i = 0; i < 3; ++i) EXPECT_OK(executor_.Post(order.Adder(i)));
  EXPECT_EQ(CodeOf(executor_.Execute(Nothing)), Code::kResourceExhausted);
  loop_->RunUntilEmpty();
  for (Future<bool>& job : jobs) EXPECT_TRUE(job.Get().value());
  EXPECT_THAT(order.items(), ElementsAre(0, 1, 2));
}

TEST(BackendThreads, ResumptionGetsInAfterOtherWorkHasFilledTheLoop) {
  Gate gate;
  const auto loop = std::make_shared<EventLoop>(1, 1);
  const Executor executor = MakeExecutor(loop);
  Promise<void> reply;
  Future<bool> job = SubmitIsOnAfter(executor, reply.GetFuture());
  AwaitTrue([&] { return executor.Stats().suspended == 1; });
  Task running = gate.Passer();
  ASSERT_OK(loop->TryPost(running));
  gate.AwaitArrivals(1);
  Task waiting = Nothing;
  ASSERT_OK(loop->TryPost(waiting));
  reply.Set();
  gate.Open();
  EXPECT_TRUE(job.Get().value());
}

TEST_F(Backend, LoopThatStopsEndsEveryTaskAndJobWithAnError) {
  const Strand strand(executor_);
  int destroyed = 0;
  std::vector<Promise<void>> replies(4);
  std::vector<Future<bool>> jobs;
  jobs.reserve(replies.size());
  for (Promise<void>& reply : replies) {
    jobs.push_back(SubmitIsOnAfter(
        jobs.size() % 2 == 0 ? executor_ : Executor(strand), reply.GetFuture(),
        OnDestruction([&] { ++destroyed; })));
  }
  loop_->RunUntilEmpty();
  replies[0].Set();
  replies[1].Set();
  Future<void> task = executor_.Submit([] { ADD_FAILURE(); });
  Future<void> on_strand = strand.Submit([] { ADD_FAILURE(); });
  EXPECT_OK(executor_.Execute([] { ADD_FAILURE(); }));

  loop_->Stop();
  replies[2].Set();
  replies[3].Set();
  EXPECT_EQ(destroyed, 4);
  EXPECT_EQ(CodeOf(task.Get()), Code::kCancelled);
  EXPECT_EQ(CodeOf(on_strand.Get()), Code::kCancelled);
  EXPECT_EQ(CodeOf(jobs[0].Get()), Code::kCancelled);
  EXPECT_EQ(CodeOf(jobs[1].Get()), Code::kCancelled);
  EXPECT_EQ(MessageOf(jobs[2].Get().status()), "the loop has stopped");
  EXPECT_EQ(MessageOf(jobs[3].Get().status()), "the loop has stopped");
  EXPECT_EQ(MessageOf(executor_.Post(Nothing)), "the loop has stopped");
  EXPECT_THAT(errors_.items(), ElementsAre(HasSubstr("without running it")));
  EXPECT_EQ(executor_.Stats().suspended, 0);
}

TEST_F(Backend, WaitOnItsThreadFailsOrRunsTheTasksAndNeverHangs) {
  const auto wait = [&] {
    EXPECT_EQ(CodeOf(executor_.Submit(Nothing).Get()),
              Code::kFailedPrecondition);
    int ran = 0;
    TaskGroup group(executor_);
    group.Spawn([&] { return executor_.Submit([&] { ++ran; }); });
    EXPECT_OK(group.Wait());
    EXPECT_OK(ParallelFor(executor_, 0, 10, [&](int64_t) { ++ran; }));
    EXPECT_EQ(ran, 11);
    EXPECT_EQ(executor_.WorkerIndex(), 0);
  };
  Future<void> done = executor_.Submit(wait);
  loop_->RunUntilEmpty();
  EXPECT_OK(done.Get());

  const BackendThreadScope scope(executor_);
  wait();
  Promise<void> reply;
  Future<bool> job = IsOnAfter(executor_, reply.GetFuture());
  std::jthread([&] { reply.Set(); }).join();
  EXPECT_FALSE(job.IsReady());
  loop_->RunUntilEmpty();
  EXPECT_TRUE(job.Get().value());
}

TEST(BackendThreads, CoroutineAwaitsAReadyFutureInsideAThreadScope) {
  const Executor executor = MakeExecutor(std::make_shared<EventLoop>(1));
  const auto await = [&]() -> Future<int> {
    const BackendThreadScope scope(executor);
    co_return *co_await MakeReadyFuture(1);
  };
  EXPECT_EQ(await().Get().value(), 1);
}

TEST(BackendThreads, EveryThreadMayWaitForMoreTasks) {
  const Executor executor = MakeExecutor(std::make_shared<EventLoop>(2));
  std::latch both(2);
  std::vector<std::atomic<int>> users(2);
  const auto wait = [&] {
    both.arrive_and_wait();
    EXPECT_OK(executor.Submit(Nothing).Get());
    EXPECT_OK(
        WhenAny(executor.Submit(Nothing), executor.Submit(Nothing)).Get());
    EXPECT_OK(Strand(executor).Submit(Nothing).Get());
    return ParallelFor(executor, 0, 1'000, [&](int64_t) {
      std::atomic<int>& mine =
          users.at(static_cast<size_t>(executor.WorkerIndex().value()));
      EXPECT_EQ(++mine, 1);
      --mine;
    });
  };
  Future<void> first = executor.Submit(wait);
  EXPECT_OK(executor.Submit(wait).Get());
  EXPECT_OK(first.Get());
  EXPECT_EQ(executor.parallelism(), 2);
}

TEST(BackendThreads, LoopAndFullPoolThatWaitForEachOtherFinish) {
  const Executor executor = MakeExecutor(std::make_shared<EventLoop>(1));
  FixedPool<> pool(1, {.queue_capacity = 0});
  std::latch both(2);
  Future<void> worker = pool.Submit([&] {
    both.arrive_and_wait();
    return executor.Submit(Nothing).Get();
  });
  EXPECT_OK(executor
                .Submit([&] {
                  both.arrive_and_wait();
                  return pool.Execute(Nothing);
                })
                .Get());
  EXPECT_OK(worker.Get());
}

TEST(BackendThreads, LoopThatJoinsItsThreadMayLoseItsLastOwnerInATask) {
  Gate gate;
  std::atomic<bool> destroyed = false;
  EXPECT_OK(MakeExecutor({new EventLoop(1),
                          [&](EventLoop* loop) {
                            delete loop;
                            destroyed = true;
                          }})
                .Execute(gate.Passer()));
  gate.Open();
  AwaitTrue([&] { return destroyed.load(); });
}

struct InlineBackend : ExecutorBackend {
  absl::Status TryPost(Task& task) override {
    priorities.push_back(task.info().priority);
    task();
    return absl::OkStatus();
  }
  void OnJobStarted() override { ++jobs; }
  void OnJobFinished() override { --jobs; }

  std::vector<Priority> priorities;
  int jobs = 0;
};

Future<void> YieldOften(Executor executor, int times) {
  for (int i = 0; i < times; ++i) co_await ResumeOn(executor);
}

TEST(BackendHooks, InlineBackendTakesBoundedStackAndSeesJobsAndPriorities) {
  const auto backend = std::make_shared<InlineBackend>();
  const Executor executor = MakeExecutor(backend);
  Promise<void> reply;
  Future<bool> job =
      executor.Submit([&] { return IsOnAfter(executor, reply.GetFuture()); },
                      {.priority = Priority::kHigh});
  EXPECT_GT(backend->jobs, 0);
  reply.Set();
  EXPECT_TRUE(job.Get().value());
  EXPECT_THAT(backend->priorities,
              ElementsAre(Priority::kHigh, Priority::kHigh));
  EXPECT_OK(YieldOften(executor, Reps(100'000)).Get());
  FixedPool<> closed(1);
  closed.Shutdown();
  EXPECT_EQ(
      CodeOf(executor.Submit([&] { return YieldOften(closed, 1); }).Get()),
      Code::kFailedPrecondition);
  EXPECT_EQ(backend->jobs, 0);
}

TEST(BackendHooks, ContextIsCarriedToItsTasks) {
  static constinit thread_local int id = 0;
  const Executor executor = MakeExecutor(
      std::make_shared<EventLoop>(1),
      {.context = {
           .capture = [] { return std::any(id); },
           .install =
               [](const std::any& value) { id = std::any_cast<int>(value); }}});
  id = 7;
  EXPECT_EQ(executor.Submit([] { return id; }).Get().value(), 7);
}

// A strand keeps the futures of tasks with deadlines, and an error that stayed
// in one of them would keep the strand.
TEST(BackendHooks, BackendIsReleasedAfterEveryInputOfWhenAnyHasFailed) {
  const auto loop = std::make_shared<EventLoop>(0);
  {
    const Executor strand = Strand(MakeExecutor(loop));
    const auto submit = [&] {
      return strand.Submit([] { return absl::AbortedError("no luck"); },
                           {.timeout = absl::Hours(1)});
    };
    Future<void> any = WhenAny(submit(), submit());
    loop->RunUntilEmpty();
    EXPECT_EQ(CodeOf(any.Get()), Code::kAborted);
  }
  EXPECT_EQ(loop.use_count(), 1);
}

TEST(BackendDeathTest, MistakesAreNamed) {
  EXPECT_DEATH_IF_SUPPORTED(MakeExecutor(nullptr), "no backend");
  EXPECT_DEATH_IF_SUPPORTED(
      {
        const ManualExecutor manual;
        const BackendThreadScope scope(manual);
      },
      "from MakeExecutor");
}

}  // namespace
}  // namespace drover::testing
