// Every node's value is an int, its own number. So the library's templates are
// instantiated only a few times, however the nodes are nested.

#include "tests/random/interpreter.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/arena.h"
#include "tests/random/executors.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"

namespace drover::random_test {
namespace {

using Result = absl::StatusOr<int>;
using Results = std::vector<Result>;

// A periodic timer gives a Future<void>, and WhenAll a Future<Results>.
using AnyFuture = std::variant<Future<int>, Future<void>, Future<Results>>;

constexpr absl::Duration kForever = absl::Hours(24 * 365);

absl::Duration DelayOf(const Node& node) {
  return node.variant == Variant::kEndless ? kForever
                                           : absl::Microseconds(node.micros);
}

absl::Duration ZeroAsInfinite(int micros) {
  return micros == 0 ? absl::InfiniteDuration() : absl::Microseconds(micros);
}

void SleepUntil(const auto& condition) {
  while (!condition()) absl::SleepFor(absl::Microseconds(20));
}

// Whether the calling thread must not submit anything. Drover cannot see that a
// thread outside the pools keeps a worker waiting, so the thread could wait for
// room for ever. CallerRuns and ShutdownNow decide only at run time which code
// such a thread gets, so rules.cc cannot exclude this.
bool MustNotSubmit(const Scope& scope) {
  return scope.worker_may_wait && ThisThread().worker_of == kNoExecutor;
}

// Starts the nodes of one run of a program.
class Interpreter {
 public:
  Interpreter(const Program& program, absl::Duration hang_limit)
      : oracle_(program, hang_limit), executors_(oracle_) {}

  void RunProgram();

  Oracle& oracle() { return oracle_; }
  const Executors& executors() const { return executors_; }

  // These run the body of `node`.
  Result RunPlain(const Node& node, const Scope& scope);
  Future<int> RunForFuture(const Node& node, const Scope& scope);

  // These start a node that gives a future, and return that.
  AnyFuture Start(const Node& node, const Scope& scope);
  Future<int> StartAsInt(const Node& node, const Scope& scope);

  // Returns null if the group has already ended.
  std::unique_ptr<TaskGroup> StartGroup(const Node& node, Scope scope);
  void FinishGroup(const Node& node, std::unique_ptr<TaskGroup> group);

  // Runs any statement other than a group or a co_await.
  void RunStatement(const Node& node, const Scope& scope);

  // These tell the oracle that the program has looked at a result of `source`.
  void Read(const Node& source, const absl::Status& status) {
    oracle_.OnRead(source, status);
  }
  void Read(const Node& source, const Result& result);
  void Read(const Node& source, const absl::StatusOr<Results>& results);

 private:
  Future<int> RunCoroutine(const Node& node, Scope scope);

  // Calls `submit` with a callable that takes `Arguments` and runs the body of
  // `node` as a task of `executor`.
  template <class... Arguments>
  auto WithCallable(const Node& node, Scope scope, int executor, auto submit);

  template <class Argument>
  Future<int> StartContinuation(const Node& node, const Scope& scope);
  Future<int> StartPromise(const Node& node);
  Future<int> StartTimer(const Node& node, const Scope& scope);
  Future<void> StartPeriodic(const Node& node, Scope scope);
  Future<Results> StartWhenAll(const Node& node, const Scope& scope);
  Future<int> StartRetry(const Node& node, const Scope& scope);
  std::vector<Future<int>> StartInputs(const Node& node, const Scope& scope);
  Future<int> ReadInCompletionOrder(const Node& node,
                                    std::vector<Future<int>> inputs);

  template <class T>
  Future<int> ConvertToInt(const Node& node, Future<T> future);

  // The scope for inputs that may be cancelled and not waited for.
  Scope ScopeOfRace(Scope scope);

  void Execute(const Node& node, Scope scope);
  void RunLoop(const Node& node, Scope scope);
  void RunSort(const Node& node);

