// TaskOptions and context, for every way of starting a task.

#include <any>
#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/executor_suite.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

constexpr absl::Duration kBrief = absl::Milliseconds(1);

TaskOptions NoteDrop(Log<Code>& reasons, TaskOptions options = {}) {
  options.on_drop = [&reasons](const absl::Status& why) {
    reasons.Add(why.code());
  };
  return options;
}

EXECUTOR_TEST(ExpiredTaskIsFailedAndNotRun) {
  Errors errors;
  Log<Code> dropped;
  Gate gate;
  const auto pool =
      subject.MakeQueued(8, With::kDefaults, {.on_error = errors.Handler()});
  Occupy(*pool, gate, 1);
  const auto never = [] { ADD_FAILURE(); };
  EXPECT_OK(pool->Execute(never, NoteDrop(dropped, {.timeout = kBrief})));
  Future<void> expired = pool->Submit(never, {.deadline = absl::UnixEpoch()});
  Future<void> lenient =
      pool->Submit(Nothing, NoteDrop(dropped, {.timeout = absl::Hours(1)}));
  EXPECT_FALSE(lenient.WaitFor(kBrief));
  gate.Open();
  EXPECT_OK(lenient.Get());
  EXPECT_EQ(CodeOf(expired.Get()), Code::kDeadlineExceeded);
  EXPECT_THAT(dropped.items(), ElementsAre(Code::kDeadlineExceeded));
  EXPECT_EQ(pool->Stats().expired, 2);
  EXPECT_EQ(pool->Stats().submitted, 4);
  EXPECT_THAT(errors.items(), IsEmpty());
}

EXECUTOR_TEST(OnDropHearsOfEveryAcceptedTaskThatDoesNotRun) {
  Errors errors;
  Log<Code> dropped;
  Gate gate;
  const auto pool = subject.MakeQueued(1, With::kDiscardOldest,
                                       {.on_error = errors.Handler()});
  Occupy(*pool, gate, 1);
  EXPECT_OK(pool->Execute(Nothing, NoteDrop(dropped)));
  EXPECT_TRUE(pool->Submit(Nothing, NoteDrop(dropped)).Cancel());
  EXPECT_OK(pool->Execute(Nothing, NoteDrop(dropped)));
  pool->ShutdownNow();
  EXPECT_FALSE(pool->Execute(Nothing, NoteDrop(dropped)).ok());
  EXPECT_THAT(dropped.items(), ElementsAre(Code::kResourceExhausted,
                                           Code::kCancelled, Code::kCancelled));
  EXPECT_THAT(errors.items(), IsEmpty());
  gate.Open();
}

EXECUTOR_TEST(OnDropThatSubmitsEvictsNoFurtherTask) {
  Log<Code> resubmitted;
  Gate gate;
  const auto pool = subject.MakeQueued(4, With::kDiscardOldest);
  Occupy(*pool, gate, 1);
  const auto resubmit = [&](const absl::Status& /*why*/) {
    resubmitted.Add(pool->Execute(Nothing).code());
  };
  for (int i = 0; i < 5; ++i)
    EXPECT_OK(pool->Execute(Nothing, {.on_drop = resubmit}));
  EXPECT_THAT(resubmitted.items(), ElementsAre(Code::kResourceExhausted));
  gate.Open();
  pool->Shutdown();
  EXPECT_OK(pool->AwaitTermination(kForever));
}

EXECUTOR_TEST(OnDropHearsIfAHandedBackTaskIsRefusedElsewhere) {
  Log<Code> dropped;
  Gate gate;
  const auto pool = subject.MakeQueued(1);
  Occupy(*pool, gate, 1);
  EXPECT_OK(pool->Execute(Nothing, NoteDrop(dropped)));
  EXPECT_FALSE(pool->Execute(std::move(pool->ShutdownNow().at(0))).ok());
  EXPECT_THAT(dropped.items(), ElementsAre(Code::kFailedPrecondition));
  gate.Open();
}

EXECUTOR_TEST(TaskWithOptionsReportsItsErrorOnce) {
  Errors errors;
  const auto pool =
      subject.MakeQueued(8, With::kDefaults, {.on_error = errors.Handler()});
  EXPECT_OK(
      pool->Execute([] { return absl::InternalError("once"); }, {.name = "x"}));
  EXPECT_OK(pool->Submit(Nothing).Get());
  EXPECT_THAT(errors.items(), ElementsAre("once"));
  EXPECT_EQ(pool->Stats().failed, 1);
}

