// A program that uses Drover, as plain data: some executors, a tree of nodes
// for each outside thread, and some disturbances.
//
// To add a feature, give it a Kind with a row in program.cc, and a case in
// futures.cc or statements.cc. The generator, the printer and the shrinker go
// by the row. If the feature blocks or cancels, rules.cc must also say when
// that is legal.

#ifndef DROVER_TESTS_RANDOM_PROGRAM_H_
#define DROVER_TESTS_RANDOM_PROGRAM_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "drover/runtime/task_options.h"
#include "tests/stress/subjects.h"

namespace drover::random_test {

using stress::PoolType;

inline constexpr int kNoExecutor = -1;

// How many channels, and how many locks, the threads of a program share.
inline constexpr int kObjects = 4;

// How many kinds of node a graph has. Kind `k` has the limit `k`, and kind 0
// stands for none.
inline constexpr int kGraphKinds = 3;

// Every pipeline has a source and three stages, so that RunPipeline is
// instantiated once. The first stage returns no future, and the others do.
inline constexpr int kStages = 4;

enum class Kind {
  // These give a future.
  kReady,
  kPromise,  // A thread of its own sets it after `micros`.
  kSubmit,
  kSchedule,
  kRunOn,
  kPeriodic,  // Runs its body `count` times.
  kCall,      // Calls a coroutine.
  kThen,
  kThenResult,  // A Then whose callable takes the whole StatusOr.
  kRecover,
  kWhenAll,
  kWhenAny,
  kInCompletionOrder,
  kWithTimeout,
  kRetry,    // Makes up to `count` attempts.
  kOnReady,  // A callback reads the input, and sets a promise.
  kPassOn,   // A coroutine returns the input's result untouched.
  kShare,    // A Then and `count` coroutines read the input.
  kFinally,  // Its body is the clean-up.
  // For these three, `count` says which channel or lock. With kOrphaned they
  // have one of their own, which serves the wait first if `count` is odd.
  kSend,
  kReceive,
  kHold,      // A coroutine holds a permit while it runs the body.
  kGraph,     // Runs a TaskGraph whose nodes are its inputs.
  kPipeline,  // Has `count` items. Its first input is the source.

  // These are statements.
  kExecute,
  kTryExecute,
  kPost,
  kGroup,  // Has `count` tasks in flight, or any number if that is 0.
  kLoop,   // Has `count` items.
  kJoin,
  kBlockingRegion,
  kPause,
  kRendezvous,  // Waits briefly until `count` threads have reached one.
  kWorkerIndex,
  kResumeOn,
  kSleep,
  kAwaitEvent,  // Awaits a foreign event, which a thread sets after `micros`.
  kAwaitTask,  // Awaits a foreign coroutine, which starts and awaits the input.
  kTrySend,    // For these three, `count` says which channel.
  kTryReceive,
  kClose,
  kResize,  // Gives the first semaphore `count` permits.

