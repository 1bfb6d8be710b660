// Checks one run of a program against what Drover promises. A check that fails
// prints its name and ends the process.
//
// The checks on a task's path use relaxed atomics and no lock. Otherwise they
// would order the threads, and hide the library's races from ThreadSanitizer.

#ifndef DROVER_TESTS_RANDOM_ORACLE_H_
#define DROVER_TESTS_RANDOM_ORACLE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/pool_stats.h"
#include "tests/random/arena.h"
#include "tests/random/program.h"

namespace drover::random_test {

// A failure is one line: this, the name of the check, a colon and the details.
inline constexpr std::string_view kFailurePrefix = "FAILED ";

[[noreturn]] void Fail(absl::string_view check, absl::string_view details);
[[noreturn]] void Fail(absl::string_view check, const Node& node,
                       absl::string_view details);

// What the test knows about a thread.
struct ThreadState {
  int worker_of = kNoExecutor;
  int context = 0;  // What the context hooks carry.
  bool runs_handed_back_tasks = false;
};
ThreadState& ThisThread();

// A part of the running program, and whether it may have been cancelled.
struct CancelScope {
  bool MayBeCancelled() const;

  Relaxed<const CancelScope*> parent = nullptr;
  Relaxed<bool> marked = false;
};

// The record of one object: a callable's captures, or a body's locals.
struct Lifetime {
  const Node* node;
  const char* what;
  const Lifetime* lender;  // What it borrows from, which must outlive it.
  Relaxed<bool> destroyed = false;
};

// What a node inherits from the code that starts it.
struct Scope {
  const Lifetime* lender = nullptr;
  const CancelScope* cancel = nullptr;
  int executor = kNoExecutor;  // The one that the code belongs to, if known.
  int context = 0;
  bool error_may_vanish = false;  // Whether WhenAny or a loop gets the result.
  bool worker_may_wait = false;   // Whether a worker may block for the node.
};

// The record of a callable that was given to Drover.
struct TaskRecord {
  Lifetime captures;
  Scope scope;
  Relaxed<int> runs = 0;
  Relaxed<int> drops = 0;          // Calls of on_drop.
  Relaxed<bool> accepted = false;  // Whether it must now run or be dropped.
  Relaxed<bool> refused = false;   // Whether submitting it returned an error.
  Relaxed<std::thread::id> posting_on = std::thread::id();  // During Post.
  Relaxed<std::thread::id> destroy_on = std::thread::id();  // Empty for any.
};

// The time that a body spends as a job of one pool.
struct Stay {
  const Node* node;
  int pool;
  int first_step;  // How many steps the program had taken when it began.
  Relaxed<bool> over = false;
};

class Oracle {
 public:
  // Fails the run if it takes no step for `hang_limit`.
  Oracle(const Program& program, absl::Duration hang_limit);

  const Program& program() const { return program_; }
  int steps() const { return steps_.load(); }
  bool any_stopped() const { return any_stopped_.load(); }
  bool AllDestroyed() const { return alive_.load() == 0; }

  CancelScope* NewCancelScope(const CancelScope* parent, bool marked = false);
  int NewContext() { return contexts_.Add(1) + 1; }

  // --- Results ---

  // Returns an error that can be told from all others. Unless it `may_vanish`,
  // it must be read or reported by the end of the run.
  absl::Status NewError(const Node& node, bool may_vanish);

  // Notes that the program has looked at a result of `source`'s future.
  void OnRead(const Node& source, const absl::Status& status);
  void OnRead(const Node& source, int value) const;

  // Notes a call of on_error.
  void OnReport(const absl::Status& status);

  // --- Executors ---

  // Checks `index`, and that no other thread uses it during `pause`.
  void UseWorkerIndex(const Node& node, int pool, int index,
                      absl::Duration pause);

  // Calls `post`, which posts `task`, and checks any refusal that it returns.
  void CheckPost(TaskRecord& task, absl::FunctionRef<absl::Status()> post);

  // Calls `await_idle`, and checks that it outlasts what `pool` had before.
  void CheckAwaitIdle(int pool, absl::FunctionRef<void()> await_idle);

  // Says whether `pool` is paused with no task running. Its workers must then
  // take no step, unless it is shut down.
  void SetStill(int pool, bool still) { StateOf(pool).still.store(still); }

  void BeforeShutdown(int pool) { StateOf(pool).closed.store(true); }