EXECUTOR_TEST(BlockedSubmitterGivesUpInTime) {
  Gate gate;
  const auto pool = subject.MakeQueued(0);
  Occupy(*pool, gate, 1);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(CodeOf(pool->Execute(Nothing, {.max_wait = kBrief})),
            Code::kResourceExhausted);
  EXPECT_EQ(CodeOf(pool->Submit(Nothing, {.timeout = kBrief}).Get()),
            Code::kResourceExhausted);
  EXPECT_GE(std::chrono::steady_clock::now() - start,
            std::chrono::milliseconds(2));
  gate.Open();
  EXPECT_OK(pool->Submit(Nothing, {.max_wait = absl::Hours(1)}).Get());
}

TEST_F(VirtualTime, DeadlinesFollowTheExecutorsClock) {
  const Strand strand(executor_);
  EXPECT_OK(strand.Execute([&] { After(5, 0).Get().IgnoreError(); }));
  Future<void> late = strand.Submit(Nothing, {.timeout = absl::Seconds(4)});
  Future<void> in_time =
      strand.Submit(Nothing, {.deadline = absl::FromUnixSeconds(6)});
  executor_.RunUntilIdle();
  EXPECT_EQ(CodeOf(late.Get()), Code::kDeadlineExceeded);
  EXPECT_OK(in_time.Get());
  EXPECT_EQ(strand.Stats().expired, 1);
}

TEST_F(VirtualTime, TimeoutOfAThenOrATimerStartsWhenItsTaskIsSubmitted) {
  const auto use = [](int value) { return value; };
  Future<int> then =
      After(5, 1).Then(executor_, use, {.timeout = absl::Seconds(1)});
  Future<void> timer = executor_.Schedule(absl::Seconds(2), Nothing,
                                          {.timeout = absl::Seconds(1)});
  EXPECT_TRUE(executor_.Reschedule(timer, absl::Seconds(5)));
  const absl::Time soon = absl::UnixEpoch() + absl::Seconds(4);
  Future<int> late_then = After(5, 1).Then(executor_, use, {.deadline = soon});
  Future<void> late_timer = executor_.ScheduleAt(soon + absl::Seconds(1),
                                                 Nothing, {.deadline = soon});
  Advance(5);
  EXPECT_EQ(then.Get().value(), 1);
  EXPECT_OK(timer.Get());
  EXPECT_EQ(CodeOf(late_then.Get()), Code::kDeadlineExceeded);
  EXPECT_EQ(CodeOf(late_timer.Get()), Code::kDeadlineExceeded);
}

TEST(TaskOptions, ThenSpawnAndTimersExpireOnABusyPool) {
  Gate gate;
  Log<Code> dropped;
  ScheduledPool<> pool(1);
  Occupy(pool, gate, 1);
  Future<void> timer =
      pool.Schedule(kNow, Nothing, NoteDrop(dropped, {.timeout = kBrief}));
  Future<void> then = MakeReadyFuture().Then(
      pool, Nothing, NoteDrop(dropped, {.timeout = kBrief}));
  TaskGroup group(pool);
  group.Spawn(Nothing, NoteDrop(dropped, {.timeout = kBrief}));
  SpinFor(absl::ToInt64Nanoseconds(2 * kBrief));
  gate.Open();
  for (const absl::Status& status : {timer.Get(), then.Get(), group.Wait()}) {
    EXPECT_EQ(CodeOf(status), Code::kDeadlineExceeded);
  }
  EXPECT_EQ(dropped.items(), std::vector(3, Code::kDeadlineExceeded));
}

TEST_F(VirtualTime, OnDropOfALaterTaskHearsWhyItDidNotRun) {
  Log<Code> dropped;
  FixedPool<> closed(1);
  closed.Shutdown();
  EXPECT_FALSE(
      MakeReadyFuture().Then(closed, Nothing, NoteDrop(dropped)).Get().ok());
  TaskGroup group(closed);
  group.Spawn(Nothing, NoteDrop(dropped));
  EXPECT_FALSE(group.Wait().ok());
  EXPECT_FALSE(MakeFailedFuture<void>(Error(""))
                   .Then(executor_, Nothing, NoteDrop(dropped))
                   .Get()
                   .ok());
  EXPECT_OK(MakeReadyFuture()
                .Recover(
                    executor_, [](const absl::Status&) {}, NoteDrop(dropped))
                .Get());
  EXPECT_THAT(dropped.items(),
              ElementsAre(Code::kFailedPrecondition, Code::kFailedPrecondition,
                          Code::kInternal, Code::kCancelled));
}

