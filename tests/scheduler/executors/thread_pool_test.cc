// Options, resizing, and the policies.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <latch>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

TEST(Options, ErrorsNameTheField) {
  const std::pair<PoolOptions, const char*> cases[] = {
      {{.core_threads = -1}, "core_threads (-1)"},
      {{.max_threads = 0}, "max_threads (0)"},
      {{.core_threads = 1, .max_threads = 32'768}, "max_threads (32768)"},
      {{.queue_capacity = -1}, "queue_capacity (-1)"},
      {{.queue_capacity = int64_t{1} << 40}, "or kUnbounded"},
      {{.keep_alive = absl::Seconds(-1)}, "keep_alive (-1s)"},
      {{.keep_alive = -kForever}, "keep_alive (-inf)"},
      {{.max_timers = 0}, "max_timers (0)"},
      {{.thread = {.stack_size = 1}}, "thread.stack_size (1)"},
      {{.thread = {.affinity = {0, -2}}}, "thread.affinity (-2)"},
      {{.thread = {.niceness = 20}}, "thread.niceness (20)"},
      {{.name = "a\"\n", .core_threads = -1}, R"(pool "a\"\n": )"},
  };
  for (const auto& [options, message] : cases) {
    EXPECT_EQ(CodeOf(options.Validate()), Code::kInvalidArgument);
    EXPECT_THAT(MessageOf(options.Validate()), HasSubstr(message));
  }
  EXPECT_OK(PoolOptions().Validate());
}

TEST(Options, ExecutorsAddTheirOwnRules) {
  EXPECT_THAT(MessageOf(ThreadPool<RingQueue<Task>>::Validate(
                  {.queue_capacity = kUnbounded})),
              HasSubstr("preallocated"));
  EXPECT_THAT(MessageOf(ThreadPool<ExpireAll>::Validate(
                  {.keep_alive = absl::ZeroDuration()})),
              HasSubstr("keep_alive must be positive"));
  EXPECT_THAT(MessageOf(FixedPool<>::Validate({.core_threads = 0})),
              HasSubstr("core_threads (0)"));
  EXPECT_THAT(
      MessageOf(FixedPool<>::Validate({.core_threads = 1, .max_threads = 2})),
      HasSubstr("must be equal"));
  EXPECT_THAT(
      MessageOf(SingleThreadExecutor<>().Reconfigure({.max_threads = 2})),
      HasSubstr("must be 1"));
}

TEST(OptionsDeathTest, ConstructorDiesWithTheSameMessage) {
  EXPECT_DEATH(
      ThreadPool<>({.name = "rpc", .core_threads = 8, .max_threads = 4}),
      R"(pool "rpc": max_threads \(4\) is below core_threads \(8\))");
}

TEST(Options, DefaultsAreBoundedAndFollowTheCpus) {
  const auto sizes = [](const Pool& pool) {
    const PoolOptions options = pool.options();
    EXPECT_EQ(options.keep_alive, absl::Seconds(60));
    return std::vector<int64_t>{options.core_threads, options.max_threads,
                                options.queue_capacity};
  };
  const int cpus = AvailableCpus();
  EXPECT_THAT(sizes(ThreadPool<>()), ElementsAre(cpus, cpus, 65'536));
  EXPECT_THAT(sizes(ThreadPool<>({.max_threads = 1})),
              ElementsAre(1, 1, 65'536));
  EXPECT_THAT(sizes(FixedPool<>(3)), ElementsAre(3, 3, 65'536));
  EXPECT_THAT(sizes(CachedPool<>({.name = "io"})), ElementsAre(0, 512, 0));
  EXPECT_THAT(sizes(SingleThreadExecutor<>()), ElementsAre(1, 1, 65'536));
  EXPECT_THAT(sizes(WorkStealingPool<>()), ElementsAre(cpus, cpus, 65'536));
  EXPECT_EQ(ScheduledPool<>(1).options().max_timers, 1 << 24);
}

TEST(Reconfigure, ChangesAllOrNothing) {
  ThreadPool<> pool({.name = "p", .core_threads = 2, .queue_capacity = 5});
  EXPECT_FALSE(pool.Reconfigure({.core_threads = 3, .queue_capacity = 9}).ok());
  EXPECT_FALSE(pool.Reconfigure({.name = "q", .queue_capacity = 9}).ok());
  EXPECT_FALSE(pool.Reconfigure({.thread = {.niceness = 3}}).ok());
  EXPECT_EQ(pool.options().queue_capacity, 5);
  EXPECT_OK(pool.Reconfigure(pool.options()));
  EXPECT_OK(pool.Reconfigure({.max_threads = 7, .keep_alive = absl::Hours(1)}));
  const PoolOptions options = pool.options();
  EXPECT_EQ(options.core_threads, 2);
  EXPECT_EQ(options.max_threads, 7);
  EXPECT_EQ(options.queue_capacity, 5);
  EXPECT_EQ(options.keep_alive, absl::Hours(1));
}

TEST(Reconfigure, LosesNoTaskUnderLoad) {
  std::atomic<int64_t> accepted = 0;
  std::atomic<int64_t> ran = 0;
  {
    ThreadPool<Block> pool(
        {.core_threads = 20, .max_threads = 30, .queue_capacity = 8});
    const std::jthread producer([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++accepted) {
        ASSERT_OK(pool.Execute([&] {
          std::this_thread::yield();
          ++ran;
        }));
      }
    });
    for (int i = 0; i < Reps(400); ++i) {
      const int core = i % 2 == 0 ? 40 : 20;
      ASSERT_OK(pool.Reconfigure(
          {.core_threads = core, .max_threads = core * 3 / 2}));
      AwaitTrue([&, enough = ran + 100] { return ran >= enough; });
    }
    EXPECT_LE(pool.Stats().peak_threads, 60);
  }
  EXPECT_EQ(ran, accepted);
}

TEST(Reconfigure, RefusesToResizeARing) {
  ThreadPool<RingQueue<Task>> pool({.core_threads = 1, .queue_capacity = 4});
  EXPECT_THAT(
      MessageOf(pool.Reconfigure({.max_threads = 2, .queue_capacity = 8})),
      HasSubstr("queue_capacity cannot change from 4"));
  EXPECT_EQ(pool.options().queue_capacity, 4);
  EXPECT_EQ(pool.options().max_threads, 1);
}

TEST(Reconfigure, RingServesMoreIdleThreadsThanItWasSizedFor) {
  Gate start;
  std::latch all_in(8);
  ThreadPool<RingQueue<Task>> pool({.core_threads = 1,
                                    .queue_capacity = 0,
                                    .thread = {.on_start = start.Passer()}});
  ASSERT_OK(pool.Reconfigure({.core_threads = 8, .max_threads = 8}));
  EXPECT_EQ(pool.PrestartAll(), 8);
  for (int i = 0; i < 8; ++i) {
    EXPECT_OK(pool.Execute([&] { all_in.arrive_and_wait(); }));
  }
  EXPECT_FALSE(pool.Execute(Nothing).ok());
  start.Open();
  all_in.wait();
}

TEST(Reconfigure, LargerQueueLetsBlockedSubmittersIn) {
  Gate gate;
  FixedPool<> pool(1, {.queue_capacity = 0});
  Occupy(pool, gate, 1);
  std::array<std::jthread, 3> blocked;
  for (std::jthread& thread : blocked) {
    thread = RunUntilBlocked([&] { EXPECT_OK(pool.Execute(Nothing)); });
  }
  ASSERT_OK(pool.Reconfigure({.queue_capacity = 3}));
  blocked = {};
  EXPECT_EQ(pool.Stats().queued, 3);
  gate.Open();
}

TEST(Reconfigure, ResizesPoolsOfOneSize) {
  FixedPool<> fixed(1);
  WorkStealingPool<> stealing(1);
  ScheduledPool<> scheduled(1);
  for (Pool* pool : std::array<Pool*, 3>{&fixed, &stealing, &scheduled}) {
    Gate gate;
    for (int i = 0; i < 4; ++i) ASSERT_OK(pool->Execute(gate.Passer()));
    ASSERT_OK(pool->Reconfigure({.core_threads = 4}));
    gate.AwaitArrivals(4);
    ASSERT_OK(pool->Reconfigure({.max_threads = 2}));
    gate.Open();
    AwaitTrue([&] {
      return pool->Stats().threads == 2 && pool->Stats().completed == 4;
    });
  }
}

TEST(Prestart, FillsTheCoreOnce) {
  ThreadPool<> pool({.core_threads = 3, .max_threads = 5});
  EXPECT_TRUE(pool.Prestart());
  EXPECT_EQ(pool.PrestartAll(), 2);
  EXPECT_EQ(pool.PrestartAll(), 0);
  EXPECT_EQ(pool.Stats().threads, 3);
  EXPECT_EQ(pool.Stats().active, 0);
}

// Grows `pool` to four threads, and returns once it is down to `kept`.
void ExpectShrinksTo(Pool&& pool, int kept) {
  Gate gate;
  Occupy(pool, gate, 4);
  gate.Open();
  AwaitTrue([&] {
    return pool.Stats().completed == 4 && pool.Stats().threads <= kept;
  });
  // Twenty keep-alives, in which no more may leave.
  EXPECT_FALSE(pool.AwaitTermination(absl::Milliseconds(20)).ok());
  EXPECT_EQ(pool.Stats().threads, kept);
}

struct KeepSome {
  int ThreadsToKeep(int /*core*/, int /*max*/) const { return some; }
  int some;
};

TEST(KeepAlive, EachPolicyKeepsItsThreads) {
  const PoolOptions options = {.core_threads = 2,
                               .max_threads = 4,
                               .queue_capacity = 0,
                               .keep_alive = absl::Milliseconds(1)};
  ExpectShrinksTo(ThreadPool<>(options), 2);
  ExpectShrinksTo(ThreadPool<ExpireAll>(options), 0);
  ExpectShrinksTo(ThreadPool<KeepAll>(options), 4);
  ExpectShrinksTo(ThreadPool<KeepSome>(options, KeepSome{3}), 3);
  ExpectShrinksTo(ThreadPool<KeepSome>(options, KeepSome{1}), 1);
}

TEST(KeepAlive, SurplusThreadsGoUnderATrickle) {
  Gate gate;
  CachedPool<> pool({.keep_alive = absl::Milliseconds(100)});
  Occupy(pool, gate, 8);
  gate.Open();
  // Were the threads woken in turn, none would ever reach its keep-alive.
  while (pool.Stats().threads > 2) {
    ASSERT_OK(pool.Submit(Nothing).Get());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(KeepAlive, ShorterOneAppliesToThreadsThatAreAsleep) {
  CachedPool<> pool({.keep_alive = kForever});
  ASSERT_OK(pool.Submit(Nothing).Get());
  ASSERT_OK(pool.Reconfigure({.keep_alive = absl::ZeroDuration()}));
  AwaitTrue([&] { return pool.Stats().threads == 0; });
}

// The number of threads after each of six blocking tasks.
std::vector<int> Growth(Pool&& pool) {
  Gate gate;
  std::vector<int> threads;
  for (int i = 0; i < 6; ++i) {
    EXPECT_OK(pool.Execute(gate.Passer()));
    threads.push_back(pool.Stats().threads);
  }
  gate.Open();
  pool.Shutdown();
  EXPECT_OK(pool.AwaitTermination(kForever));
  return threads;
}

struct GrowWhenHalfFull {
  bool ShouldGrow(const Pressure& pressure) const {
    return pressure.waiting >= pressure.capacity / 2;
  }
};

TEST(Growth, PolicyDecidesBetweenTheQueueAndANewThread) {
  const PoolOptions options = {
      .core_threads = 1, .max_threads = 3, .queue_capacity = 4};
  EXPECT_THAT(Growth(ThreadPool<>(options)), ElementsAre(1, 1, 1, 1, 1, 2));
  EXPECT_THAT(Growth(ThreadPool<GrowFirst>(options)),
              ElementsAre(1, 2, 3, 3, 3, 3));
  EXPECT_THAT(Growth(ThreadPool<GrowWhenHalfFull>(options)),
              ElementsAre(1, 1, 1, 2, 3, 3));
  EXPECT_THAT(Growth(CachedPool<>()), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Growth, GrowFirstPrefersAnIdleThread) {
  ThreadPool<GrowFirst> pool({.core_threads = 0, .max_threads = 8});
  for (int i = 0; i < 100; ++i) ASSERT_OK(pool.Submit(Nothing).Get());
  EXPECT_EQ(pool.Stats().peak_threads, 1);
}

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

// A queue of the user's own, which counts its pushes.
struct CountingQueue : MutexQueue<Task> {
  using MutexQueue::MutexQueue;

  bool TryPush(Task&& task) {
    ++pushes;
    return MutexQueue::TryPush(std::move(task));
  }

  static inline std::atomic<int> pushes = 0;
};

struct Renaming {
  absl::StatusOr<Thread> Start(ThreadSpec spec, Thread::Body body) const {
    spec.prefix = "mine";
    return Thread::Start(std::move(spec), std::move(body));
  }
};

template <class P>
void ExpectOwnQueueAndFactory() {
  CountingQueue::pushes = 0;
  P pool({.max_threads = 1});
  ASSERT_TRUE(pool.Prestart());
  EXPECT_EQ(pool.Submit(NameOfThisThread).Get().value(), "mine-0");
  EXPECT_EQ(CountingQueue::pushes, 1);
}

TEST(Policies, QueueAndFactoryOfTheUsersOwnInAnyOrder) {
  ExpectOwnQueueAndFactory<
      ThreadPool<CountingQueue, Block, KeepAll, GrowFirst, Renaming>>();
  ExpectOwnQueueAndFactory<
      ThreadPool<Renaming, GrowFirst, KeepAll, Block, CountingQueue>>();
  ExpectOwnQueueAndFactory<WorkStealingPool<Renaming, CountingQueue>>();
}

TEST(SingleThreadExecutor, KeepsOrderAcrossFailuresAndShutdownNow) {
  for (int round = 0; round < Reps(200); ++round) {
    std::vector<int> order;
    SingleThreadExecutor<> pool({.on_error = [](const absl::Status&) {}});
    for (int i = 0; i < 500; ++i) {
      ASSERT_OK(pool.Execute([&order, i] {
        order.push_back(i);
        if (i == 0) throw std::runtime_error("first");
      }));
    }
    std::vector<Task> rest = pool.ShutdownNow();
    ASSERT_OK(pool.AwaitTermination(kForever));
    for (Task& task : rest) task();
    ASSERT_EQ(order.size(), 500);
    ASSERT_TRUE(std::ranges::is_sorted(order));
  }
}

TEST(ErrorHandler, DefaultWritesFewLinesAndKeepsNamesAsText) {
  ::testing::internal::CaptureStderr();
  {
    FixedPool<> pool(1, {.name = "a\nb"});
    for (int i = 0; i < 1'000; ++i) {
      ASSERT_OK(pool.Execute([] { return absl::InternalError("x\ny"); }));
    }
  }
  const std::string text = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(
      text, ::testing::StartsWith(
                "drover: unhandled error in pool \"a\\nb\": INTERNAL: x y\n"));
  EXPECT_LT(std::ranges::count(text, '\n'), 100);
}

TEST(ErrorHandler, IsNotCalledAfterThePoolIsGone) {
  Future<void> unread =
      FixedPool<>(1, {.on_error = [](const absl::Status&) { ADD_FAILURE(); }})
          .Submit([] { return absl::InternalError("late"); });
  ::testing::internal::CaptureStderr();
  unread = {};
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("late"));
}

}  // namespace
}  // namespace drover::testing
