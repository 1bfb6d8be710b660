// Interpreter: running the steps of a function or a coroutine.

#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/foreign.h"
#include "tests/random/interpreter.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/value.h"
#include "tests/support/foreign_coroutines.h"

namespace drover::random_test {
namespace {

// A coroutine that throws a result away has received its items. These look at
// it as a plain StatusOr, so its errors stay unseen and must be reported.
void Discard(const Result& result) {
  if (result.ok() && result->is_item()) result->Settle(Item::kReceived);
}

void Discard(const absl::StatusOr<Results>& results) {
  if (!results.ok()) return;
  for (const Result& result : *results) Discard(result);
}

}  // namespace

// One run of a body. Functions and coroutines share it: it runs the steps that
// need no co_await, and hands each of the others to its caller.
//
// It is not in an unnamed namespace, because g++ warns when the frame of
// RunCoroutine holds such a type.
class Activation {
 public:
  // A step that has been started.
  struct Started {
    const Node* node = nullptr;
    CancelScope* cancel = nullptr;
    AnyFuture future = {};
    std::unique_ptr<OpenGroup> group = {};
  };

  Activation(Interpreter& interpreter, const Node& body, const Scope& scope)
      : interpreter_(interpreter),
        body_(body),
        scope_(scope),
        frame_(interpreter.oracle(), body, scope),
        started_(body.steps.size()) {}

  Frame& frame() { return frame_; }

  // Returns the next step that needs a co_await, or null after the last step.
  Started* RunUntilAwait() {
    // The first pass starts each step, and the second uses the deferred ones.
    const size_t count = started_.size();
    while (next_ < 2 * count) {
      const bool first_pass = next_ < count;
      const Node& step = body_.steps[next_ % count];
      Started& started = started_[next_++ % count];
      if (!first_pass && !step.deferred) continue;
      const Occupancy occupancy = frame_.BeginStep();
      if (first_pass) Begin(step, started);
      if (first_pass && step.deferred) continue;
      if (started.node != nullptr && !Finish(started)) return &started;
    }
    return nullptr;
  }

  // Ends the body in the way that its node says.
  Result End() {
    const Occupancy occupancy = frame_.BeginStep();
    frame_.OnEnd();
    if (body_.ending == Ending::kValue) return body_.id;
    // A coroutine with no executor has no error handler.
    const bool may_vanish =
        scope_.error_may_vanish ||
        (TraitsOf(body_.kind).has(Traits::kCalled) && !frame_.has_home());
    absl::Status error = interpreter_.oracle().NewError(body_, may_vanish);
#ifdef __cpp_exceptions
    if (body_.ending == Ending::kThrow)
      throw std::runtime_error(std::string(error.message()));
#endif
    return error;
  }

  // The future of the step whose use is kReturn, if there was one.
  std::optional<Future<Value>>& returned() { return returned_; }

 private:
  // A coroutine whose task ShutdownNow has handed back has no executor, which
  // rules.cc cannot foresee. It goes on on any thread, where it must not block.
  bool MustNotBlockIn(const Node& step) const {
    if (body_.form != Form::kCoroutine || frame_.has_home()) return false;
    if (step.kind == Kind::kJoin || step.kind == Kind::kBlockingRegion) {
      return ThisThread().worker_of != kNoExecutor;
    }
    return step.use == Use::kGet || step.kind == Kind::kGroup ||
           step.kind == Kind::kLoop;
  }

  void Begin(const Node& step, Started& started) {
    Scope scope = frame_.ScopeOfSteps();
    if (MustNotSubmit(scope) || MustNotBlockIn(step)) return;
    started.node = &step;
    if (body_.kind != Kind::kThread &&
        (step.use == Use::kGet || step.kind == Kind::kGroup ||
         step.kind == Kind::kLoop)) {
      scope.worker_may_wait = true;
    }
    if (step.kind == Kind::kGroup) {
      started.group = interpreter_.StartGroup(step, scope);
    } else if (TraitsOf(step.kind).role == Traits::kStatement) {
      interpreter_.RunStatement(step, scope);
    } else {
      scope.cancel = started.cancel =
          interpreter_.oracle().NewCancelScope(scope.cancel);
      if (step.use == Use::kReturn) {
        // The locals end before a returned future does, but the captures do
        // not.
        scope.lender = scope_.lender;
        scope.error_may_vanish = scope_.error_may_vanish;
      }
      if (!step.borrows) scope.lender = nullptr;
      if (step.use == Use::kReturn) {
        started.future = interpreter_.StartAsValue(step, scope);
      } else {
        started.future = interpreter_.Start(step, scope);
      }
    }
  }