TEST(TaskOptions, ErrorsOfThenSpawnAndTimersCarryTheirNames) {
  Log<std::string> names;
  ManualExecutor executor({.on_error = [&](const absl::Status& error) {
    names.Add(TaskNameOf(error));
  }});
  const auto fail = [] { return absl::DataLossError("disk"); };
  MakeReadyFuture().Then(executor, fail, {.name = "then"});
  executor.Schedule(kNow, fail, {.name = "timer"});
  executor.ScheduleWithFixedDelay(kNow, absl::Hours(1), fail,
                                  {.name = "periodic"});
  executor.RunUntilIdle();
  TaskGroup(executor).Spawn(fail, {.name = "spawn"});
  EXPECT_THAT(names.items(), ElementsAre("then", "timer", "periodic", "spawn"));
}

constinit thread_local int trace_id = 0;

ContextHooks CarryTraceId() {
  return {
      .capture = [] { return std::any(trace_id); },
      .install = [](const std::any& id) { trace_id = std::any_cast<int>(id); }};
}

Future<int> ReadAfterASleep(Executor executor, ScheduledExecutor timers) {
  co_await ResumeOn(executor);
  co_await Sleep(timers, kBrief);
  co_return trace_id;
}

TEST(Context, OnDropHearsOfATaskThatAHookKeptFromRunning) {
  Log<Code> dropped;
  FixedPool<> pool(1, {.context = {.capture = [] { return std::any(); },
                                   .install =
                                       [](const std::any& /*context*/) {
                                         throw std::runtime_error("no");
                                       }}});
  EXPECT_FALSE(
      pool.Submit([] { ADD_FAILURE(); }, NoteDrop(dropped)).Get().ok());
  EXPECT_EQ(dropped.items().size(), 1);
}

TEST(Context, HooksLiveUntilTheLastTaskThatWasHandedBack) {
  auto installs = std::make_shared<std::atomic<int>>();
  const std::weak_ptr<std::atomic<int>> watched = installs;
  std::vector<Task> tasks;
  {
    FixedPool<> pool(
        1, {.context = {
                .capture = [] { return std::any(); },
                .install = [installs = std::move(installs)](
                               const std::any& /*context*/) { ++*installs; }}});
    EXPECT_OK(pool.Submit(Nothing).Get());
    pool.Pause();
    EXPECT_OK(pool.AwaitIdle());
    EXPECT_OK(pool.Execute(Nothing));
    EXPECT_OK(pool.Execute(Nothing));
    tasks = pool.ShutdownNow();
  }
  ASSERT_EQ(tasks.size(), 2);
  tasks.pop_back();
  ASSERT_FALSE(watched.expired());
  EXPECT_EQ(*watched.lock(), 2);
  tasks.front()();
  EXPECT_TRUE(watched.expired());
}

TEST(OnDrop, ItsExceptionGoesToThePoolsErrorHandler) {
  Errors errors;
  FixedPool<> pool(1, {.on_error = errors.Handler()});
  const auto fail = [](const absl::Status& /*why*/) {
    throw std::runtime_error("no");
  };
  EXPECT_FALSE(
      pool.Submit(Nothing, {.timeout = -absl::Seconds(1), .on_drop = fail})
          .Get()
          .ok());
  EXPECT_EQ(errors.items().size(), 1);
}

EXECUTOR_TEST(ContextIsCarriedAlongAndGoneAfterwards) {
  Log<int> left_behind;
  Gate gate;
  const PoolOptions options = {
      .thread = {.on_exit = [&] { left_behind.Add(trace_id); }},
      .context = CarryTraceId()};
  const auto read = [] { return trace_id; };
  {
    const auto pool = subject.MakeQueued(8, With::kDefaults, options);
    ScheduledPool<> timers(1, options);
    ThreadPool<CallerRuns> full(
        {.max_threads = 1, .queue_capacity = 0, .context = CarryTraceId()});
    Occupy(full, gate, 1);

    trace_id = 1;
    Future<int> nested =
        pool->Submit([&] { return timers.Schedule(kBrief, read); });
    Future<int> stranded = Strand(*pool).Submit(read);
    Future<int> resumed = ReadAfterASleep(*pool, timers);
    Promise<void> promise;
    trace_id = 2;
    Future<int> inline_run =
        promise.GetFuture().Then(full, [] { return trace_id++; });
    int spawned = 0;
    TaskGroup(*pool).Spawn([&] { spawned = trace_id; });
    EXPECT_OK(pool->Execute([] { EXPECT_EQ(trace_id++, 2); }));
    trace_id = 3;
    promise.Set();
    EXPECT_EQ(std::exchange(trace_id, 0), 3);

    EXPECT_THAT(
        (std::vector{nested.Get().value(), stranded.Get().value(),
                     resumed.Get().value(), inline_run.Get().value(), spawned}),
        ElementsAre(1, 1, 1, 2, 2));
    gate.Open();
  }
  EXPECT_THAT(left_behind.items(), ElementsAre(0, 0));
}

}  // namespace
}  // namespace drover::testing
