// Workers as the operating system sees them, and faults from that side.

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <concepts>
#include <csignal>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/cpu_usage.h"
#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

// Makes threads while it is allowed to.
struct Rationed {
  absl::StatusOr<Thread> Start(ThreadSpec spec, Thread::Body body) const {
    if (*allowed == 0) return absl::UnavailableError("no more threads");
    if (*allowed < 0) throw std::runtime_error("no more threads");
    --*allowed;
    return Thread::Start(std::move(spec), std::move(body));
  }

  std::atomic<int>* allowed;
};

template <template <class...> class E>
void ExpectCopesWithoutThreads(int threads) {
  Errors errors;
  std::atomic<int> allowed = 0;
  std::atomic<int> ran = 0;
  {
    E<Rationed> pool({.max_threads = threads, .on_error = errors.Handler()},
                     Rationed{&allowed});
    for (const int way : {0, -1}) {
      allowed = way;
      const absl::Status refused = pool.Execute([] { ADD_FAILURE(); });
      EXPECT_EQ(CodeOf(refused), Code::kResourceExhausted);
      EXPECT_THAT(MessageOf(refused), HasSubstr("no more threads"));
    }
    if constexpr (std::derived_from<E<>, TimerPool>) {
      EXPECT_EQ(CodeOf(pool.Schedule(absl::Hours(1), Nothing).Get()),
                Code::kResourceExhausted);
    }
    EXPECT_THAT(errors.items(), IsEmpty());
    EXPECT_FALSE(pool.Prestart());
    EXPECT_EQ(errors.items().size(), pool.options().core_threads > 0 ? 1 : 0);

    allowed = 1;
    for (int i = 0; i < 100; ++i) {
      EXPECT_OK(pool.Execute([&] { Join([&] { ++ran; }, Nothing); }));
    }
    EXPECT_EQ(pool.Stats().threads, 1);
  }
  EXPECT_EQ(ran, 100);
}

TEST(ThreadCreation, FailureRefusesTheFirstTaskAndLosesNoLaterOne) {
  ExpectCopesWithoutThreads<FixedPool>(3);
  ExpectCopesWithoutThreads<CachedPool>(3);
  ExpectCopesWithoutThreads<SingleThreadExecutor>(1);
  ExpectCopesWithoutThreads<WorkStealingPool>(3);
  ExpectCopesWithoutThreads<ScheduledPool>(3);
  ExpectCopesWithoutThreads<SingleThreadScheduledExecutor>(1);
}

TEST(ThreadCreation, SystemsRefusalIsNamed) {
  FixedPool<> pool(1, {.thread = {.stack_size = size_t{1} << 60}});
  EXPECT_THAT(MessageOf(pool.Execute(Nothing)),
              HasSubstr("cannot start a thread"));
}

EXECUTOR_TEST(ThrowingHooksAndHandlerLeaveTheWorkerAlive) {
  Errors errors;
  const auto fail = [] { throw std::runtime_error("hook"); };
  EXPECT_OK(subject
                .Make(1, With::kDefaults,
                      {.on_error =
                           [&](const absl::Status& error) {
                             errors.Add(MessageOf(error));
                             fail();
                           },
                       .thread = {.on_start = fail, .on_exit = fail}})
                ->Submit(Nothing)
                .Get());
  EXPECT_THAT(errors.items(),
              ElementsAre(HasSubstr("hook"), HasSubstr("hook")));
}

// Throws from its `fuse`th move.
struct Brittle {
  explicit Brittle(int moves) : fuse(moves) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  Brittle(Brittle&& other) : fuse(other.fuse - 1) {
    if (fuse == 0) throw std::runtime_error("moved");
  }
  void operator()() const {}

  int fuse;
};

EXECUTOR_TEST(CallableWhoseMoveThrowsIsMovedOnlyOnceByItsSubmitter) {
  const auto pool = subject.Make(1);
  EXPECT_THROW(pool->Execute(Brittle(1)).IgnoreError(), std::runtime_error);
  EXPECT_THROW(pool->Submit(Brittle(1)), std::runtime_error);
  EXPECT_EQ(pool->Stats().submitted, 0);
  EXPECT_OK(pool->Execute(Brittle(2)));
  EXPECT_OK(pool->Submit(Brittle(2)).Get());
  EXPECT_EQ(CodeOf(pool->Submit([] { return Brittle(1); }).Get()),
            Code::kUnknown);
}

