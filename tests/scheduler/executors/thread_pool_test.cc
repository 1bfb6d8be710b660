// A pool's options, resizing it, and its error handler.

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