  // Call this before stopping an event loop too.
  void BeforeShutdownNow(int pool);
  void BeforeEarlyDestruction() { pool_destroyed_.store(true); }
  void OnTerminated(int pool) const;

  // Checks the statistics of an executor that is at rest.
  void CheckCounts(int executor, const PoolStats& stats) const;

  // Makes the last checks, once all the threads have ended.
  void Finish();

 private:
  friend class Capture;
  friend class Frame;
  friend class Occupancy;

  struct Error {
    const Node* node;
    bool may_vanish;
    bool read = false;
    bool reported = false;
  };

  struct ExecutorState {
    Relaxed<std::thread::id> occupant = std::thread::id();  // If it is serial.
    // Bodies that have begun here and not left or ended.
    Relaxed<int> jobs = 0;
    Relaxed<bool> stopped = false;  // Whether ShutdownNow has been called.
    Relaxed<bool> closed = false;   // Whether any shutdown has been asked for.
    Relaxed<bool> still = false;
    int index_bound = 0;
    std::array<Relaxed<bool>, 32> index_in_use = {};
  };

  ExecutorState& StateOf(int executor) {
    return executors_[static_cast<size_t>(executor)];
  }

  // Returns null unless NewError made `status`. Requires `mutex_`.
  Error* FindError(const absl::Status& status);

  void CheckOutcome(const TaskRecord& task);
  void CheckLender(const Lifetime& borrower) const;
  void OnDestroyed(Lifetime& lifetime);
  void WatchForHang(const std::stop_token& stop, absl::Duration limit) const;

  const Program& program_;
  std::vector<ExecutorState> executors_;
  Arena<TaskRecord> tasks_;
  Arena<Lifetime> locals_;
  Arena<Stay> stays_;
  Arena<CancelScope> cancel_scopes_;
  Relaxed<int> steps_ = 0;
  Relaxed<int> alive_ = 0;
  Relaxed<int> contexts_ = 0;
  Relaxed<bool> any_stopped_ = false;
  Relaxed<bool> pool_destroyed_ = false;

  std::mutex mutex_;
  std::deque<Error> errors_;  // Guarded by `mutex_`.

  std::jthread watchdog_;  // Last, because its thread reads the other members.
};

// What each callable captures. It must be destroyed exactly once, and before
// its lender.
class Capture {
 public:
  Capture(Oracle& oracle, const Node& node, const Scope& scope);
  Capture(Capture&& other) noexcept
      : oracle_(other.oracle_),
        record_(std::exchange(other.record_, nullptr)) {}
  ~Capture();

  const Node& node() const { return *record_->captures.node; }
  TaskRecord& record() const { return *record_; }

  // Notes that the callable has been called, and returns its body's scope.
  Scope OnRun() const;

 private:
  Oracle& oracle_;
  TaskRecord* record_;
};

// While it lives, no other thread may run a task of the strands or the
// single-thread executor that `node` is on.
class Occupancy {
 public:
  Occupancy(Oracle& oracle, const Node& node, int executor);
  Occupancy(const Occupancy&) = delete;
  Occupancy& operator=(const Occupancy&) = delete;
  ~Occupancy();

 private:
  Oracle& oracle_;
  std::vector<int> occupied_;
};

// A local of each body. It checks where and in what context the body runs, and
// that the body reaches its end unless it may have been cancelled.
class Frame {
 public:
  Frame(Oracle& oracle, const Node& node, const Scope& scope);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  // The scope for the body's steps, whose lender is this frame.
  Scope ScopeOfSteps() const;

  // Whether the body is sure to be on a worker of its executor.
  bool has_home() const;

  // Checks the body's surroundings. Keep the result while the step runs.
  [[nodiscard]] Occupancy BeginStep();

  // Call these around the co_await of `step`.
  void BeforeSuspending(const Node& step);
  void AfterResuming(const Node& step);

  void OnEnd() { ended_ = true; }

 private:
  void CheckThread(absl::string_view check) const;
  void BeginStay();
  void EndStay();

  Oracle& oracle_;
  const Node& node_;
  Scope scope_;
  const int first_context_;
  Lifetime& locals_;
  CancelScope& cancel_;
  Stay* stay_ = nullptr;  // Null while the body has no home.
  bool moving_ = false;
  bool ended_ = false;
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_ORACLE_H_