EXECUTOR_TEST(ForkedChildFailsFastAndJoinsNothing) {
  Gate gate;
  auto pool = subject.MakeQueued(1);
  Occupy(*pool, gate, 1);
  const auto in_child = [&] {
    const absl::Status refused = pool->Submit(Nothing).Get();
    pool->Shutdown();
    const bool failed_fast = !pool->AwaitTermination(kForever).ok() &&
                             !pool->Reconfigure({}).ok() && !pool->Prestart() &&
                             pool->ShutdownNow().empty();
    pool.reset();
    return failed_fast &&
           MessageOf(refused).find("forked") != std::string::npos;
  };
  const pid_t child = fork();
  if (child == 0) _exit(in_child() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  gate.Open();
  EXPECT_OK(pool->Submit(Nothing).Get());
}

// Runs `body` in a forked child, and returns whether it gave true.
bool SucceedsInChild(absl::FunctionRef<bool()> body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

EXECUTOR_TEST(ForkedChildIsRefusedByItsParentsStrands) {
  Gate gate;
  const auto pool = subject.MakeQueued(1);
  const Strand busy(*pool);
  const Strand idle(*pool);
  Occupy(busy, gate, 1);
  EXPECT_TRUE(SucceedsInChild([&] {
    const auto refuses = [](const Strand& strand) {
      return absl::StrContains(strand.Execute(Nothing).message(), "forked") &&
             !strand.Submit(Nothing).Get().ok();
    };
    return refuses(busy) && refuses(idle);
  }));
  gate.Open();
  EXPECT_OK(busy.Submit(Nothing).Get());
}

// A lock that all strands shared could be held at the moment of the fork.
TEST(Fork, ChildMayUseNewStrandsWhileItsParentMakesOthers) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers' own locks may be held too";
  FixedPool<> pool(1);
  Future<void> maker = pool.Submit([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) const Strand strand(pool);
  });
  for (int i = 0; i < 50; ++i) {
    EXPECT_TRUE(SucceedsInChild([] {
      FixedPool<> own(1);
      return Strand(own).Submit(Nothing).Get().ok();
    }));
  }
  maker.Cancel();
}

bool IsBlocked(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}

void SetBlocked(int signal, bool blocked) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, nullptr);
}

// Those of a few common signals that the calling thread blocks.
std::vector<int> BlockedSignals() {
  std::vector<int> signals = {SIGUSR1, SIGUSR2, SIGTERM, SIGSEGV, SIGPROF};
  std::erase_if(signals, [](int signal) { return !IsBlocked(signal); });
  return signals;
}

EXECUTOR_TEST(WorkersBlockWhatTheCreatorDidWhenItMadeThePool) {
  std::jthread([&] {
    SetBlocked(SIGUSR1, true);
    const auto pool = subject.Make(1);
    SetBlocked(SIGUSR1, false);
    SetBlocked(SIGUSR2, true);
    EXPECT_THAT(pool->Submit(BlockedSignals).Get().value(),
                ElementsAre(SIGUSR1));
    EXPECT_THAT(BlockedSignals(), ElementsAre(SIGUSR2));
  }).join();
}

EXECUTOR_TEST(WorkersBlockMoreSignalsOnRequest) {
  std::jthread([&] {
    SetBlocked(SIGUSR1, true);
    const auto blocked_with = [&](const std::vector<int>& signals) {
      return subject
          .Make(1, With::kDefaults, {.thread = {.blocked_signals = signals}})
          ->Submit(BlockedSignals)
          .Get()
          .value();
    };
    EXPECT_THAT(blocked_with({SIGTERM}), ElementsAre(SIGUSR1, SIGTERM));
    EXPECT_THAT(blocked_with(AsynchronousSignals()),
                ElementsAre(SIGUSR1, SIGUSR2, SIGTERM));
    EXPECT_THAT(BlockedSignals(), ElementsAre(SIGUSR1));
  }).join();
}

