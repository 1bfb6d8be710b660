// Futures and coroutines beside another library's: OnReady, and co_await in
// both directions.

#include <coroutine>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/foreign_coroutines.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

class OnReady : public VirtualTime {};
class Foreign : public VirtualTime {
 protected:
  // Starts `job` as a task, and runs it until it waits.
  template <class F>
  auto Launch(F job) {
    auto future = executor_.Submit(std::move(job));
    executor_.RunUntilIdle();
    return future;
  }
};

TEST_F(OnReady, GetsEveryKindOfResultOnceAndOutsideAnyTask) {
  Log<std::string> results;
  const auto note = [&](const absl::StatusOr<int>& result) {
    results.Add(result.ok() ? std::to_string(*result)
                            : MessageOf(result.status()));
  };
  After(2, 7).OnReady(note);
  After(1, Error("late")).OnReady(note);
  MakeReadyFuture(1).OnReady(note);
  Future<int>().OnReady(note);
  Advance(2);
  EXPECT_THAT(results.items(),
              ElementsAre("1", HasSubstr("no task"), "late", "7"));
  EXPECT_THAT(errors_.items(), IsEmpty());
}

TEST_F(OnReady, ItsOwnErrorIsReportedAndItsCapturesAreDestroyed) {
  bool destroyed = false;
  After(1, 0).OnReady(
      [held = OnDestruction([&] { destroyed = true; })](const auto&) {
        throw std::runtime_error("callback");
      });
  After(2, Error("passed on")).OnReady([](const auto& result) {
    return result.status();
  });
  Advance(2);
  EXPECT_TRUE(destroyed);
  EXPECT_THAT(errors_.items(), ElementsAre(HasSubstr("callback"), "passed on"));
}

TEST_F(OnReady, StopRequestCancelsTheFuture) {
  Log<Code> codes;
  std::stop_source stop;
  const auto note = [&](const absl::StatusOr<int>& result) {
    codes.Add(CodeOf(result));
  };
  After(1, 0).OnReady(note, stop.get_token());
  After(9, 0).OnReady(note, stop.get_token());
  Advance(1);
  stop.request_stop();
  After(9, 0).OnReady(note, stop.get_token());
  EXPECT_THAT(codes.items(),
              ElementsAre(Code::kOk, Code::kCancelled, Code::kCancelled));
  EXPECT_EQ(executor_.Stats().timers, 0);
}

TEST_F(OnReady, SettingTheResultDoesNotWaitForAStopRequestThatIsUnderWay) {
  Gate gate;
  Promise<void> promise;
  promise.MarkRunning();
  const std::stop_callback on_cancel(promise.stop_token(), gate.Passer());
  std::stop_source stop;
  promise.GetFuture().OnReady([&](const absl::Status&) { gate.Open(); },
                              stop.get_token());
  const std::jthread stopper([&] { stop.request_stop(); });
  gate.AwaitArrivals(1);
  EXPECT_TRUE(promise.Set());
}

