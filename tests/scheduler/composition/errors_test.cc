// An error that no code looked at is reported once, with its task's name, and
// one that was looked at is not reported.

#include <any>
#include <atomic>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/scheduler/composition/rig.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

using Statuses = std::vector<absl::Status>;

Future<void> FailingSave(const Rig& rig) {
  return rig.executor.Submit(FailWithDisk, {.name = "save"});
}

Future<int> FailingCount(const Rig& rig) {
  return rig.executor.Submit(
      []() -> absl::StatusOr<int> { return FailWithDisk(); }, {.name = "save"});
}

Future<Statuses> AllWithAFailure(const Rig& rig) {
  std::vector<Future<void>> parts;
  parts.push_back(rig.executor.Submit(Nothing));
  parts.push_back(FailingSave(rig));
  return WhenAll(std::move(parts));
}

// A way to treat an error. The future is ready when that has been done.
struct Treatment {
  const char* name;
  Future<void> (*apply)(const Rig&);
};

template <class T>
Future<void> DropOnceReady(Future<T> future) {
  EXPECT_TRUE(future.WaitFor(kForever));
  return MakeReadyFuture();
}

void ExpectReports(const Site& site, const Treatment& treatment,
                   const std::vector<std::string>& expected) {
  Rig rig(site, 2);
  treatment.apply(rig).Get().IgnoreError();
  // The last reference to a result may be dropped by the timers' thread.
  rig.other_timers.Shutdown();
  EXPECT_OK(rig.other_timers.AwaitTermination(kForever));
  EXPECT_EQ(rig.Drain(), expected) << treatment.name;
}

constexpr Treatment kUnseenInWhenAll[] = {
    {"dropped", [](const Rig& r) { return DropOnceReady(AllWithAFailure(r)); }},
    {"dropped before it is ready",
     [](const Rig& r) {
       AllWithAFailure(r);
       return MakeReadyFuture();
     }},
    {"returned by a task",
     [](const Rig& r) {
       return DropOnceReady(
           r.executor.Submit([&] { return AllWithAFailure(r); }));
     }},
    {"returned by a task with no future",
     [](const Rig& r) {
       EXPECT_OK(r.executor.Execute([&] { return AllWithAFailure(r); }));
       return MakeReadyFuture();
     }},
    {"returned by Then",
     [](const Rig& r) {
       return DropOnceReady(MakeReadyFuture().Then(
           r.executor, [&] { return AllWithAFailure(r); }));
     }},
    {"returned by a timer",
     [](const Rig& r) {
       return DropOnceReady(
           r.timers.Schedule(kNow, [&] { return AllWithAFailure(r); }));
     }},
    {"returned by a group's task",
     [](const Rig& r) {
       TaskGroup group(r.executor);
       group.Spawn([&] { return AllWithAFailure(r); });
       return MakeReadyFuture(group.Wait());
     }},
    {"returned by a loop's body",
     [](const Rig& r) {
       return MakeReadyFuture(ParallelFor(r.executor, 0, 1, [&](int64_t /*i*/) {
         return AllWithAFailure(r);
       }));
     }},
    {"past Recover",
     [](const Rig& r) {
       return DropOnceReady(AllWithAFailure(r).Recover(
           r.executor, [](const absl::Status& /*e*/) { return Statuses(); }));
     }},
    {"in WhenAll",
     [](const Rig& r) { return DropOnceReady(WhenAll(AllWithAFailure(r))); }},
    {"in WhenAny",
     [](const Rig& r) { return DropOnceReady(WhenAny(AllWithAFailure(r))); }},
    {"in WithTimeout",
     [](const Rig& r) {
       return DropOnceReady(
           WithTimeout(r.timers, AllWithAFailure(r), absl::Hours(1)));
     }},
    {"in InCompletionOrder",
     [](const Rig& r) {
       std::vector<Future<Statuses>> one;
       one.push_back(AllWithAFailure(r));
       return DropOnceReady(std::move(InCompletionOrder(std::move(one))[0]));
     }},
    {"in Retry",
     [](const Rig& r) {
       return DropOnceReady(
           Retry(r.timers, {}, [&] { return AllWithAFailure(r); }));
     }},
};

TEST_P(EverySite, ErrorInsideWhenAllIsReportedThroughEveryWrapper) {
  for (const Treatment& treatment : kUnseenInWhenAll) {
    ExpectReports(GetParam(), treatment, {"save: disk"});
  }
}

