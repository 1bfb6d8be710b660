// Interpreter: starting the nodes that give a future.

#include <thread>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/callable.h"
#include "tests/random/interpreter.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/value.h"

namespace drover::random_test {
namespace {

// Notes that the task behind `future` was accepted, if that is certain. The
// future of a refused task is ready at once.
Future<Value> NoteAcceptance(TaskRecord& record, Future<Value> future) {
  record.accepted.store(!future.IsReady());
  return future;
}

}  // namespace

AnyFuture Interpreter::Start(const Node& node, const Scope& scope) {
  if (node.kind == Kind::kPeriodic) return StartPeriodic(node, scope);
  if (node.kind == Kind::kWhenAll && node.variant == Variant::kDefault)
    return StartWhenAll(node, scope);
  if (node.is_flow() && node.variant == Variant::kDefault)
    return StartFlow(node, scope);
  return StartAsValue(node, scope);
}

Future<Value> Interpreter::StartAsValue(const Node& node, const Scope& scope) {
  const Executor& executor = executors_.handle(node.executor);
  switch (node.kind) {
    case Kind::kReady:
      if (node.ending == Ending::kValue) return MakeReadyFuture(Value(node.id));
      return MakeFailedFuture<Value>(
          oracle_.NewError(node, /*may_vanish=*/true));
    case Kind::kPromise:
      return StartPromise(node);
    case Kind::kSubmit:
      return WithCallable(node, scope, node.executor, [&](auto callable) {
        if (!node.options) return executor.Submit(std::move(callable));
        TaskRecord& record = callable.capture.record();
        TaskOptions options = OptionsOf(callable.capture);
        return NoteAcceptance(
            record, executor.Submit(std::move(callable), std::move(options)));
      });
    case Kind::kSchedule:
    case Kind::kRunOn:
      return StartTimer(node, scope);
    case Kind::kPeriodic:
      return ConvertToValue(node, StartPeriodic(node, scope));
    case Kind::kCall:
      return Call(node, scope);
    case Kind::kThen:
      return StartContinuation<Value>(node, scope);
    case Kind::kThenResult:
      return StartContinuation<Result>(node, scope);
    case Kind::kRecover:
      return StartContinuation<absl::Status>(node, scope);
    case Kind::kWhenAll:
      if (node.variant == Variant::kDefault)
        return ConvertToValue(node, StartWhenAll(node, scope));
      if (node.variant == Variant::kCollect) return StartCollect(node, scope);
      if (node.variant == Variant::kNested) {
        return WhenAll(StartWhenAll(node, scope))
            .Then(
                executor,
                [this, &node](const std::tuple<absl::StatusOr<Results>>& all) {
                  Read(node, std::get<0>(all));
                  return Value(node.id);
                });
      }
      return StartWhenAll(node, scope)
          .Then(executor, [this, &node](Results results) {
            Read(node, absl::StatusOr<Results>(std::move(results)));
            return Value(node.id);
          });
    case Kind::kWhenAny:
      return WhenAny(StartInputs(node, ScopeOfRace(scope)));
    case Kind::kInCompletionOrder:
      return ReadInCompletionOrder(node, StartInputs(node, ScopeOfRace(scope)));
    case Kind::kWithTimeout:
      return WithTimeout(executors_.timers(node.timers),
                         StartAsValue(node.inputs[0], ScopeOfRace(scope)),
                         DelayOf(node));
    case Kind::kRetry:
      return StartRetry(node, scope);
    case Kind::kOnReady:
      return StartOnReady(node, scope);
    case Kind::kPassOn:
      return PassOn(StartAsValue(node.inputs[0], scope));
    case Kind::kShare: {
      Scope inner = scope;
      inner.lender = nullptr;  // Nothing waits for it once it is cancelled.
      return Share(node, StartAsValue(node.inputs[0], inner));
    }
    case Kind::kFinally:
      return StartFinally(node, scope);
    case Kind::kSend:
      return Send(node, Capture(oracle_, node, scope));
    case Kind::kReceive:
      return StartReceive(node);
    case Kind::kHold:
      return Hold(node, Capture(oracle_, node, scope));
    case Kind::kGraph:
    case Kind::kPipeline:
      return AwaitFlow(node, scope, Capture(oracle_, node, scope));
    default:
      Fail("interpreter", node, "gives no future");
  }
}

Future<Value> Interpreter::Call(const Node& node, Scope scope) {
  scope.context = ThisThread().context;
  return RunCoroutine(node, scope);
}

std::vector<Future<Value>> Interpreter::StartInputs(const Node& node,
                                                    const Scope& scope) {
  std::vector<Future<Value>> futures;
  futures.reserve(node.inputs.size());
  for (const Node& input : node.inputs)
    futures.push_back(StartAsValue(input, scope));
  return futures;
}

Scope Interpreter::ScopeOfRace(Scope scope) {
  scope.lender = nullptr;
  scope.cancel = oracle_.NewCancelScope(scope.cancel, /*marked=*/true);
  return scope;
}

template <class T>
Future<Value> Interpreter::ConvertToValue(const Node& node, Future<T> future) {
  const typename Future<T>::Result result = co_await future;
  Read(node, result);
  co_return node.id;
}

template <class Argument>
Future<Value> Interpreter::StartContinuation(const Node& node,
                                             const Scope& scope) {
  Future<Value> input = StartAsValue(node.inputs[0], scope);
  const Executor& executor = executors_.handle(node.executor);
  return WithCallable<Argument>(node, scope, node.executor, [&](auto callable) {
    const auto attach = [&](auto... options) {
      if constexpr (std::is_same_v<Argument, absl::Status>) {
        return std::move(input).Recover(executor, std::move(callable),
                                        std::move(options)...);
      } else {
        return std::move(input).Then(executor, std::move(callable),
                                     std::move(options)...);
      }
    };
    // A continuation that does not run calls on_drop, whatever the reason.
    callable.capture.record().accepted.store(true);
    return node.options ? attach(OptionsOf(callable.capture)) : attach();
  });
}

Future<Value> Interpreter::StartPromise(const Node& node) {
  Promise<Value> promise;
  Future<Value> future = promise.GetFuture();
  // Each promise has its own thread, because setting one may run other code.
  std::jthread thread([this, &node, promise = std::move(promise),
                       capture = Capture(oracle_, node, Scope())]() mutable {
    Promise<Value> own = std::move(promise);
    absl::SleepFor(DelayOf(node));
    if (node.variant == Variant::kAbandoned) return;
    own.Set(node.ending == Ending::kValue
                ? Result(node.id)
                : oracle_.NewError(node, /*may_vanish=*/true));
  });
  KeepThread(std::move(thread));
  return future;
}

Future<Value> Interpreter::StartTimer(const Node& node, const Scope& scope) {
  const ScheduledExecutor& timers = executors_.timers(node.timers);
  if (node.kind == Kind::kRunOn) {
    return WithCallable(node, scope, node.executor, [&](auto callable) {
      return timers.Schedule(
          DelayOf(node),
          RunOn(executors_.handle(node.executor), std::move(callable)));
    });
  }
  const bool rescheduled = node.variant == Variant::kRescheduled;
  const Timers::TimePoint due =
      timers.Now() + absl::ToChronoNanoseconds(DelayOf(node));
  Future<Value> future =
      WithCallable(node, scope, node.timers, [&](auto callable) {
        TaskRecord& record = callable.capture.record();
        TaskOptions options =
            node.options ? OptionsOf(callable.capture) : TaskOptions();
        auto fire = [&node, &timers, due, callable = std::move(callable)] {
          if (timers.Now() < due && !ThisThread().runs_handed_back_tasks)
            Fail("early timer", node, "ran before its time");
          return callable();
        };
        const absl::Duration delay = rescheduled ? kForever : DelayOf(node);
        if (!node.options) return timers.Schedule(delay, std::move(fire));
        return NoteAcceptance(record, timers.Schedule(delay, std::move(fire),
                                                      std::move(options)));
      });
  if (rescheduled) timers.Reschedule(future, DelayOf(node));
  return future;
}

Future<void> Interpreter::StartPeriodic(const Node& node, Scope scope) {
  const ScheduledExecutor& timers = executors_.timers(node.timers);
  const absl::Duration first = absl::Microseconds(node.micros);
  const absl::Duration period = first + absl::Microseconds(50);
  const bool endless = node.variant == Variant::kEndless;
  const TimerOptions options = {.on_error = endless ? OnError::kContinue
                                                    : OnError::kStop};
  scope.cancel = oracle_.NewCancelScope(
      scope.cancel, /*marked=*/true);  // Shutdown cancels it.
  return WithCallable(node, scope, node.timers, [&](auto callable) {
    // `runs` is no atomic, so that ThreadSanitizer sees runs that overlap.
    auto tick = [&node, endless, runs = 0,
                 callable = std::move(callable)]() mutable {
      if (runs++ < node.count) return callable();
      const absl::Status end = absl::OutOfRangeError("the series is over");
      if constexpr (std::is_same_v<decltype(callable()), Result>) {
        return endless ? Result(node.id) : end;
      } else {
        return endless ? MakeReadyFuture(Value(node.id))
                       : MakeFailedFuture<Value>(end);
      }
    };
    return node.variant == Variant::kFixedDelay
               ? timers.ScheduleWithFixedDelay(first, period, std::move(tick),
                                               options)
               : timers.ScheduleAtFixedRate(first, period, std::move(tick),
                                            options);
  });
}

Future<Results> Interpreter::StartWhenAll(const Node& node,
                                          const Scope& scope) {
  return WhenAll(StartInputs(node, scope));
}

Future<Value> Interpreter::StartCollect(const Node& node, Scope scope) {
  // The first error cancels the other inputs, which may still borrow.
  scope.cancel = oracle_.NewCancelScope(scope.cancel, /*marked=*/true);
  return Collect(StartInputs(node, scope))
      .Then(executors_.handle(node.executor),
            [this, &node](std::vector<Value> values) {
              Results results;
              for (Value& value : values)
                results.emplace_back(std::move(value));
              Read(node, absl::StatusOr<Results>(std::move(results)));
              return Value(node.id);
            });
}

Future<Value> Interpreter::ReadInCompletionOrder(
    const Node& node, std::vector<Future<Value>> inputs) {
  std::vector<Future<Completion<Value>>> outputs =
      InCompletionOrder(std::move(inputs));
  std::vector<bool> seen(outputs.size());
  for (Future<Completion<Value>>& output : outputs) {
    const absl::StatusOr<Completion<Value>> next = co_await output;
    if (!next.ok()) continue;
    if (seen.at(next->index)) Fail("result", node, "gave one input twice");
    seen[next->index] = true;
    Read(node.inputs[next->index], next->result);
  }
  co_return node.id;
}

Future<Value> Interpreter::StartRetry(const Node& node, const Scope& scope) {
  RetryOptions options = {.max_attempts = node.count, .backoff = DelayOf(node)};
  options.retry_if = [this, &node](const absl::Status& error) {
    Read(node, error);
    return !absl::IsCancelled(error);
  };
  return Retry(executors_.timers(node.timers), std::move(options),
               [this, &node, capture = Capture(oracle_, node, scope)] {
                 Scope inner = capture.OnRun();
                 if (MustNotSubmit(inner))
                   return MakeReadyFuture(Value(node.id));
                 return StartAsValue(node.inputs[0], inner);
               });
}

}  // namespace drover::random_test
