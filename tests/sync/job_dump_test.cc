#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "drover/drover.h"
#include "tests/support/testing.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

using ::testing::EndsWith;
using ::testing::Not;
using ::testing::SizeIs;

constexpr int kLineOfAwait = __LINE__ + 3;
template <class T>
Future<void> WaitOn(Future<T> future) {
  const typename Future<T>::Result result = co_await future;
}

Future<void> LockBoth(AsyncMutex& first, AsyncMutex& second,
                      ScheduledExecutor timers, absl::Duration limit) {
  const absl::StatusOr<Permit> lock = co_await first.Acquire();
  co_await Sleep(timers, absl::Seconds(1));
  Future<Permit> next = second.Acquire();
  if (limit != kForever) next = WithTimeout(timers, std::move(next), limit);
  Future<void> wait = WaitOn(std::move(next));
  co_await wait;
}

class JobDumpTest : public VirtualTime {
 protected:
  ~JobDumpTest() override {
    for (Future<void>& job : jobs_) job.Cancel();
    Advance(0);
  }

  template <class F>
  void Start(const char* name, F f) {
    jobs_.push_back(executor_.Submit(std::move(f), {.name = name}));
    Advance(0);
  }

  // Each step of `job`, behind a dot for each level.
  static std::vector<std::string> StepsOf(const SuspendedJob& job) {
    std::vector<std::string> steps;
    steps.reserve(job.waits.size());
    for (const SuspendedJob::Wait& wait : job.waits) {
      steps.push_back(std::string(static_cast<size_t>(wait.depth), '.') +
                      wait.what);
    }
    return steps;
  }

  AsyncMutex a_{"a"};
  AsyncMutex b_{"b"};
  std::vector<Future<void>> jobs_;
};