TEST(ThreadOptions, SignalThatCannotBeBlockedIsNamed) {
  const auto problem_with = [](int signal) {
    return MessageOf(
        PoolOptions{.thread = {.blocked_signals = {SIGINT, signal}}}
            .Validate());
  };
  EXPECT_THAT(problem_with(0),
              HasSubstr("blocked_signals (0) is not a signal"));
  EXPECT_THAT(problem_with(NSIG), HasSubstr("is not a signal"));
  EXPECT_THAT(problem_with(SIGKILL), HasSubstr("no thread can block"));
  EXPECT_THAT(problem_with(SIGSEGV), HasSubstr("reports a fault"));
}

TEST(ThreadOptions, BlockedSignalsCannotChange) {
  FixedPool<> pool(1, {.thread = {.blocked_signals = {SIGINT}}});
  EXPECT_OK(pool.Reconfigure(pool.options()));
  EXPECT_THAT(
      MessageOf(pool.Reconfigure({.thread = {.blocked_signals = {SIGTERM}}})),
      HasSubstr("cannot change"));
}

// A signal that is pending on a thread is delivered as soon as that thread
// unblocks it, however briefly.
TEST(Signals, StartingAWorkerUnblocksNoneOnTheSubmitter) {
  static std::atomic<int> delivered = 0;
  ASSERT_NE(std::signal(SIGVTALRM, [](int /*signal*/) { ++delivered; }),
            SIG_ERR);
  FixedPool<> pool(1);
  std::jthread([&] {
    SetBlocked(SIGVTALRM, true);
    pthread_kill(pthread_self(), SIGVTALRM);
    EXPECT_OK(pool.Submit(Nothing).Get());
  }).join();
  EXPECT_EQ(delivered, 0);
}

EXECUTOR_TEST(WorkersRoundAsTheCreatorDidWhenItMadeThePool) {
  std::jthread([&] {
    std::fesetround(FE_DOWNWARD);
    const auto pool = subject.Make(1);
    std::fesetround(FE_UPWARD);
    EXPECT_EQ(pool->Submit([] { return std::fegetround(); }).Get().value(),
              FE_DOWNWARD);
  }).join();
}

EXECUTOR_TEST(LongNameIsShortenedAndKeepsItsNumber) {
  const auto name_for = [&](const char* name) {
    return subject.Make(1, With::kDefaults, {.name = name})
        ->Submit(NameOfThisThread)
        .Get()
        .value();
  };
  EXPECT_EQ(name_for("a-pool-name-of-thirty-bytes-xx"), "a-pool-name-o-0");
  EXPECT_EQ(name_for("ééééééééé"), "éééééé-0");
}

EXECUTOR_TEST(WorkersTakeAfterTheCreatorAndNotTheSubmitter) {
  const std::vector<int> cpus = internal::GetAffinity();
  const auto pool = subject.Make(1);
  std::jthread([&] {
    ASSERT_EQ(internal::SetAffinity({cpus[0]}), 0);
    std::fesetround(FE_UPWARD);
    EXPECT_OK(pool->Submit([&] {
                    EXPECT_EQ(internal::GetAffinity(), cpus);
                    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
                  })
                  .Get());
  }).join();
}

EXECUTOR_TEST(WorkersTakeTheirThreadOptions) {
  constexpr size_t kStack = size_t{24} << 20;
  const std::vector cpu = {internal::GetAffinity().back()};
  const auto pool = subject.Make(
      1, With::kDefaults,
      {.thread = {.stack_size = kStack, .affinity = cpu, .niceness = 19}});
  EXPECT_OK(pool->Submit([&] {
                  EXPECT_EQ(internal::GetAffinity(), cpu);
                  EXPECT_EQ(getpriority(PRIO_PROCESS, 0), 19);
                  pthread_attr_t attributes;
                  size_t size = 0;
                  pthread_getattr_np(pthread_self(), &attributes);
                  pthread_attr_getstacksize(&attributes, &size);
                  pthread_attr_destroy(&attributes);
                  EXPECT_GE(size, kStack);
                })
                .Get());
}

EXECUTOR_TEST(WorkersHaveTheCreatorsSchedulingClass) {
  std::jthread([&] {
    const auto policy = [] { return syscall(SYS_sched_getscheduler, 0); };
    const auto normal = subject.Make(1);
    const sched_param priority = {};
    ASSERT_EQ(pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority), 0);
    EXPECT_EQ(normal->Submit(policy).Get().value(), SCHED_OTHER);
    EXPECT_EQ(subject.Make(1)->Submit(policy).Get().value(), SCHED_BATCH);
  }).join();
}

