// On every executor: running tasks, their errors, and nesting.

#include <array>
#include <atomic>
#include <cstdint>
#include <latch>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

EXECUTOR_TEST(HasNoThreadsBeforeFirstUse) {
  const auto pool = subject.Make(2);
  EXPECT_EQ(pool->Stats().threads, 0);
  EXPECT_EQ(pool->state(), PoolState::kRunning);
  EXPECT_NE(pool->Submit(std::this_thread::get_id).Get().value(),
            std::this_thread::get_id());
  EXPECT_EQ(pool->Stats().threads, 1);
}

EXECUTOR_TEST(RunsEachTaskOfManyProducersOnce) {
  constexpr size_t kEach = Reps(10'000);
  std::vector<int> runs(4 * kEach);
  const auto pool = subject.Make(3);
  {
    std::array<std::jthread, 4> producers;
    for (size_t p = 0; p < producers.size(); ++p) {
      producers[p] = std::jthread([&, p] {
        for (size_t i = p * kEach; i < (p + 1) * kEach; ++i) {
          EXPECT_OK(pool->Execute([&runs, i] { ++runs[i]; }));
        }
      });
    }
  }
  pool->Shutdown();
  ASSERT_OK(pool->AwaitTermination(kForever));
  EXPECT_THAT(runs, ::testing::Each(1));
  EXPECT_EQ(pool->Stats().completed, std::ssize(runs));
}

EXECUTOR_TEST(FlattensStatusResults) {
  const auto pool = subject.Make(1);
  Future<void> status = pool->Submit([] { return absl::NotFoundError("no"); });
  Future<int> value = pool->Submit([] { return absl::StatusOr<int>(7); });
  Future<int> error = pool->Submit(
      [] { return absl::StatusOr<int>(absl::DataLossError("x")); });
  EXPECT_EQ(status.Get(), absl::NotFoundError("no"));
  EXPECT_EQ(value.Get().value(), 7);
  EXPECT_EQ(error.Get().status(), absl::DataLossError("x"));
  EXPECT_EQ(pool->Stats().failed, 2);
}

EXECUTOR_TEST(ErrorsThatNobodyReadsGoToTheHandler) {
  Errors errors;
  const auto pool =
      subject.MakeQueued(8, With::kDefaults, {.on_error = errors.Handler()});
  ASSERT_OK(pool->Execute([] { throw std::runtime_error("thrown"); }));
  ASSERT_OK(pool->Execute([] { return absl::InternalError("returned"); }));
  Gate gate;
  pool->Submit([&] {
    gate.Pass();
    return absl::InternalError("dropped early");
  });
  gate.Open();
  EXPECT_FALSE(
      pool->Submit([] { return absl::InternalError("read"); }).Get().ok());
  EXPECT_TRUE(pool->Submit([] { return absl::InternalError("dropped late"); })
                  .WaitFor(kForever));
  EXPECT_THAT(errors.items(),
              ElementsAre("uncaught exception: thrown", "returned",
                          "dropped early", "dropped late"));
  EXPECT_EQ(pool->Stats().unhandled_errors, 4);
  EXPECT_EQ(pool->Stats().peak_threads, 1);
}

EXECUTOR_TEST(CallableIsGoneBeforeItsCompletionShows) {
  const auto pool = subject.Make(2);
  const auto shared = std::make_shared<int>();
  for (int i = 0; i < Reps(1'000); ++i) {
    Future<void> future = pool->Submit([shared] {});
    ASSERT_OK(future.Get());
    ASSERT_EQ(shared.use_count(), 1);
    ASSERT_OK(pool->Execute([shared] {}));
    AwaitTrue([&] { return pool->Stats().completed == 2 * i + 2; });
    ASSERT_EQ(shared.use_count(), 1);
  }
}

EXECUTOR_TEST(TakesMoveOnlyAndOverAlignedCallablesEverywhere) {
  struct alignas(256) Wide {
    int value = 1;
  };
  std::atomic<int> sum = 0;
  const auto make = [&] {
    return [&sum, wide = Wide(), owned = std::make_unique<int>(1)]() mutable {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(&wide) % alignof(Wide), 0);
      sum += wide.value;
      return std::move(owned);
    };
  };
  auto pool = subject.MakeQueued(8);
  const Executor handle = *pool;
  Task task = make();
  EXPECT_OK(pool->TryExecute(task));
  EXPECT_OK(pool->Execute(make()));
  EXPECT_OK(handle.Execute(make()));
  EXPECT_EQ(*pool->Submit(make()).Get().value(), 1);
  Future<std::unique_ptr<int>> chained = handle.Submit(make()).Then(
      handle, [next = make()](std::unique_ptr<int> previous) mutable {
        *previous += *next();
        return previous;
      });
  EXPECT_EQ(*chained.Get().value(), 2);
  pool.reset();
  EXPECT_EQ(sum, 6);
}

EXECUTOR_TEST(StopRequestReachesOnlyTheCancelledTask) {
  const auto pool = subject.Make(1);
  Gate gate;
  Future<bool> first = pool->Submit([&](const std::stop_token& stop) {
    gate.Pass();
    return stop.stop_requested();
  });
  gate.AwaitArrivals(1);
  EXPECT_FALSE(first.Cancel());
  EXPECT_FALSE(first.IsReady());
  gate.Open();
  EXPECT_TRUE(first.Get().value());
  EXPECT_FALSE(pool->Submit([](const std::stop_token& stop) {
                     return stop.stop_requested();
                   })
                   .Get()
                   .value());
}

EXECUTOR_TEST(CancelledTaskIsGoneAtOnceAndNeverRuns) {
  Errors errors;
  Gate gate;
  const auto pool =
      subject.MakeQueued(1, With::kDefaults, {.on_error = errors.Handler()});
  Occupy(*pool, gate, 1);
  const auto shared = std::make_shared<int>();
  Future<void> future = pool->Submit([shared] { ADD_FAILURE(); });
  EXPECT_TRUE(future.Cancel());
  EXPECT_TRUE(future.IsReady());
  EXPECT_EQ(shared.use_count(), 1);
  EXPECT_FALSE(future.Cancel());
  future = {};
  gate.Open();
  pool->Shutdown();
  ASSERT_OK(pool->AwaitTermination(kForever));
  EXPECT_EQ(pool->Stats().cancelled, 1);
  EXPECT_EQ(pool->Stats().completed, 1);
  EXPECT_THAT(errors.items(), IsEmpty());
}

EXECUTOR_TEST(ParentsOnEveryThreadCanWaitForChildren) {
  for (const int wanted : {1, 2, 3, 16}) {
    const int threads = subject.Threads(wanted);
    std::latch all_in(threads);
    const auto pool = subject.Make(wanted);
    std::vector<Future<int>> parents(static_cast<size_t>(threads));
    for (Future<int>& parent : parents) {
      parent = pool->Submit([&] {
        all_in.arrive_and_wait();
        return pool->Submit([] { return 20; })
            .Then(*pool, [](int n) { return n + 1; })
            .Get();
      });
    }
    for (Future<int>& parent : parents) {
      const absl::StatusOr<int> result = parent.Get();
      if (subject.serial) {
        EXPECT_EQ(CodeOf(result), Code::kFailedPrecondition);
      } else {
        EXPECT_EQ(result.value(), 21);
      }
    }
  }
}

EXECUTOR_TEST(WaiterRunsNothingUnrelated) {
  Log<int> order;
  auto pool = subject.MakeQueued(8);
  EXPECT_OK(pool->Submit([&] {
                  EXPECT_OK(pool->Execute(order.Adder(3)));
                  Future<void> child = pool->Submit(order.Adder(1));
                  EXPECT_FALSE(child.WaitFor(absl::Milliseconds(1)));
                  EXPECT_EQ(child.Get().ok(), !subject.serial);
                  order.Add(2);
                })
                .Get());
  pool.reset();
  EXPECT_EQ(order.items(),
            (subject.serial ? std::vector{2, 3, 1} : std::vector{1, 2, 3}));
}

EXECUTOR_TEST(IdleWorkerTakesTheChildOfABusyOne) {
  if (subject.serial) GTEST_SKIP() << "needs two threads";
  const auto pool = subject.Make(2);
  for (int i = 0; i < Reps(1'000); ++i) {
    ASSERT_TRUE(
        pool->Submit([&] { return pool->Submit(Nothing).WaitFor(kForever); })
            .Get()
            .value());
  }
}

EXECUTOR_TEST(TasksThatWaitForEachOtherAllStart) {
  for (const int wanted : {2, 3, 16}) {
    const int threads = subject.Threads(wanted);
    const auto pool = subject.Make(wanted);
    for (int round = 0; round < Reps(200); ++round) {
      const auto all_in = std::make_shared<std::latch>(threads);
      const auto meet = [all_in] { all_in->arrive_and_wait(); };
      // In odd rounds a worker submits the others.
      const auto submit_others = [&] {
        for (int i = 1; i < threads; ++i) EXPECT_OK(pool->Execute(meet));
      };
      if (round % 2 == 0) submit_others();
      ASSERT_OK(pool->Submit([&] {
                      if (round % 2 == 1) submit_others();
                      meet();
                    })
                    .Get());
    }
    EXPECT_EQ(pool->Stats().threads, threads);
  }
}

EXECUTOR_TEST(GetFromTheTasksOwnBodyIsAnError) {
  const auto pool = subject.Make(1);
  Gate gate;
  Future<Code> future;
  future = pool->Submit([&] {
    gate.Pass();
    return CodeOf(future.Get());
  });
  gate.Open();
  ASSERT_TRUE(future.WaitFor(kForever));
  EXPECT_EQ(future.Get().value(), Code::kFailedPrecondition);
}

EXECUTOR_TEST(UserCodeMayCallBackIntoThePool) {
  std::unique_ptr<Pool> pool;
  std::atomic<int> calls = 0;
  const auto call_back = [&] {
    EXPECT_GE(pool->Stats().submitted, 1);
    pool->Reconfigure({.keep_alive = absl::Hours(1)}).IgnoreError();
    pool->Prestart();
    ++calls;
  };
  pool = subject.MakeQueued(
      1, With::kDiscardOldest,
      {.on_error = [&](const absl::Status& /*error*/) { call_back(); }});
  const auto guarded = [&] { return [guard = OnDestruction(call_back)] {}; };
  EXPECT_TRUE(pool->Submit([guard = OnDestruction(call_back)] {
                    return absl::InternalError("unread");
                  })
                  .WaitFor(kForever));
  Gate gate;
  Occupy(*pool, gate, 1);
  EXPECT_TRUE(pool->Submit(guarded()).Cancel());
  EXPECT_OK(pool->Execute(guarded()));  // Evicted by the next.
  EXPECT_OK(pool->Execute(guarded()));  // Handed back.
  pool->ShutdownNow();
  EXPECT_FALSE(pool->Execute(guarded()).ok());
  EXPECT_EQ(calls, 6);
  gate.Open();
  pool.reset();
}

EXECUTOR_TEST(EmptyTaskIsRefused) {
  EXPECT_EQ(CodeOf(subject.Make(1)->Execute(Task())), Code::kInvalidArgument);
}

}  // namespace
}  // namespace drover::testing