TEST_F(JobDumpTest, ShowsNameAgeChainAndWhatIsAtItsEnd) {
  EXPECT_EQ(DumpJobs(executor_).ToString(), "no job is suspended\n");
  Channel<int> channel(0, {.name = "in\n"});
  Start("older", [&] {
    return WaitOn(WaitOn(WhenAll(channel.Receive(), After(9, 0))));
  });
  Advance(2);
  Start("\"newer",
        [&] { return WaitOn(std::move(jobs_[0]).Share().GetFuture()); });
  Advance(1);

  const JobDump dump = DumpJobs({executor_, Strand(executor_)});
  ASSERT_THAT(dump.jobs, SizeIs(2));
  EXPECT_EQ(dump.jobs[0].name, "older");
  EXPECT_EQ(dump.jobs[0].age, absl::Seconds(3));
  EXPECT_THAT(
      StepsOf(dump.jobs[0]),
      ElementsAre("co_await", ".co_await", "..WhenAll",
                  R"(...an item from the channel "in\n")", "...a timer"));
  EXPECT_THAT(dump.jobs[0].waits[0].file, EndsWith("job_dump_test.cc"));
  EXPECT_EQ(dump.jobs[0].waits[0].line, kLineOfAwait);
  EXPECT_THAT(StepsOf(dump.jobs[1]),
              ElementsAre("co_await", ".a SharedFuture", R"(..job 1 "older")"));
  EXPECT_THAT(dump.ToString(), HasSubstr(R"(job 2 "\"newer", for 1s:)"));
  EXPECT_THAT(dump.deadlocks, IsEmpty());
  jobs_[1].Cancel();
  Advance(0);
}

TEST_F(JobDumpTest, NamesACycleOfMutexesAndThoseBehindIt) {
  Start("x", [&] { return LockBoth(a_, b_, executor_, kForever); });
  Start("y", [&] { return LockBoth(b_, a_, executor_, kForever); });
  Start("behind", [&] { return WaitOn(a_.Acquire()); });
  Start("apart", [&] { return WaitOn(After(9, 0)); });
  EXPECT_THAT(DumpJobs(executor_).deadlocks, IsEmpty());
  Advance(1);

  const JobDump dump = DumpJobs(executor_);
  EXPECT_THAT(
      dump.deadlocks,
      ElementsAre(R"(job 1 "x" waits for the mutex "b", held by job 2 "y", )"
                  R"(which waits for the mutex "a", held by job 1 "x")"));
  ASSERT_THAT(dump.jobs, SizeIs(4));
  EXPECT_TRUE(dump.jobs[2].deadlocked);
  EXPECT_FALSE(dump.jobs[3].deadlocked);
}

TEST_F(JobDumpTest, CycleThatATimeOutWillBreakIsNoDeadlock) {
  Start("x", [&] { return LockBoth(a_, b_, executor_, kForever); });
  Start("y", [&] { return LockBoth(b_, a_, executor_, absl::Seconds(5)); });
  Advance(1);
  EXPECT_THAT(DumpJobs(executor_).ToString(), Not(HasSubstr("deadlock")));
}

TEST_F(JobDumpTest, CycleWhoseMemberIsUnderATimeOutIsNoDeadlock) {
  Start("x", [&] { return LockBoth(a_, b_, executor_, kForever); });
  Start("y", [&] {
    return WithTimeout(executor_, LockBoth(b_, a_, executor_, kForever),
                       absl::Seconds(5));
  });
  Advance(1);
  EXPECT_THAT(DumpJobs(executor_).ToString(), Not(HasSubstr("deadlock")));
}

TEST_F(JobDumpTest, FollowsAHolderThatHasNoExecutor) {
  jobs_.push_back(LockBoth(a_, a_, executor_, kForever));
  Start("x", [&] { return WaitOn(a_.Acquire()); });
  Advance(1);
  const JobDump dump = DumpJobs(executor_);
  EXPECT_THAT(dump.deadlocks, SizeIs(1));
  EXPECT_THAT(StepsOf(dump.jobs.at(0)),
              ElementsAre("co_await", R"(.the mutex "a", held by another job)",
                          "..co_await", "...co_await",
                          R"(....the mutex "a", held by another job)"));
}

TEST_F(JobDumpTest, AbridgesLongChainsAndWideFans) {
  Start("deep", [&] {
    std::vector<Future<int>> timers(1'000);
    for (Future<int>& timer : timers) timer = After(9, 0);
    Future<void> last = WaitOn(WhenAll(std::move(timers)));
    for (int i = 0; i < Reps(20'000); ++i) last = WaitOn(std::move(last));
    return last;
  });
  const JobDump dump = DumpJobs(executor_);
  ASSERT_THAT(dump.jobs, SizeIs(1));
  EXPECT_LT(dump.jobs[0].waits.size(), 40);
  EXPECT_THAT(dump.ToString(),
              HasSubstr(absl::StrCat(Reps(20'000) - 22, " more steps")));
  EXPECT_THAT(dump.ToString(), EndsWith("992 more inputs\n"));
}

TEST(SuspendedJobs, ShowInTheWatchThePageAndTheTrace) {
  const auto trace = std::make_shared<Trace>();
  Log<RunningTask> slow;
  ManualExecutor timers;
  FixedPool<> pool(1, {.name = "p", .trace = trace});
  Promise<void> reply;
  Future<void> watch = WatchForSlowTasks(pool, timers, absl::Milliseconds(1),
                                         [&](const RunningTask& task) {
                                           if (task.suspended) slow.Add(task);
                                         });
  Future<void> job = pool.Submit(
      [&] { return WaitOn(WaitOn(reply.GetFuture())); }, {.name = "rpc"});
  ASSERT_OK(pool.Submit(Nothing).Get());
  AwaitTrue([&] {
    timers.AdvanceBy(absl::Milliseconds(1));
    return !slow.items().empty();
  });
  timers.AdvanceBy(absl::Milliseconds(10));
  ASSERT_THAT(slow.items(), SizeIs(1));
  EXPECT_EQ(slow.items()[0].name, "rpc");
  EXPECT_THAT(slow.items()[0].ToString(), EndsWith("a Promise"));

  const char* const no_job =
      R"(drover_oldest_job_seconds{pool="p"} 0.000000000)";
  EXPECT_THAT(PrometheusText({&pool}), Not(HasSubstr(no_job)));
  EXPECT_THAT(trace->ToJson(),
              HasSubstr(R"("ph": "b", "name": "rpc", "cat": "job")"));
  EXPECT_THAT(trace->ToJson(), Not(HasSubstr(R"("ph": "e")")));
  reply.Set();
  EXPECT_OK(job.Get());
  EXPECT_THAT(PrometheusText({&pool}), HasSubstr(no_job));

  // The job's span starts with its first run.
  const std::string json = trace->ToJson();
  const auto time_of = [&](const char* phase) {
    const size_t event =
        json.find(absl::StrCat(R"("ph": ")", phase, R"(", "name": "rpc")"));
    const size_t start = json.find("\"ts\"", event);
    return json.substr(start, json.find(',', start) - start);
  };
  EXPECT_EQ(time_of("b"), time_of("X"));
  EXPECT_THAT(json, HasSubstr(R"("ph": "e", "name": "rpc")"));
}

}  // namespace
}  // namespace drover::testing