  // Returns false if the rest of the step is a co_await.
  bool Finish(Started& started) {
    const Node& step = *started.node;
    if (started.group != nullptr)
      interpreter_.FinishGroup(step, std::move(started.group));
    if (TraitsOf(step.kind).role == Traits::kStatement) {
      return !TraitsOf(step.kind).has(Traits::kSuspends);
    }

    const auto cancel = [&] {
      absl::SleepFor(absl::Microseconds(step.cancel_micros));
      started.cancel->marked.store(true);
      std::visit([](auto& future) { future.Cancel(); }, started.future);
    };
    std::vector<std::jthread> racers;
    if (step.cancel == Cancel::kRaced) {
      racers.emplace_back(cancel);
      racers.emplace_back(cancel);
    } else if (step.cancel != Cancel::kNo) {
      cancel();
      if (step.cancel == Cancel::kTwice) cancel();
    }

    switch (step.use) {
      case Use::kAwait:
      case Use::kAwaitBare:
        return false;
      case Use::kGet:
        std::visit([&](auto& future) { interpreter_.Read(step, future.Get()); },
                   started.future);
        return true;
      case Use::kReturn:
        returned_ = std::get<Future<Value>>(std::move(started.future));
        return true;
      case Use::kDetach:
        std::visit([](auto& future) { future = std::move(future).Detach(); },
                   started.future);
        break;
      case Use::kDrop:
        started.future = Future<Value>();
        break;
    }
    // From now on, cancelling this body must not reach the step.
    if (!started.cancel->MayBeCancelled())
      started.cancel->parent.store(nullptr);
    return true;
  }

  Interpreter& interpreter_;
  const Node& body_;
  const Scope scope_;
  Frame frame_;  // It precedes `started_`, whose groups borrow from it.
  std::vector<Started> started_;
  size_t next_ = 0;
  std::optional<Future<Value>> returned_;
};

Result Interpreter::RunPlain(const Node& node, const Scope& scope) {
  Activation activation(*this, node, scope);
  activation.RunUntilAwait();
  return activation.End();
}

Future<Value> Interpreter::RunForFuture(const Node& node, const Scope& scope) {
  if (node.form == Form::kCoroutine) return RunCoroutine(node, scope);
  Activation activation(*this, node, scope);
  activation.RunUntilAwait();
  Result result = activation.End();
  if (activation.returned()) return *std::move(activation.returned());
  return result.ok() ? MakeReadyFuture(*std::move(result))
                     : MakeFailedFuture<Value>(result.status());
}

Future<Value> Interpreter::RunCoroutine(const Node& node, Scope scope) {
  Activation activation(*this, node, scope);
  while (Activation::Started* const started = activation.RunUntilAwait()) {
    const Node& step = *started->node;
    auto* const one = std::get_if<Future<Value>>(&started->future);
    auto* const all = std::get_if<Future<Results>>(&started->future);
    auto* const series = std::get_if<Future<void>>(&started->future);
    activation.frame().BeforeSuspending(step);
    if (step.kind == Kind::kResumeOn) {
      co_await ResumeOn(executors_.handle(step.executor));
    } else if (step.kind == Kind::kSleep) {
      co_await Sleep(executors_.timers(step.timers), DelayOf(step));
    } else if (step.kind == Kind::kAwaitEvent) {
      TimedEvent event(*this, step);
      co_await event;
      event.CheckResumption();
    } else if (step.kind == Kind::kAwaitTask) {
      const Scope inner = activation.frame().ScopeOfSteps();
      const testing::LazyTask<int> task = StartAndAwaitInput(step, inner);
      const int value = co_await task;
      if (value != step.id) Fail("result", step, "gave a wrong value");
    } else if (step.use == Use::kAwaitBare) {
      if (one != nullptr) Discard(co_await *one);
      if (all != nullptr) Discard(co_await *all);
      if (series != nullptr) co_await *series;
    } else if (one != nullptr) {
      const Result result = co_await *one;
      Read(step, result);
    } else if (all != nullptr) {
      const absl::StatusOr<Results> results = co_await *all;
      Read(step, results);
    } else {
      const absl::Status status = co_await *series;
      Read(step, status);
    }
    activation.frame().AfterResuming(step);
  }
  co_return activation.End();
}

}  // namespace drover::random_test