constexpr Treatment kUnseenAwaits[] = {
    {"a Status", [](const Rig& r) -> Future<void> { co_await FailingSave(r); }},
    {"a StatusOr",
     [](const Rig& r) -> Future<void> { co_await FailingCount(r); }},
    {"WhenAll",
     [](const Rig& r) -> Future<void> { co_await AllWithAFailure(r); }},
    {"WhenAll, of which only the outer status is seen",
     [](const Rig& r) -> Future<void> {
       Future<Statuses> all = AllWithAFailure(r);
       EXPECT_TRUE((co_await all).ok());
     }},
};

TEST_P(EverySite, ErrorOfABareAwaitIsReported) {
  for (const Treatment& treatment : kUnseenAwaits) {
    ExpectReports(GetParam(), treatment, {"save: disk"});
  }
}

Future<int> PassOn(Future<int> future) { co_return co_await future; }

constexpr Treatment kSeenAwaits[] = {
    {"kept as a Status",
     [](const Rig& r) -> Future<void> {
       const absl::Status status = co_await FailingSave(r);
       EXPECT_EQ(status, FailWithDisk());
     }},
    {"kept as a StatusOr",
     [](const Rig& r) -> Future<void> {
       const absl::StatusOr<int> count = co_await FailingCount(r);
       EXPECT_EQ(count.status(), FailWithDisk());
     }},
    {"kept as auto",
     [](const Rig& r) -> Future<void> {
       [[maybe_unused]] auto saved = co_await FailingSave(r);
       [[maybe_unused]] auto count = co_await FailingCount(r);
     }},
    {"asked whether it is OK",
     [](const Rig& r) -> Future<void> {
       const bool saved = (co_await FailingSave(r)).ok();
       const bool counted = (co_await FailingCount(r)).ok();
       EXPECT_FALSE(saved || counted);
     }},
    {"ignored on purpose",
     [](const Rig& r) -> Future<void> {
       (co_await FailingSave(r)).IgnoreError();
       (co_await FailingCount(r)).IgnoreError();
     }},
    {"returned",
     [](const Rig& r) {
       EXPECT_EQ(PassOn(FailingCount(r)).Get().status(), FailWithDisk());
       return MakeReadyFuture();
     }},
    {"WhenAll moved to a variable",
     [](const Rig& r) -> Future<void> {
       const absl::StatusOr<Statuses> all = co_await AllWithAFailure(r);
       EXPECT_EQ(all.value().at(1), FailWithDisk());
       const Statuses values = *co_await AllWithAFailure(r);
       EXPECT_EQ(values.at(1), FailWithDisk());
     }},
    {"WhenAll read with Get",
     [](const Rig& r) {
       return MakeReadyFuture(AllWithAFailure(r).Get().status());
     }},
};

TEST_P(EverySite, ErrorThatWasSeenIsNotReported) {
  for (const Treatment& treatment : kSeenAwaits) {
    ExpectReports(GetParam(), treatment, {});
  }
}

constexpr Treatment kNamedFailures[] = {
    {"a task with no future",
     [](const Rig& r) {
       return MakeReadyFuture(
           r.executor.Execute(FailWithDisk, {.name = "save"}));
     }},
    {"a dropped future",
     [](const Rig& r) { return DropOnceReady(FailingSave(r)); }},
    {"a dropped Then",
     [](const Rig& r) {
       return DropOnceReady(FailingSave(r).Then(r.executor, Nothing));
     }},
    {"a coroutine that fails after a suspension",
     [](const Rig& r) {
       return MakeReadyFuture(r.executor.Execute(
           [&]() -> Future<void> {
             co_await ResumeOn(r.executor);
             co_await ReturnIfError(FailWithDisk());
           },
           {.name = "save"}));
     }},
};

TEST_P(EverySite, ReportedErrorHasItsTasksName) {
  for (const Treatment& treatment : kNamedFailures) {
    ExpectReports(GetParam(), treatment, {"save: disk"});
  }
}

TEST_P(EverySite, ExecuteKeepsACoroutinesCapturesUntilItEnds) {
  Promise<void> reply;
  Log<std::string> events;
  Rig rig(GetParam(), 1);
  EXPECT_OK(rig.executor.Execute(
      [&, capture = OnDestruction(events.Adder("freed"))]() -> Future<void> {
        Future<void> replied = reply.GetFuture();
        co_await replied;
        events.Add("resumed");
      }));
  rig.AwaitSuspended(1);
  reply.Set();
  EXPECT_THAT(rig.Drain(), IsEmpty());
  EXPECT_THAT(events.items(), ElementsAre("resumed", "freed"));
}