TEST(CpuUsage, KernelSaysWhetherAThreadSleeps) {
  Gate gate;
  FixedPool<> pool(1);
  const auto counts = [](internal::ThreadProbe thread) {
    return internal::UsageOfThread(thread).value().scheduler.value();
  };
  const auto worker = pool.Submit(internal::ProbeThisThread).Get().value();
  Occupy(pool, gate, 1);
  AwaitTrue(
      [&] { return counts(worker).sleeping && counts(worker).sleeps > 0; });
  EXPECT_FALSE(counts(internal::ProbeThisThread()).sleeping);
  gate.Open();
}

TEST(ThreadOptions, OneThatCannotBeAppliedIsReported) {
  Errors errors;
  FixedPool<> pool(
      1, {.on_error = errors.Handler(), .thread = {.affinity = {8'191}}});
  EXPECT_OK(pool.Submit(Nothing).Get());
  EXPECT_THAT(errors.items(), ElementsAre(HasSubstr("affinity")));
}

// Windows could not do this, since it ends threads one at a time.
TEST(ThreadPool, ThreadThatIsSlowToEndHoldsUpAtMostOneOther) {
  constexpr int kThreads = 20;
  Gate gate;
  std::atomic<int> ended = 0;
  CachedPool<> pool({.keep_alive = absl::Microseconds(1)});
  const auto at_thread_end = [&](const std::function<void()>& action) {
    EXPECT_OK(pool.Submit([&] {
                    thread_local const std::shared_ptr<void> local =
                        OnDestruction(action);
                  })
                  .Get());
    AwaitTrue([&] { return pool.Stats().threads == 0; });
  };
  at_thread_end(gate.Passer());
  gate.AwaitArrivals(1);
  for (int i = 0; i < kThreads; ++i) at_thread_end([&] { ++ended; });
  AwaitTrue([&] { return ended == kThreads - 1; });
  gate.Open();
}

// Waits in every way that the library offers. No wait may end early or hang.
void WaitInEveryWay(ScheduledPool<>& pool) {
  constexpr absl::Duration kWhile = absl::Milliseconds(2);
  const internal::Nanos start = internal::Now();
  EXPECT_OK(pool.Schedule(kWhile, Nothing).Get());
  Gate gate;
  const Future<void> running = pool.Submit(gate.Passer());
  EXPECT_FALSE(running.WaitFor(kWhile));
  EXPECT_FALSE(pool.AwaitTermination(kWhile).ok());
  EXPECT_GE(absl::Nanoseconds(internal::Now() - start), 3 * kWhile);
  gate.Open();
  for (int i = 0; i < 20; ++i) EXPECT_OK(pool.Execute(Nothing));
  EXPECT_OK(pool.Submit(Nothing).Get());
}

TEST(Signals, InterruptNoWait) {
  static std::atomic<int> delivered = 0;
  struct sigaction action = {};  // Without SA_RESTART.
  action.sa_handler = [](int /*signal*/) { ++delivered; };
  ASSERT_EQ(sigaction(SIGPROF, &action, nullptr), 0);
  ScheduledPool<> pool(1, {.queue_capacity = 0});
  const std::array targets = {pthread_self(),
                              pool.Submit(pthread_self).Get().value()};
  const std::jthread pest([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const pthread_t target : targets) pthread_kill(target, SIGPROF);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  });
  for (int i = 0; i < 10 || delivered < 100; ++i) WaitInEveryWay(pool);
}

TEST(Signals, ProcessMayBeStoppedAndContinued) {
  const pid_t child = fork();
  if (child == 0) {
    {
      ScheduledPool<> pool(1, {.queue_capacity = 0});
      for (int i = 0; i < 20; ++i) WaitInEveryWay(pool);
    }
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  int stops = 0;
  for (; kill(child, SIGSTOP) == 0 &&
         waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status);
       ++stops) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
    kill(child, SIGCONT);
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  EXPECT_EQ(status, 0);
  EXPECT_GT(stops, 0);
}

}  // namespace
}  // namespace drover::testing
