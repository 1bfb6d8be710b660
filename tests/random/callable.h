// The callables that the interpreter gives to Drover.

#ifndef DROVER_TESTS_RANDOM_CALLABLE_H_
#define DROVER_TESTS_RANDOM_CALLABLE_H_

#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/interpreter.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/value.h"

namespace drover::random_test {

// What is given to Drover for a node that has a body. `Returned` is Result or
// Future<Value>, and `Arguments` is what a continuation gets from its input.
template <class Returned, class... Arguments>
struct Callable {
  Returned operator()(const Arguments&... arguments) const {
    const Scope scope = capture.OnRun();
    const Node& node = capture.node();
    (interpreter->Read(node.inputs[0], arguments), ...);
    if constexpr (std::is_same_v<Returned, Result>) {
      return interpreter->RunPlain(node, scope);
    } else {
      return interpreter->RunForFuture(node, scope);
    }
  }

  Interpreter* interpreter;
  Capture capture;
};

// The options of a node that has some. Their on_drop counts in the record of
// `capture`.
inline TaskOptions OptionsOf(const Capture& capture) {
  const auto limit = [](int micros) {
    return micros == 0 ? absl::InfiniteDuration() : absl::Microseconds(micros);
  };
  const Options& options = *capture.node().options;
  return {.name = NameOf(capture.node()),
          .timeout = limit(options.timeout_micros),
          .priority = options.priority,
          .max_wait = limit(options.max_wait_micros),
          .on_drop = [record = &capture.record()](const absl::Status& /*why*/) {
            record->drops.Add(1);
          }};
}

// While it lives, a task that the code of `scope` submits gets a context of its
// own. The exception is code that may be a coroutine with no executor, which
// would keep that context for itself.
class TaskContext {
 public:
  TaskContext(Oracle& oracle, const Scope& scope) {
    if (scope.executor != kNoExecutor &&
        !oracle.program().MayRunInCaller(scope.executor)) {
      ThisThread().context = oracle.NewContext();
    }
  }
  TaskContext(const TaskContext&) = delete;
  TaskContext& operator=(const TaskContext&) = delete;
  ~TaskContext() { ThisThread().context = own_context_; }

 private:
  const int own_context_ = ThisThread().context;
};

template <class... Arguments>
auto Interpreter::WithCallable(const Node& node, Scope scope, int executor,
                               auto submit) {
  const TaskContext context(oracle_, scope);
  scope.executor = executor;
  Capture capture(oracle_, node, scope);
  if (node.form == Form::kPlain)
    return submit(Callable<Result, Arguments...>{this, std::move(capture)});
  return submit(
      Callable<Future<Value>, Arguments...>{this, std::move(capture)});
}

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_CALLABLE_H_