  Oracle oracle_;
  Executors executors_;
  Relaxed<int> at_rendezvous_ = 0;
  std::mutex mutex_;
  std::vector<std::jthread> promise_threads_;  // Guarded by `mutex_`.
};

// One run of a body. Functions and coroutines share it: it runs the steps that
// need no co_await, and hands each of the others to its caller.
class Activation {
 public:
  // A step that has been started.
  struct Started {
    const Node* node = nullptr;
    CancelScope* cancel = nullptr;
    AnyFuture future = {};
    std::unique_ptr<TaskGroup> group = {};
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
    const bool may_vanish = scope_.error_may_vanish ||
                            (body_.kind == Kind::kCall && !frame_.has_home());
    absl::Status error = interpreter_.oracle().NewError(body_, may_vanish);
#ifdef __cpp_exceptions
    if (body_.ending == Ending::kThrow)
      throw std::runtime_error(std::string(error.message()));
#endif
    return error;
  }

  // The future of the step whose use is kReturn, if there was one.
  std::optional<Future<int>>& returned() { return returned_; }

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
        started.future = interpreter_.StartAsInt(step, scope);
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
      return step.kind != Kind::kResumeOn && step.kind != Kind::kSleep;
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
        returned_ = std::get<Future<int>>(std::move(started.future));
        return true;
      case Use::kDetach:
        std::visit([](auto& future) { future = std::move(future).Detach(); },
                   started.future);
        break;
      case Use::kDrop:
        started.future = Future<int>();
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
  std::optional<Future<int>> returned_;
};

// What is given to Drover for a node that has a body. `Returned` is Result or
// Future<int>, and `Arguments` is what a continuation gets from its input.
template <class Returned, class... Arguments>
struct Callable {
  Returned operator()(const Arguments&... arguments) const {
    const Scope scope = capture.OnRun();
    const Node& node = capture.node();
    (interpreter->Read(node.inputs[0], Result(arguments)), ...);
    if constexpr (std::is_same_v<Returned, Result>) {
      return interpreter->RunPlain(node, scope);
    } else {
      return interpreter->RunForFuture(node, scope);
    }
  }