TEST_P(EverySite, LoopWaitsForACoroutineBodyAndReturnsItsError) {
  std::atomic<int> finished = 0;
  Rig rig(GetParam(), 2);
  const auto body = [&](int64_t i) -> Future<void> {
    co_await Sleep(rig.timers, kMoment);
    if (i == 10) co_await ReturnIfError(FailWithDisk());
    ++finished;
  };
  EXPECT_OK(ParallelFor(rig.executor, 0, 10, body));
  EXPECT_EQ(finished, 10);
  EXPECT_EQ(ParallelFor(rig.executor, 0, 11, body), FailWithDisk());
}

using ErrorsInVirtualTime = VirtualTime;

TEST_F(ErrorsInVirtualTime, UnseenOnesAreReported) {
  WhenAll(After(1, 1), After(2, Error("inside")));
  EXPECT_OK(executor_.Execute([this]() -> Future<void> {
    Future<int> failing = After(3, Error("awaited"));
    co_await failing;
  }));
  Advance(3);
  EXPECT_THAT(errors_.items(), ElementsAre("inside", "awaited"));
}

TEST_F(ErrorsInVirtualTime, RetryTriesAgainAfterAThrow) {
  int attempts = 0;
  const auto connect = [&] {
    if (++attempts < 4) throw std::runtime_error("refused");
    return MakeReadyFuture(1);
  };
  Future<int> used_up = Retry(executor_, {.max_attempts = 2}, connect);
  Advance(60);
  EXPECT_TRUE(ExceptionOf(used_up.Get().status()) != nullptr);
  Future<int> succeeds = Retry(executor_, {.max_attempts = 2}, connect);
  Advance(60);
  EXPECT_EQ(succeeds.Get().value(), 1);
  EXPECT_EQ(attempts, 4);
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST_F(ErrorsInVirtualTime, ThenThatTakesTheResultIsCalledForAnError) {
  const auto take_or = [](const absl::StatusOr<int>& result) {
    return result.value_or(-1);
  };
  const auto take_status = [](const absl::Status& status) {
    return status.ok() ? 1 : -1;
  };
  Future<int> value = After(1, 5).Then(executor_, take_or);
  Future<int> error = After(1, Error("down")).Then(executor_, take_or);
  Future<int> ok = executor_.Submit(Nothing).Then(executor_, take_status);
  Future<int> failed =
      executor_.Submit(FailWithDisk).Then(executor_, take_status);
  Advance(1);
  EXPECT_EQ(value.Get().value(), 5);
  EXPECT_EQ(error.Get().value(), -1);
  EXPECT_EQ(ok.Get().value(), 1);
  EXPECT_EQ(failed.Get().value(), -1);
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST(ReadyFuture, OfAnErrorHasFailed) {
  Future<void> status = MakeReadyFuture(FailWithDisk());
  EXPECT_EQ(status.Get(), FailWithDisk());
  Future<int> status_or = MakeReadyFuture(absl::StatusOr<int>(FailWithDisk()));
  EXPECT_EQ(status_or.Get().status(), FailWithDisk());
  EXPECT_OK(MakeReadyFuture(absl::OkStatus()).Get());
  EXPECT_EQ(MakeReadyFuture(absl::StatusOr<int>(3)).Get().value(), 3);
}

TEST_P(EveryPool, CancelledWhenAnyReportsItsInputsErrors) {
  Gate gate;
  Rig rig(GetParam(), 1);
  std::vector<Future<void>> inputs;
  inputs.push_back(rig.executor.Submit([&] {
    gate.Pass();
    return FailWithDisk();
  }));
  Future<void> any = WhenAny(std::move(inputs));
  gate.AwaitArrivals(1);
  any.Cancel();
  gate.Open();
  EXPECT_EQ(rig.Drain().size(), 1);
}

Future<bool> AwaitsAValue(Future<std::any> future) {
  const absl::StatusOr<std::any> result = co_await future;
  co_return result.ok();
}

TEST(AwaitedResult, IsNotTakenForAValueOfAnyType) {
  EXPECT_FALSE(*AwaitsAValue(MakeFailedFuture<std::any>(FailWithDisk())).Get());
}

TEST(ShutdownNow, CoroutineThatPassesOnItsCancellationIsNotReported) {
  Errors errors;
  {
    FixedPool<> pool(1, {.on_error = errors.Handler()});
    const auto job = [&]() -> Future<int> {
      pool.ShutdownNow();
      co_return absl::CancelledError();
    };
    std::ignore = pool.Submit(job);
    EXPECT_OK(pool.AwaitTermination(absl::InfiniteDuration()));
  }
  EXPECT_THAT(errors.items(), IsEmpty());
}

}  // namespace
}  // namespace drover::testing