  // These are parts of a program, a group, a join, a graph and a pipeline.
  kThread,
  kSpawn,
  kBranch,
  kVertex,  // A node of a TaskGraph. Its cost is `micros`, unless that is 0.
  kStage,
};
inline constexpr int kKinds = static_cast<int>(Kind::kStage) + 1;

// Another form of a kind. Its row says which ones a kind has.
enum class Variant {
  kDefault,
  kEndless,      // The delay or the series lasts until it is cancelled.
  kAbandoned,    // The promise, or the awaiter of the event, is destroyed.
  kRescheduled,  // The timer's delay, or the group's deadline, is replaced.
  kFixedDelay,
  kViaThen,  // Then, rather than a coroutine, converts the result of WhenAll.
  kNested,   // The WhenAll is the input of another.
  kCollect,  // Collect takes the place of WhenAll.
  kCollectErrors,
  kCancelled,  // The group, the loop, the wait or a reader is told to stop.
  kUnwound,    // An exception leaves the group's scope.
  kUnwaited,   // Only the group's destructor waits, or the future is dropped.
  kWhenDone,   // The future of WhenDone takes the place of Wait.
  kTransform,
  kReduce,
  kSort,
  kMarkedRunning,  // Cancelling the promise does not make it ready.
  kViaCoroutine,   // A foreign coroutine takes the place of the callback.
  kTimed,          // The send or the wait for a permit is under WithTimeout.
  kTried,          // TryAcquire takes the place of Acquire.
  kRaced,          // Two waits for a permit are the inputs of WhenAny.
  kOrphaned,  // A thread destroys the channel or the semaphore after `micros`.
  kAwaited,  // A coroutine awaits the run or the vertex, and checks its result.
  kRerun,    // The same for three runs. The last vertex is added in the first.
  kDeadline,  // The group gets a deadline from CancelAfter.
  // With these, an AsyncScope takes the place of the group.
  kScopeDrained,
  kScopeTimed,  // The drain is under WithTimeout.
  kScopeCancelled,
  kScopeLeft,  // Only the destructor cancels and waits.
};

// What sort of callable a body is.
enum class Form { kPlain, kReturnsFuture, kCoroutine };

// How a body ends.
enum class Ending { kValue, kError, kThrow };

// What a body does with the future that one of its steps gives.
enum class Use { kDrop, kDetach, kGet, kAwait, kAwaitBare, kReturn };

// Whether the body cancels that future first. With kRaced, two other threads
// cancel it while the body is in Get.
enum class Cancel { kNo, kOnce, kTwice, kRaced };

// A task that has these also has a name and an on_drop.
struct Options {
  Priority priority = Priority::kNormal;
  int timeout_micros = 0;   // Zero means none.
  int max_wait_micros = 0;  // Zero means no limit.
};

enum class Order { kParallel, kInOrder, kSerial };

// The settings of a graph, a pipeline or a part of one. A set of items or
// vertices has a bit for each.
struct Flow {
  // For a graph or a pipeline. Zero means the default.
  int parallelism = 0;
  int max_in_flight = 0;
  bool keep_going = false;
  bool longest_path_first = false;
  bool timed = false;  // Whether it has record_times or on_report.

  // For a vertex.
  int after = 0;  // The earlier vertices that it waits for.
  int kind = 0;

  // For a stage.
  Order order = Order::kParallel;
  int skips = 0;  // The items for which it does not run its body.
  int drops = 0;
};

inline bool Has(int set, int member) { return (set >> member & 1) != 0; }

struct Node {
  bool is_flow() const {
    return kind == Kind::kGraph || kind == Kind::kPipeline;
  }
  bool is_scope() const { return variant >= Variant::kScopeDrained; }

  bool has_deadline() const {
    return kind == Kind::kGroup &&
           (variant == Variant::kDeadline || variant == Variant::kRescheduled);
  }

  // Whether the variant needs `timers`, although the kind does not.
  bool has_time_limit() const {
    return has_deadline() || variant == Variant::kTimed ||
           variant == Variant::kScopeTimed;
  }

  Kind kind = Kind::kReady;
  Variant variant = Variant::kDefault;

  // The nodes of this subtree are numbered from `id` to `last_id`.
  int id = 0;
  int last_id = 0;

  int executor = 0;
  int timers = 0;  // An executor that has timers.
  int micros = 0;
  int count = 0;
  std::optional<Options> options = {};
  Flow flow = {};
  std::vector<Node> inputs = {};

  // The body.
  Form form = Form::kPlain;
  std::vector<Node> steps = {};
  Ending ending = Ending::kValue;

  // These apply to a step that gives a future. A group may be deferred too.
  Use use = Use::kDrop;
  Cancel cancel = Cancel::kNo;
  int cancel_micros = 0;  // The pause before cancelling.
  bool deferred = false;  // Whether the use comes after the body's last step.
  bool borrows = false;   // Whether its tasks borrow from the body.
};

// What the nodes of one kind are made of.
struct Traits {
  enum Role { kFuture, kStatement, kPart };
  enum Field {
    kExecutor = 1 << 0,
    kTimers = 1 << 1,
    kMicros = 1 << 2,
    kCount = 1 << 3,
    kOptions = 1 << 4,
    kSteps = 1 << 5,
    kForm = 1 << 6,
    kEnding = 1 << 7,
    kSuspends = 1 << 8,  // It is a co_await, which only a coroutine can have.
    kObject = 1 << 9,    // Its count says which channel or lock it uses.
    kCalled = 1 << 10,   // Its body is always a coroutine.
    kTask = kSteps | kForm | kEnding,
  };