  Interpreter* interpreter;
  Capture capture;
};

TaskOptions OptionsOf(const Capture& capture) {
  const Options& options = *capture.node().options;
  return {.name = NameOf(capture.node()),
          .timeout = ZeroAsInfinite(options.timeout_micros),
          .priority = options.priority,
          .max_wait = ZeroAsInfinite(options.max_wait_micros),
          .on_drop = [record = &capture.record()](const absl::Status& /*why*/) {
            record->drops.Add(1);
          }};
}

// --- Bodies ---

Result Interpreter::RunPlain(const Node& node, const Scope& scope) {
  Activation activation(*this, node, scope);
  activation.RunUntilAwait();
  return activation.End();
}

Future<int> Interpreter::RunForFuture(const Node& node, const Scope& scope) {
  if (node.form == Form::kCoroutine) return RunCoroutine(node, scope);
  Activation activation(*this, node, scope);
  activation.RunUntilAwait();
  const Result result = activation.End();
  if (activation.returned()) return *std::move(activation.returned());
  return result.ok() ? MakeReadyFuture(*result)
                     : MakeFailedFuture<int>(result.status());
}

Future<int> Interpreter::RunCoroutine(const Node& node, Scope scope) {
  Activation activation(*this, node, scope);
  while (Activation::Started* const started = activation.RunUntilAwait()) {
    const Node& step = *started->node;
    auto* const one = std::get_if<Future<int>>(&started->future);
    auto* const all = std::get_if<Future<Results>>(&started->future);
    auto* const series = std::get_if<Future<void>>(&started->future);
    activation.frame().BeforeSuspending(step);
    if (step.kind == Kind::kResumeOn) {
      co_await ResumeOn(executors_.handle(step.executor));
    } else if (step.kind == Kind::kSleep) {
      co_await Sleep(executors_.timers(step.timers), DelayOf(step));
    } else if (step.use == Use::kAwaitBare) {
      if (one != nullptr) co_await *one;
      if (all != nullptr) co_await *all;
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

void Interpreter::Read(const Node& source, const Result& result) {
  if (result.ok()) return oracle_.OnRead(source, *result);
  oracle_.OnRead(source, result.status());
}

void Interpreter::Read(const Node& source,
                       const absl::StatusOr<Results>& results) {
  if (!results.ok()) return oracle_.OnRead(source, results.status());
  if (results->size() != source.inputs.size())
    Fail("result", source, "gave too few or too many results");
  for (size_t i = 0; i < results->size(); ++i)
    Read(source.inputs[i], (*results)[i]);
}

template <class... Arguments>
auto Interpreter::WithCallable(const Node& node, Scope scope, int executor,
                               auto submit) {
  // The task gets a context of its own, unless the caller may be a coroutine
  // with no executor, which would keep that context for itself.
  int& context = ThisThread().context;
  const int own_context = context;
  if (scope.executor != kNoExecutor &&
      !oracle_.program().MayRunInCaller(scope.executor)) {
    context = oracle_.NewContext();
  }
  const absl::Cleanup restore = [&] { context = own_context; };

  scope.executor = executor;
  Capture capture(oracle_, node, scope);
  if (node.form == Form::kPlain)
    return submit(Callable<Result, Arguments...>{this, std::move(capture)});
  return submit(Callable<Future<int>, Arguments...>{this, std::move(capture)});
}

// --- Futures ---

AnyFuture Interpreter::Start(const Node& node, const Scope& scope) {
  if (node.kind == Kind::kPeriodic) return StartPeriodic(node, scope);
  if (node.kind == Kind::kWhenAll && node.variant == Variant::kDefault)
    return StartWhenAll(node, scope);
  return StartAsInt(node, scope);
}

Future<int> Interpreter::StartAsInt(const Node& node, const Scope& scope) {
  const Executor& executor = executors_.handle(node.executor);
  switch (node.kind) {
    case Kind::kReady:
      if (node.ending == Ending::kValue) return MakeReadyFuture(node.id);
      return MakeFailedFuture<int>(oracle_.NewError(node, /*may_vanish=*/true));
    case Kind::kPromise:
      return StartPromise(node);
    case Kind::kSubmit:
      return WithCallable(node, scope, node.executor, [&](auto callable) {
        if (!node.options) return executor.Submit(std::move(callable));
        TaskOptions options = OptionsOf(callable.capture);
        return executor.Submit(std::move(callable), std::move(options));
      });
    case Kind::kSchedule:
    case Kind::kRunOn:
      return StartTimer(node, scope);
    case Kind::kPeriodic:
      return ConvertToInt(node, StartPeriodic(node, scope));
    case Kind::kCall: {
      Scope inner = scope;
      inner.context = ThisThread().context;
      return RunCoroutine(node, inner);
    }
    case Kind::kThen:
      return StartContinuation<int>(node, scope);
    case Kind::kThenResult:
      return StartContinuation<Result>(node, scope);
    case Kind::kRecover:
      return StartContinuation<absl::Status>(node, scope);
    case Kind::kWhenAll:
      if (node.variant == Variant::kDefault)
        return ConvertToInt(node, StartWhenAll(node, scope));
      if (node.variant == Variant::kNested) {
        return WhenAll(StartWhenAll(node, scope))
            .Then(
                executor,
                [this, &node](const std::tuple<absl::StatusOr<Results>>& all) {
                  Read(node, std::get<0>(all));
                  return node.id;
                });
      }
      return StartWhenAll(node, scope)
          .Then(executor, [this, &node](Results results) {
            Read(node, absl::StatusOr<Results>(std::move(results)));
            return node.id;
          });
    case Kind::kWhenAny: {
      Scope inner = ScopeOfRace(scope);
      inner.error_may_vanish = true;
      return WhenAny(StartInputs(node, inner));
    }
    case Kind::kInCompletionOrder:
      return ReadInCompletionOrder(node, StartInputs(node, ScopeOfRace(scope)));
    case Kind::kWithTimeout:
      return WithTimeout(executors_.timers(node.timers),
                         StartAsInt(node.inputs[0], ScopeOfRace(scope)),
                         DelayOf(node));
    case Kind::kRetry:
      return StartRetry(node, scope);
    default:
      Fail("interpreter", node, "gives no future");
  }
}

std::vector<Future<int>> Interpreter::StartInputs(const Node& node,
                                                  const Scope& scope) {
  std::vector<Future<int>> futures;
  futures.reserve(node.inputs.size());
  for (const Node& input : node.inputs)
    futures.push_back(StartAsInt(input, scope));
  return futures;
}

Scope Interpreter::ScopeOfRace(Scope scope) {
  scope.lender = nullptr;
  scope.cancel = oracle_.NewCancelScope(scope.cancel, /*marked=*/true);
  return scope;
}

template <class T>
Future<int> Interpreter::ConvertToInt(const Node& node, Future<T> future) {
  const typename Future<T>::Result result = co_await future;
  Read(node, result);
  co_return node.id;
}

template <class Argument>
Future<int> Interpreter::StartContinuation(const Node& node,
                                           const Scope& scope) {
  Future<int> input = StartAsInt(node.inputs[0], scope);
  const Executor& executor = executors_.handle(node.executor);
  return WithCallable<Argument>(node, scope, node.executor, [&](auto callable) {
    if constexpr (std::is_same_v<Argument, absl::Status>) {
      return std::move(input).Recover(executor, std::move(callable));
    } else {
      return std::move(input).Then(executor, std::move(callable));
    }
  });
}

Future<int> Interpreter::StartPromise(const Node& node) {
  Promise<int> promise;
  Future<int> future = promise.GetFuture();
  // Each promise has its own thread, because setting one may run other code.
  std::jthread thread([this, &node, promise = std::move(promise),
                       capture = Capture(oracle_, node, Scope())]() mutable {
    Promise<int> own = std::move(promise);
    absl::SleepFor(DelayOf(node));
    if (node.variant == Variant::kAbandoned) return;
    own.Set(node.ending == Ending::kValue
                ? Result(node.id)
                : oracle_.NewError(node, /*may_vanish=*/true));
  });
  const std::lock_guard lock(mutex_);
  promise_threads_.push_back(std::move(thread));
  return future;
}

Future<int> Interpreter::StartTimer(const Node& node, const Scope& scope) {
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
  Future<int> future =
      WithCallable(node, scope, node.timers, [&](auto callable) {
        return timers.Schedule(
            rescheduled ? kForever : DelayOf(node),
            [&node, &timers, due, callable = std::move(callable)] {
              if (timers.Now() < due && !ThisThread().runs_handed_back_tasks)
                Fail("early timer", node, "ran before its time");
              return callable();
            });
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
        return endless ? MakeReadyFuture(node.id) : MakeFailedFuture<int>(end);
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

Future<int> Interpreter::ReadInCompletionOrder(
    const Node& node, std::vector<Future<int>> inputs) {
  std::vector<Future<Completion<int>>> outputs =
      InCompletionOrder(std::move(inputs));
  std::vector<bool> seen(outputs.size());
  for (Future<Completion<int>>& output : outputs) {
    const absl::StatusOr<Completion<int>> next = co_await output;
    if (!next.ok()) continue;
    if (seen.at(next->index)) Fail("result", node, "gave one input twice");
    seen[next->index] = true;
    Read(node.inputs[next->index], next->result);
  }
  co_return node.id;
}

Future<int> Interpreter::StartRetry(const Node& node, const Scope& scope) {
  RetryOptions options = {.max_attempts = node.count, .backoff = DelayOf(node)};
  options.retry_if = [this, &node](const absl::Status& error) {
    Read(node, error);
    return !absl::IsCancelled(error);
  };
  return Retry(executors_.timers(node.timers), std::move(options),
               [this, &node, capture = Capture(oracle_, node, scope)] {
                 Scope inner = capture.OnRun();
                 if (MustNotSubmit(inner)) return MakeReadyFuture(node.id);
                 return StartAsInt(node.inputs[0], inner);
               });
}

// --- Statements ---

void Interpreter::RunStatement(const Node& node, const Scope& scope) {
  switch (node.kind) {
    case Kind::kExecute:
    case Kind::kTryExecute:
      return Execute(node, scope);
    case Kind::kLoop:
      return node.variant == Variant::kSort ? RunSort(node)
                                            : RunLoop(node, scope);
    case Kind::kJoin: {
      Scope inner = scope;
      inner.executor = kNoExecutor;  // Another worker may take a branch.
      const auto [left, right] =
          Join([&] { return RunPlain(node.inputs[0], inner); },
               [&] { return RunPlain(node.inputs[1], inner); });
      Read(node.inputs[0], left);
      return Read(node.inputs[1], right);
    }
    case Kind::kBlockingRegion: {
      const BlockingRegion region;
      return Read(node, RunPlain(node, scope));
    }
    case Kind::kPause:
      return node.micros == 0 ? std::this_thread::yield()
                              : absl::SleepFor(DelayOf(node));
    case Kind::kRendezvous: {
      // The wait is limited, because the other tasks may have been refused.
      const absl::Time limit = absl::Now() + absl::Milliseconds(3);
      at_rendezvous_.Add(1);
      return SleepUntil([&] {
        return at_rendezvous_.load() >= node.count || absl::Now() > limit;
      });
    }
    case Kind::kWorkerIndex: {
      const int pool = oracle_.program().BaseOf(node.executor);
      if (const std::optional<int> index =
              executors_.handle(pool).WorkerIndex()) {
        oracle_.UseWorkerIndex(node, pool, *index, DelayOf(node));
      }
      return;
    }
    case Kind::kResumeOn:
    case Kind::kSleep:
      return;  // RunCoroutine awaits these.
    default:
      Fail("interpreter", node, "is no statement");
  }
}

void Interpreter::Execute(const Node& node, Scope scope) {
  // Nothing can wait for such a task, or cancel it.
  scope.lender = nullptr;
  scope.cancel = nullptr;
  const Executor& executor = executors_.handle(node.executor);
  WithCallable(node, scope, node.executor, [&](auto callable) {
    TaskRecord& record = callable.capture.record();
    TaskOptions options =
        node.options ? OptionsOf(callable.capture) : TaskOptions();
    absl::Status status;
    if (node.kind == Kind::kTryExecute) {
      Task task = std::move(callable);
      status = executor.TryExecute(task);
      if (!status.ok() && !task)
        Fail("one outcome", node, "lost a task that was refused");
    } else if (node.options) {
      status = executor.Execute(std::move(callable), std::move(options));
    } else {
      status = executor.Execute(std::move(callable));
    }
    (status.ok() ? record.accepted : record.refused).store(true);
  });
}

std::unique_ptr<TaskGroup> Interpreter::StartGroup(const Node& node,
                                                   Scope scope) {
  const bool collects = node.variant == Variant::kCollectErrors;
  // In any other group, the first error cancels the rest.
  scope.cancel = oracle_.NewCancelScope(scope.cancel, /*marked=*/!collects);
  auto group = std::make_unique<TaskGroup>(
      executors_.handle(node.executor),
      TaskGroupOptions{
          .max_in_flight = node.count == 0 ? kUnbounded : node.count,
          .collect_errors = collects});
  for (const Node& task : node.inputs) {
    WithCallable(task, scope, node.executor,
                 [&](auto callable) { group->Spawn(std::move(callable)); });
  }
  return group;
}

void Interpreter::FinishGroup(const Node& node,
                              std::unique_ptr<TaskGroup> group) {
  switch (node.variant) {
    case Variant::kUnwaited:
      return;
    case Variant::kCollectErrors:
      for (const absl::Status& error : group->WaitForAllErrors())
        Read(node, error);
      return;
    case Variant::kUnwound:
#ifdef __cpp_exceptions
      try {
        const std::unique_ptr<TaskGroup> unwound = std::move(group);
        throw std::runtime_error("leaving the scope of a group");
      } catch (const std::runtime_error&) {
        return;
      }
#endif
    case Variant::kCancelled:
      group->Cancel();
      [[fallthrough]];
    default:
      return Read(node, group->Wait());
  }
}

void Interpreter::RunLoop(const Node& node, Scope scope) {
  const Executor& executor = executors_.handle(node.executor);
  scope.executor = kNoExecutor;  // An item may run on the caller's thread.
  scope.error_may_vanish = true;
  const std::stop_source stop;
  // `runs` has no atomics, so that ThreadSanitizer sees a loop that ends early.
  std::vector<int> runs(static_cast<size_t>(node.count));
  const auto item = [&](int64_t i) {
    ++runs.at(static_cast<size_t>(i));
    if (node.variant == Variant::kCancelled)
      std::stop_source(stop).request_stop();
    return RunPlain(node, scope);
  };

  absl::Status status;
  if (node.variant == Variant::kReduce) {
    const Result sum =
        ParallelReduce(executor, 0, node.count, 0, std::plus<>(), item);
    if (sum.ok() && *sum != node.count * node.id)
      Fail("result", node, "gave a wrong sum");
    status = sum.status();
  } else if (node.variant == Variant::kTransform) {
    std::vector<int> items(runs.size());
    std::iota(items.begin(), items.end(), 0);
    status = ParallelTransform(executor, items, items, item);
    if (status.ok() &&
        std::count(items.begin(), items.end(), node.id) != node.count) {
      Fail("result", node, "gave a wrong output");
    }
  } else {
    status = ParallelFor(executor, 0, node.count, item, stop.get_token());
  }

  Read(node, status);
  for (const int count : runs) {
    if (count > 1 || (count == 0 && status.ok()))
      Fail("result", node, "repeated or skipped an item");
    if (node.ending != Ending::kValue && status.ok())
      Fail("error lost", node, "succeeded although an item failed");
  }
}

void Interpreter::RunSort(const Node& node) {
  std::vector<int> items(static_cast<size_t>(node.count) * 200);
  std::iota(items.rbegin(), items.rend(), 0);
  if (ParallelSort(executors_.handle(node.executor), items).ok() &&
      !std::is_sorted(items.begin(), items.end())) {
    Fail("result", node, "left its items unsorted");
  }
}

// --- The program ---

void Interpreter::RunProgram() {
  std::vector<std::jthread> disturbers;
  for (const Disturbance& disturbance : oracle_.program().disturbances) {
    disturbers.emplace_back([this, &disturbance](const std::stop_token& stop) {
      SleepUntil([&] {
        return oracle_.steps() >= disturbance.after_steps ||
               stop.stop_requested();
      });
      executors_.Apply(disturbance);
    });
  }
  std::vector<std::jthread> threads;
  for (const Node& thread : oracle_.program().threads) {
    threads.emplace_back([this, &thread] {
      ThisThread().context = oracle_.NewContext();
      Read(thread, RunPlain(thread, {.context = ThisThread().context}));
    });
  }
  threads.clear();
  for (std::jthread& disturber : disturbers) disturber.request_stop();
  disturbers.clear();

  // A job whose future was dropped has ended when its captures are destroyed.
  SleepUntil([&] { return oracle_.AllDestroyed(); });
  {
    const std::lock_guard lock(mutex_);
    threads.swap(promise_threads_);
  }
  threads.clear();
  executors_.Finish();
  oracle_.Finish();
}

}  // namespace

void Run(const Program& program, absl::Duration hang_limit) {
  Interpreter(program, hang_limit).RunProgram();
}

}  // namespace drover::random_test