TEST_F(OnReady, ChainOfAnyLengthTakesBoundedStack) {
  std::vector<Promise<void>> links(Reps(100'000));
  for (size_t i = 0; i + 1 < links.size(); ++i) {
    links[i].GetFuture().OnReady(
        [&links, i](const absl::Status& status) { links[i + 1].Set(status); });
  }
  links.front().Set();
  EXPECT_TRUE(links.back().GetFuture().IsReady());
}

TEST(RunningPromise, CancellingItWaitsForSet) {
  Promise<int> promise;
  Future<int> future = promise.GetFuture();
  EXPECT_TRUE(promise.MarkRunning());
  EXPECT_FALSE(future.Cancel());
  EXPECT_TRUE(promise.stop_token().stop_requested());
  EXPECT_FALSE(future.IsReady());
  EXPECT_TRUE(promise.Set(1));
  EXPECT_FALSE(promise.Set(2));
  EXPECT_FALSE(promise.MarkRunning());
  EXPECT_EQ(future.Get().value(), 1);

  promise = {};
  future = promise.GetFuture();
  promise.MarkRunning();
  promise = {};
  EXPECT_EQ(CodeOf(future.Get()), Code::kCancelled);
}

LazyTask<int> AddInForeign(Future<int> a, Future<int> b) {
  const absl::StatusOr<int> first = co_await a;
  const absl::StatusOr<int> second = co_await std::move(b);
  co_return first.value() + second.value_or(-10);
}

LazyTask<int> DiscardInForeign(Future<int> future) {
  co_await future;
  co_return 0;
}

TEST_F(Foreign, CoroutineAwaitsFutures) {
  LazyTask<int> sum = AddInForeign(After(1, 1), MakeReadyFuture(2));
  LazyTask<int> failed = AddInForeign(After(1, 1), After(2, Error("read")));
  LazyTask<int> discarded = DiscardInForeign(After(1, Error("unread")));
  for (LazyTask<int>* task : {&sum, &failed, &discarded}) task->Start();
  EXPECT_EQ(sum.value(), std::nullopt);
  Advance(2);
  EXPECT_EQ(sum.value(), 3);
  EXPECT_EQ(failed.value(), -9);
  EXPECT_THAT(errors_.items(), ElementsAre("unread"));
}

TEST_F(Foreign, CoroutineThatIsDestroyedWhileItWaitsDropsTheFuture) {
  AddInForeign(After(1, Error("dropped")), MakeReadyFuture(0)).Start();
  Advance(1);
  EXPECT_THAT(errors_.items(), ElementsAre("dropped"));
}

Future<bool> IsOnAfterEvent(Executor executor, ForeignEvent& event,
                            std::shared_ptr<void> /*local*/ = nullptr) {
  co_await std::suspend_never();
  co_await event;
  co_return executor.IsCurrent();
}

TEST_F(Foreign, AwaitableThatResumesElsewhereComesBackToTheExecutor) {
  const Strand strand(executor_);
  ForeignEvent event;
  Future<bool> job =
      strand.Submit([&] { return IsOnAfterEvent(strand, event); });
  executor_.RunUntilIdle();
  EXPECT_EQ(strand.Stats().suspended, 1);
  std::jthread([&] { event.Set(); }).join();
  EXPECT_FALSE(job.IsReady());
  executor_.RunUntilIdle();
  EXPECT_TRUE(job.Get().value());
}

// Has no operator co_await of its own.
struct Borrowed {
  bool ready;
  int* target;
};

auto operator co_await(Borrowed borrowed) {
  struct Awaiter {
    bool await_ready() const { return self.ready; }
    static bool await_suspend(std::coroutine_handle<> /*frame*/) {
      return false;
    }
    int& await_resume() const { return *self.target; }
    Borrowed self;
  };
  return Awaiter{borrowed};
}

LazyTask<std::unique_ptr<int>> BoxInForeign(Future<int> future) {
  const absl::StatusOr<int> value = co_await future;
  if (!value.ok()) throw std::runtime_error("foreign");
  co_return std::make_unique<int>(*value);
}

Future<int> AwaitEveryForm(Future<int> future, int times) {
  int total = 0;
  for (int i = 0; i < times; ++i) {
    const Borrowed borrowed = {i % 2 == 0, &total};
    int& same = co_await borrowed;
    ++same;
  }
  const std::unique_ptr<int> box = co_await BoxInForeign(std::move(future));
  co_return total + *box;
}

TEST_F(Foreign, AwaitablesGiveReferencesMoveOnlyValuesAndExceptions) {
  const int times = Reps(100'000);
  Future<int> sum = Launch([&] { return AwaitEveryForm(After(1, 1), times); });
  Future<int> thrown =
      Launch([&] { return AwaitEveryForm(After(1, Error("")), 0); });
  Advance(1);
  EXPECT_EQ(sum.Get().value(), times + 1);
  EXPECT_THAT(MessageOf(thrown.Get().status()), HasSubstr("foreign"));
}

TEST_F(Foreign, CancelledCoroutineKeepsItsFrameUntilTheAwaitableLetsGo) {
  for (const auto end : {&ForeignEvent::Set, &ForeignEvent::DestroyAwaiter}) {
    ForeignEvent event;
    bool destroyed = false;
    Future<bool> job = Launch([&] {
      return IsOnAfterEvent(executor_, event,
                            OnDestruction([&] { destroyed = true; }));
    });
    if (end == &ForeignEvent::Set) job.Cancel();
    executor_.RunUntilIdle();
    EXPECT_FALSE(destroyed);
    (event.*end)();
    executor_.RunUntilIdle();
    EXPECT_TRUE(destroyed);
    EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  }
}

TEST_F(Foreign, ExceptionThatACancelledCoroutineNeverGetsIsReported) {
  Promise<int> input;
  Future<int> job =
      Launch([&] { return AwaitEveryForm(input.GetFuture(), 0); });
  job.Cancel();
  input.Set(Error(""));
  executor_.RunUntilIdle();
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
  EXPECT_THAT(errors_.items(), ElementsAre(HasSubstr("foreign")));
}

// Resumes only when it is asked to stop.
struct UntilStopped : std::suspend_always {
  template <class P>
  void await_suspend(std::coroutine_handle<P> frame) {
    on_stop.emplace(frame.promise().get_stop_token(), frame);
  }

  std::optional<std::stop_callback<std::coroutine_handle<>>> on_stop;
};

Future<void> AwaitStopRequest() {
  UntilStopped stopped;
  co_await stopped;
  ADD_FAILURE();
}

TEST_F(Foreign, AwaitableCanHearOfACancellation) {
  Future<void> job = Launch(AwaitStopRequest);
  EXPECT_TRUE(job.Cancel());
  EXPECT_EQ(CodeOf(job.Get()), Code::kCancelled);
}

}  // namespace
}  // namespace drover::testing