  bool has(Field field) const { return (fields & field) != 0; }

  const char* name;
  Role role;
  int weight;  // How often the generator picks it.
  int fields = 0;
  std::vector<Variant> variants = {};
  int min_inputs = 0;
  int max_inputs = 0;
  std::optional<Kind> input_kind = {};  // By default, any that gives a future.
};

const Traits& TraitsOf(Kind kind);

struct Size {
  int core_threads = 1;
  int max_threads = 1;
  int capacity = 100;
};

struct ExecutorSpec {
  enum Class { kPool, kStrand, kManual, kEventLoop };

  bool serial() const {
    if (is == kEventLoop) return size.max_threads == 1;
    return is != kPool || type.serial();
  }
  bool has_timers() const {
    return is == kManual || (is == kPool && type.scheduled());
  }

  Class is = kPool;
  // A strand has only the capacity. For an event loop, a capacity of zero means
  // that there is no bound.
  Size size = {};
  int under = 0;  // For a strand, the earlier executor that it runs on.

  // These apply to a pool.
  PoolType type = {};
  int max_spare_threads = 0;
  int max_timers = 0;         // Zero means the default.
  int keep_alive_micros = 0;  // Zero means the default.
};

// Something that another thread does to a pool or an event loop while the
// program runs.
struct Disturbance {
  enum Action {
    kDump,  // Calls DumpJobs for all the executors, until the threads end.
    // These leave a pool running.
    kResize,
    kAwaitIdle,
    kPause,         // Pause, AwaitIdle and Resume.
    kPauseAndTake,  // The same, and it drops the result of TakeQueued.
    kTakeAndDrop,
    kTakeAndRun,
    // These end a pool.
    kShutdown,
    kDrain,          // Shutdown, and then AwaitTermination.
    kPauseAndDrain,  // Only the shutdown ends the pause.
    kDestroy,
    kDestroyFromTask,
    // These call ShutdownNow, and differ in what they do with its tasks.
    kStopAndDrop,
    kStopAndRun,
    kStopAndKeep,  // Keeps them until the pool has terminated.
    // These are for an event loop.
    kStopLoop,
    kCrowdLoop,  // Fills it with work that Drover does not know of.
  };

  bool is_for_loop() const { return action >= kStopLoop; }
  bool ends_executor() const {
    return action >= kShutdown && action != kCrowdLoop;
  }
  bool pauses() const {
    return action == kPause || action == kPauseAndTake ||
           action == kPauseAndDrain;
  }

  Action action = kResize;
  int pool = 0;
  int after_steps = 0;  // It happens at the latest when the threads have ended.
  Size size = {};       // For kResize.
};

struct Program {
  const ExecutorSpec& executor(int index) const {
    return executors[static_cast<size_t>(index)];
  }
  int executor_count() const { return static_cast<int>(executors.size()); }

  // The pool, event loop or ManualExecutor whose threads run the tasks of
  // executor `index`.
  int BaseOf(int index) const;

  // Whether a task of executor `index` may run on the thread that submits it.
  bool MayRunInCaller(int index) const;

  std::vector<ExecutorSpec> executors;
  std::vector<Node> threads;
  std::vector<Disturbance> disturbances;
  bool context_hooks = false;
  bool adaptive_semaphore = false;  // Whether the second one tunes itself.
};

// Calls `visit` for each node, before its inputs and then its steps.
void ForEachNode(Program& program, absl::FunctionRef<void(Node&)> visit);
bool Contains(const Program& program, Kind kind);

// Returns the kind and the number of `node`, such as "Submit#3".
std::string NameOf(const Node& node);
std::string ToString(const Program& program);

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_PROGRAM_H_
