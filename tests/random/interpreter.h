// Turns the nodes of a program into calls of Drover. The members of Interpreter
// are defined by job: run_body.cc runs the steps of a body, futures.cc starts
// the nodes that give a future, and statements.cc runs the others. foreign.cc
// has those that involve callbacks and another library's coroutines, and
// sync_nodes.cc those that use a channel or a lock, share a future or clean up.
// flows.cc has graphs and pipelines.
//
// Every node's value is a Value: its own number, or an item that it received.
// So the library's templates are instantiated only a few times, however the
// nodes are nested.

#ifndef DROVER_TESTS_RANDOM_INTERPRETER_H_
#define DROVER_TESTS_RANDOM_INTERPRETER_H_

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <variant>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/arena.h"
#include "tests/random/executors.h"
#include "tests/random/flow_record.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/sync_objects.h"
#include "tests/random/value.h"
#include "tests/support/foreign_coroutines.h"

namespace drover::random_test {

// Runs a legal program once. Ends the process if Drover breaks a promise, or if
// the program takes no step for `hang_limit`.
void Run(const Program& program, absl::Duration hang_limit);

using Result = absl::StatusOr<Value>;
using Results = std::vector<Result>;

// A periodic timer gives a Future<void>, and WhenAll a Future<Results>.
using AnyFuture = std::variant<Future<Value>, Future<void>, Future<Results>>;

inline constexpr absl::Duration kForever = absl::Hours(24 * 365);

absl::Duration DelayOf(const Node& node);

// Whether the calling thread must not submit anything. Drover cannot see that a
// thread outside the pools keeps a worker waiting, so the thread could wait for
// room for ever. CallerRuns and ShutdownNow decide only at run time which code
// such a thread gets, so rules.cc cannot exclude this.
bool MustNotSubmit(const Scope& scope);

// What a kGroup node has started. It holds one of the two.
struct OpenGroup {
  std::optional<TaskGroup> tasks;
  std::optional<AsyncScope> scope;
};

// Starts the nodes of one run of a program.
class Interpreter {
 public:
  Interpreter(const Program& program, absl::Duration hang_limit)
      : oracle_(program, hang_limit),
        executors_(oracle_),
        channels_(program),
        locks_(program) {}

  void RunProgram();

  Oracle& oracle() { return oracle_; }
  const Executors& executors() const { return executors_; }

  // These run the body of `node`.
  Result RunPlain(const Node& node, const Scope& scope);
  Future<Value> RunForFuture(const Node& node, const Scope& scope);

  // These start a node that gives a future, and return that.
  AnyFuture Start(const Node& node, const Scope& scope);
  Future<Value> StartAsValue(const Node& node, const Scope& scope);

  std::unique_ptr<OpenGroup> StartGroup(const Node& node, Scope scope);
  void FinishGroup(const Node& node, std::unique_ptr<OpenGroup> group);

  // Runs any statement other than a group or a co_await.
  void RunStatement(const Node& node, const Scope& scope);

  // Keeps `thread` until the program ends. The caller's body must be running.
  void KeepThread(std::jthread thread);

  // These tell the oracle that the program has looked at a result of `source`.
  void Read(const Node& source, const absl::Status& status) {
    oracle_.OnRead(source, status);
  }
  void Read(const Node& source, const Value& value);
  void Read(const Node& source, const Result& result);
  void Read(const Node& source, const absl::StatusOr<Results>& results);

 private:
  Future<Value> RunCoroutine(const Node& node, Scope scope);

  // Runs the body of `node` as a coroutine that the running code calls.
  Future<Value> Call(const Node& node, Scope scope);

  // Calls `submit` with a callable that takes `Arguments` and runs the body of
  // `node` as a task of `executor`.
  template <class... Arguments>
  auto WithCallable(const Node& node, Scope scope, int executor, auto submit);

  template <class Argument>
  Future<Value> StartContinuation(const Node& node, const Scope& scope);
  Future<Value> StartOnReady(const Node& node, Scope scope);
  Future<Value> StartPromise(const Node& node);
  Future<Value> StartTimer(const Node& node, const Scope& scope);
  Future<void> StartPeriodic(const Node& node, Scope scope);
  Future<Results> StartWhenAll(const Node& node, const Scope& scope);
  Future<Value> StartCollect(const Node& node, Scope scope);
  Future<Value> StartRetry(const Node& node, const Scope& scope);
  std::vector<Future<Value>> StartInputs(const Node& node, const Scope& scope);
  Future<Value> ReadInCompletionOrder(const Node& node,
                                      std::vector<Future<Value>> inputs);

  template <class T>
  Future<Value> ConvertToValue(const Node& node, Future<T> future);

  // The scope for inputs that may be cancelled and not waited for.
  Scope ScopeOfRace(Scope scope);

  // The foreign coroutines of kAwaitTask and of kOnReady.
  testing::LazyTask<int> StartAndAwaitInput(const Node& node, Scope scope);
  testing::LazyTask<int> AwaitAndSet(const Node& node, Future<Value> input,
                                     Promise<Value> promise, Capture capture);

  // These are in sync_nodes.cc. A `capture` keeps the program from ending.
  Future<Value> Send(const Node& node, Capture capture);
  Future<void> StartSend(const Node& node, Value&& value);
  Future<Value> StartReceive(const Node& node);
  Future<Permit> StartAcquire(const Node& node);
  Future<Value> Hold(const Node& node, Capture capture);
  static Future<Value> PassOn(Future<Value> input);
  Future<Value> Share(const Node& node, Future<Value> input);
  Future<SharedItem> ConvertToItem(const Node& source, Future<Value> future);
  Future<Value> ReadShared(const Node& source, SharedFuture<SharedItem> shared,
                           bool passes_error_on);
  Future<Value> StartFinally(const Node& node, Scope scope);
  Future<void> CleanUp(const Node& node, Scope scope);

  // These are in flows.cc. The first two start a graph or a pipeline.
  Future<void> StartFlow(const Node& node, const Scope& scope);
  Future<Value> AwaitFlow(const Node& node, Scope scope, Capture capture);
  FlowRecord& NewFlowRecord(const Node& node, const Scope& scope, size_t parts);
  Future<void> StartPipeline(FlowRecord& run, const Scope& scope);

  // Calls and destroys `action` on a thread of its own, after `node`'s delay.
  void RunLater(const Node& node, absl::AnyInvocable<void()> action);

  void FinishScope(const Node& node, AsyncScope& scope);
  void Execute(const Node& node, Scope scope);
  void RunLoop(const Node& node, Scope scope);
  void RunSort(const Node& node);

  Oracle oracle_;
  Executors executors_;
  Channels channels_;
  Locks locks_;
  Arena<FlowRecord> flows_;
  Arena<FlowRecord*> current_runs_;  // For the graphs that nobody keeps.
  Relaxed<int> at_rendezvous_ = 0;
  std::mutex mutex_;
  std::vector<std::jthread> kept_threads_;  // Guarded by `mutex_`.
  // No thread may be inside these when they are destroyed, so they stay until
  // the executors have ended. The list is guarded by `mutex_`.
  std::list<testing::LazyTask<int>> foreign_coroutines_;
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_INTERPRETER_H_
