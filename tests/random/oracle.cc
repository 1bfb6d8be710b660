#include "tests/random/oracle.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/runtime/pool_stats.h"
#include "tests/random/program.h"

namespace drover::random_test {
namespace {

// The message of an error from NewError is this, its index and a '>'.
constexpr absl::string_view kErrorPrefix = "<error ";

// The bound that Executor::WorkerIndex documents.
int WorkerIndexBound(const Program& program, int pool) {
  const ExecutorSpec& spec = program.executor(pool);
  int bound = spec.size.max_threads;
  for (const Disturbance& disturbance : program.disturbances) {
    if (disturbance.pool == pool &&
        disturbance.action == Disturbance::kResize) {
      bound = std::max(bound, disturbance.size.max_threads);
    }
  }
  return bound + (Contains(program, Kind::kBlockingRegion)
                      ? spec.max_spare_threads
                      : 0);
}

bool MayShutDown(const Program& program, int pool) {
  return std::any_of(program.disturbances.begin(), program.disturbances.end(),
                     [pool](const Disturbance& disturbance) {
                       return disturbance.pool == pool &&
                              disturbance.ends_executor();
                     });
}

}  // namespace

void Fail(absl::string_view check, absl::string_view details) {
  std::fputs(
      absl::StrCat(std::string(kFailurePrefix), check, ": ", details, "\n")
          .c_str(),
      stderr);
  std::_Exit(EXIT_FAILURE);
}

void Fail(absl::string_view check, const Node& node,
          absl::string_view details) {
  Fail(check, absl::StrCat(NameOf(node), " ", details));
}

ThreadState& ThisThread() {
  thread_local ThreadState state;
  return state;
}

bool CancelScope::MayBeCancelled() const {
  const CancelScope* const above = parent.load();
  return marked.load() || (above != nullptr && above->MayBeCancelled());
}

// --- Oracle ---

Oracle::Oracle(const Program& program, absl::Duration hang_limit)
    : program_(program),
      executors_(program.executors.size()),
      watchdog_([this, hang_limit](const std::stop_token& stop) {
        WatchForHang(stop, hang_limit);
      }) {
  for (int i = 0; i < program.executor_count(); ++i)
    StateOf(i).index_bound = WorkerIndexBound(program, i);
}

CancelScope* Oracle::NewCancelScope(const CancelScope* parent, bool marked) {
  return &cancel_scopes_.Add([=] { return CancelScope{parent, marked}; });
}

absl::Status Oracle::NewError(const Node& node, bool may_vanish) {
  const std::lock_guard lock(mutex_);
  errors_.push_back({&node, may_vanish});
  return absl::DataLossError(
      absl::StrCat(kErrorPrefix, errors_.size() - 1, ">"));
}

Oracle::Error* Oracle::FindError(const absl::Status& status) {
  absl::string_view text = status.message();
  const size_t start = text.find(kErrorPrefix);
  if (start == absl::string_view::npos) return nullptr;
  text.remove_prefix(start + kErrorPrefix.size());
  size_t index = 0;
  return absl::SimpleAtoi(text.substr(0, text.find('>')), &index)
             ? &errors_.at(index)
             : nullptr;
}

void Oracle::OnRead(const Node& source, const absl::Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  Error* const error = FindError(status);
  if (error == nullptr) return;
  error->read = true;
  const int origin = error->node->id;
  if (origin < source.id || origin > source.last_id) {
    Fail("result", source, "gave the error of " + NameOf(*error->node));
  }
  if ((source.kind == Kind::kRecover || source.kind == Kind::kThenResult) &&
      origin >= source.inputs[0].id && origin <= source.inputs[0].last_id) {
    Fail("result", source, "was skipped by the error of its input");
  }
}

void Oracle::OnRead(const Node& source, int value) const {
  // Each node's value is its own number.
  if (value < source.id || value > source.last_id) {
    Fail("result", source, absl::StrCat("gave the value ", value));
  }
}

void Oracle::OnReport(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  Error* const error = FindError(status);
  if (error == nullptr) return;
  const Node& node = *error->node;
  if (std::exchange(error->reported, true))
    Fail("error repeated", node, "had its error reported twice");
  if (node.options && !absl::StrContains(status.ToString(), NameOf(node))) {
    Fail("error unnamed", node,
         "had its error reported as " + status.ToString());
  }
}

void Oracle::UseWorkerIndex(const Node& node, int pool, int index,
                            absl::Duration pause) {
  ExecutorState& state = StateOf(pool);
  if (index < 0 || index >= state.index_bound) {
    Fail("worker index", node,
         absl::StrCat("got ", index, ", and the bound is ", state.index_bound));
  }
  Relaxed<bool>& in_use = state.index_in_use.at(static_cast<size_t>(index));
  if (in_use.exchange(true)) {
    Fail("worker index", node,
         absl::StrCat("got ", index, ", which is in use"));
  }
  absl::SleepFor(pause);
  in_use.store(false);
}

void Oracle::CheckPost(TaskRecord& task,
                       absl::FunctionRef<absl::Status()> post) {
  const int steps_before = steps();
  task.posting_on.store(std::this_thread::get_id());
  const absl::Status status = post();
  task.posting_on.store(std::thread::id());
  (status.ok() ? task.accepted : task.refused).store(true);

  const Node& node = *task.captures.node;
  const int pool = program_.BaseOf(node.executor);
  if (status.ok() || StateOf(pool).stopped.load()) return;
  // The only other reason is that a drain is over. The pool's state does not
  // show that until its last thread has exited, so this looks at the jobs.
  bool has_work = !StateOf(pool).closed.load();
  stays_.ForEach([&](const Stay& stay) {
    has_work |= stay.pool == pool && stay.first_step < steps_before &&
                !stay.over.load();
  });
  if (has_work) Fail("post", node, "was refused with " + status.ToString());
}

void Oracle::CheckAwaitIdle(int pool, absl::FunctionRef<void()> await_idle) {
  std::vector<const Stay*> begun;
  stays_.ForEach([&](const Stay& stay) {
    if (stay.pool == pool) begun.push_back(&stay);
  });
  // Any other task may be dropped by a thread that AwaitIdle does not wait for.
  std::vector<const TaskRecord*> posted;
  tasks_.ForEach([&](const TaskRecord& task) {
    const Node& node = *task.captures.node;
    if (node.kind == Kind::kPost && node.executor == pool &&
        task.accepted.load()) {
      posted.push_back(&task);
    }
  });
  await_idle();
  for (const TaskRecord* const task : posted) {
    if (task->runs.load() == 0)
      Fail("idle", *task->captures.node, "had not run when AwaitIdle returned");
  }
  // After ShutdownNow, a job may end on any thread.
  if (StateOf(pool).stopped.load()) return;
  for (const Stay* const stay : begun) {
    if (!stay->over.load())
      Fail("idle", *stay->node, "had not ended when AwaitIdle returned");
  }
}

void Oracle::BeforeShutdownNow(int pool) {
  BeforeShutdown(pool);
  StateOf(pool).stopped.store(true);
  any_stopped_.store(true);
}

void Oracle::OnTerminated(int pool) const {
  const ExecutorState& state = executors_[static_cast<size_t>(pool)];
  if (state.jobs.load() != 0 && !state.stopped.load()) {
    Fail("drain", absl::StrCat("e", pool,
                               " terminated before one of its jobs had ended"));
  }
}

void Oracle::CheckCounts(int executor, const PoolStats& stats) const {
  const int64_t outcomes = stats.completed + stats.rejected +
                           stats.ran_in_caller + stats.evicted + stats.expired +
                           stats.shed + stats.cancelled + stats.handed_back;
  if (stats.submitted == outcomes && stats.failed <= stats.completed &&
      stats.queued == 0 && stats.timers == 0 && stats.active == 0 &&
      stats.blocked == 0 && stats.suspended == 0) {
    return;
  }
  Fail(
      "counts",
      absl::StrFormat(
          "e%d is at rest with submitted=%d outcomes=%d completed=%d failed=%d "
          "cancelled=%d queued=%d timers=%d active=%d blocked=%d suspended=%d",
          executor, stats.submitted, outcomes, stats.completed, stats.failed,
          stats.cancelled, stats.queued, stats.timers, stats.active,
          stats.blocked, stats.suspended));
}

void Oracle::CheckOutcome(const TaskRecord& task) {
  const Node& node = *task.captures.node;
  if (node.kind == Kind::kFinally && task.accepted.load() &&
      task.runs.load() == 0 && !any_stopped_.load()) {
    Fail("clean-up", node, "never ran its clean-up");
  }
  if (!node.options && node.kind != Kind::kPost && node.kind != Kind::kOnReady)
    return;
  // A loop that is stopped destroys even the tasks that were posted.
  const int base = program_.BaseOf(node.executor);
  const bool may_vanish =
      node.kind == Kind::kPost &&
      program_.executor(base).is == ExecutorSpec::kEventLoop &&
      StateOf(base).stopped.load();
  const int outcomes =
      task.runs.load() + task.drops.load() + (task.refused.load() ? 1 : 0);
  if (outcomes > 1 || (outcomes == 0 && task.accepted.load() && !may_vanish)) {
    Fail("one outcome", node,
         absl::StrFormat("has runs=%d on_drop=%d refused=%d", task.runs.load(),
                         task.drops.load(), task.refused.load()));
  }
}

void Oracle::Finish() {
  tasks_.ForEach([this](const TaskRecord& task) { CheckOutcome(task); });
  // The errors of a pool that is gone go to standard error.
  if (pool_destroyed_.load()) return;
  const std::lock_guard lock(mutex_);
  for (const Error& error : errors_) {
    if (!error.read && !error.reported && !error.may_vanish) {
      Fail("error lost", *error.node,
           "failed, and its error was neither read nor reported");
    }
  }
}

void Oracle::CheckLender(const Lifetime& borrower) const {
  for (const Lifetime* lender = borrower.lender; lender != nullptr;
       lender = lender->lender) {
    if (!lender->destroyed.load()) continue;
    Fail("borrow", absl::StrCat("the ", borrower.what, " of ",
                                NameOf(*borrower.node), " outlived the ",
                                lender->what, " of ", NameOf(*lender->node)));
  }
}

void Oracle::OnDestroyed(Lifetime& lifetime) {
  CheckLender(lifetime);
  if (lifetime.destroyed.exchange(true)) {
    Fail("destroyed twice", *lifetime.node,
         absl::StrCat("had its ", lifetime.what, " destroyed twice"));
  }
  alive_.Add(-1);
}

void Oracle::WatchForHang(const std::stop_token& stop,
                          absl::Duration limit) const {
  // Counting short waits, rather than reading the clock, leaves out most of the
  // time in which a busy machine did not run this process.
  constexpr int kWaits = 20;
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  for (int idle = 0, before = 0; idle < kWaits;) {
    if (never.wait_for(lock, stop, absl::ToChronoMicroseconds(limit / kWaits),
                       [&] { return stop.stop_requested(); })) {
      return;
    }
    const int now = steps();
    idle = std::exchange(before, now) == now ? idle + 1 : 0;
  }
  std::string details = "no step is taken, and these are not destroyed:";
  const auto list = [&](const Lifetime& lifetime) {
    if (lifetime.destroyed.load()) return;
    absl::StrAppend(&details, "\n  the ", lifetime.what, " of ",
                    NameOf(*lifetime.node));
  };
  locals_.ForEach(list);
  tasks_.ForEach([&](const TaskRecord& task) { list(task.captures); });
  Fail("hang", details);
}

// --- Capture ---

Capture::Capture(Oracle& oracle, const Node& node, const Scope& scope)
    : oracle_(oracle), record_(&oracle.tasks_.Add([&] {
        return TaskRecord{{&node, "captures", scope.lender}, scope};
      })) {
  record_->scope.context = ThisThread().context;
  oracle_.alive_.Add(1);
}

Capture::~Capture() {
  if (record_ == nullptr) return;
  const std::thread::id expected = record_->destroy_on.load();
  if (expected != std::thread::id() && expected != std::this_thread::get_id()) {
    Fail("destroyed elsewhere", node(),
         "ran on one thread, and had its captures destroyed on another");
  }
  oracle_.OnDestroyed(record_->captures);
}

Scope Capture::OnRun() const {
  if (record_ == nullptr)
    Fail("one outcome", "a callable ran after it was moved from");
  oracle_.CheckLender(record_->captures);
  if (record_->posting_on.load() == std::this_thread::get_id())
    Fail("post", node(), "ran inside the call of Post");
  const Kind kind = node().kind;
  if (kind != Kind::kPeriodic && kind != Kind::kRetry &&
      kind != Kind::kVertex && kind != Kind::kStage) {
    if (record_->runs.Add(1) != 0) Fail("one outcome", node(), "ran twice");
    // RunOn shares the callable between its timer and its task.
    if (node().form == Form::kPlain && kind != Kind::kRunOn) {
      record_->destroy_on.store(std::this_thread::get_id());
    }
  }
  Scope scope = record_->scope;
  scope.lender = &record_->captures;
  if (ThisThread().runs_handed_back_tasks) {
    // Such a task has no executor, and so no error handler.
    scope.executor = kNoExecutor;
    scope.error_may_vanish = true;
    // It is cancelled as soon as a worker waits for it.
    scope.cancel =
        oracle_.NewCancelScope(scope.cancel, /*marked=*/scope.worker_may_wait);
  }
  return scope;
}

// --- Occupancy ---

Occupancy::Occupancy(Oracle& oracle, const Node& node, int executor)
    : oracle_(oracle) {
  const std::thread::id self = std::this_thread::get_id();
  while (executor != kNoExecutor) {
    const ExecutorSpec& spec = oracle.program().executor(executor);
    if (spec.serial()) {
      // The same thread enters again when it calls a coroutine or runs a group.
      const std::thread::id other =
          oracle.StateOf(executor).occupant.exchange(self);
      if (other == std::thread::id()) {
        occupied_.push_back(executor);
      } else if (other != self) {
        Fail("exclusion", node,
             absl::StrCat("overlaps another task of e", executor));
      }
    }
    executor = spec.is == ExecutorSpec::kStrand ? spec.under : kNoExecutor;
  }
}

Occupancy::~Occupancy() {
  for (const int executor : occupied_)
    oracle_.StateOf(executor).occupant.store(std::thread::id());
}

// --- Frame ---

Frame::Frame(Oracle& oracle, const Node& node, const Scope& scope)
    : oracle_(oracle),
      node_(node),
      scope_(scope),
      first_context_(scope.context),
      locals_(oracle.locals_.Add(
          [&] { return Lifetime{&node, "locals", scope.lender}; })),
      cancel_(*oracle.NewCancelScope(scope.cancel)) {
  oracle_.alive_.Add(1);
  BeginStay();
}

Frame::~Frame() {
  if (!ended_ && !cancel_.MayBeCancelled() && !oracle_.any_stopped_.load()) {
    Fail("job abandoned", node_,
         "began and was not cancelled, but did not end");
  }
  if (!moving_) {
    // A pool has no threads to offer after ShutdownNow.
    if (scope_.executor != kNoExecutor &&
        !oracle_.StateOf(oracle_.program().BaseOf(scope_.executor))
             .stopped.load()) {
      CheckThread("destroyed elsewhere");
      const Occupancy occupancy(oracle_, node_, scope_.executor);
    }
    EndStay();
  }
  oracle_.OnDestroyed(locals_);
}

Scope Frame::ScopeOfSteps() const {
  return {.lender = &locals_,
          .cancel = &cancel_,
          .executor = scope_.executor,
          .context = scope_.context,
          .worker_may_wait = scope_.worker_may_wait};
}

bool Frame::has_home() const {
  return scope_.executor != kNoExecutor &&
         !oracle_.program().MayRunInCaller(scope_.executor);
}

Occupancy Frame::BeginStep() {
  oracle_.steps_.Add(1);
  oracle_.CheckLender(locals_);
  CheckThread("wrong thread");
  if (const int pool = ThisThread().worker_of;
      pool != kNoExecutor && oracle_.StateOf(pool).still.load() &&
      !oracle_.StateOf(pool).closed.load()) {
    Fail("pause", node_, absl::StrCat("runs on e", pool, ", which is paused"));
  }
  if (oracle_.program().context_hooks &&
      ThisThread().context != scope_.context) {
    Fail("context", node_,
         absl::StrCat("runs in context ", ThisThread().context, " instead of ",
                      scope_.context));
  }
  return {oracle_, node_, scope_.executor};
}

void Frame::BeforeSuspending(const Node& step) {
  // A refused timer or move ends the coroutine as a cancellation does, and so
  // does an awaitable that destroys its handle.
  if (step.kind == Kind::kSleep ||
      (step.kind == Kind::kAwaitEvent && step.variant == Variant::kAbandoned)) {
    cancel_.marked.store(true);
  }
  if (step.kind == Kind::kResumeOn) {
    const Program& program = oracle_.program();
    cancel_.marked.store(!has_home() ||
                         MayShutDown(program, program.BaseOf(step.executor)));
    EndStay();
    moving_ = true;
  }
}

void Frame::AfterResuming(const Node& step) {
  cancel_.marked.store(false);
  // A coroutine with no executor may lose its context, but on a worker it must
  // never get that of another task.
  const ThreadState& thread = ThisThread();
  if (!has_home() && (thread.worker_of == kNoExecutor || thread.context == 0 ||
                      thread.context == first_context_)) {
    scope_.context = thread.context;
  }
  if (step.kind == Kind::kResumeOn) {
    scope_.executor =
        thread.runs_handed_back_tasks ? kNoExecutor : step.executor;
    moving_ = false;
    BeginStay();
  }
}

void Frame::CheckThread(absl::string_view check) const {
  if (has_home() &&
      ThisThread().worker_of != oracle_.program().BaseOf(scope_.executor)) {
    Fail(check, node_,
         absl::StrCat("is not on a thread of e", scope_.executor));
  }
}

void Frame::BeginStay() {
  if (!has_home()) return;
  const int pool = oracle_.program().BaseOf(scope_.executor);
  oracle_.StateOf(pool).jobs.Add(1);
  stay_ =
      &oracle_.stays_.Add([&] { return Stay{&node_, pool, oracle_.steps()}; });
}

void Frame::EndStay() {
  if (stay_ == nullptr) return;
  oracle_.StateOf(stay_->pool).jobs.Add(-1);
  std::exchange(stay_, nullptr)->over.store(true);
}

}  // namespace drover::random_test
