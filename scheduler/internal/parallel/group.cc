#include "drover/scheduler/internal/parallel/group.h"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/base/console.h"
#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/dependency_waiter.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_ref.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/promise.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/pool/worker.h"

namespace drover::internal {
namespace {

int64_t CurrentStep() {
  return this_worker != nullptr ? this_worker->steps.value() : 0;
}

GroupTask* GroupTaskOf(const RunScope* scope) {
  return scope != nullptr ? FutureCast<GroupTask>(scope->future()) : nullptr;
}

DROVER_NOINLINE void DieOfLimit(int64_t max_in_flight) {
  Die(absl::StrCat("a TaskGroup's max_in_flight (", max_in_flight,
                   ") must be at least 1"));
}

}  // namespace

// Stands for the group among the futures that a coroutine holds. Cancelling
// this future cancels the group's tasks. It is ready once those have ended, or
// the group is closed.
class Group::HeldByCoroutine final : public FutureCore {
 public:
  explicit HeldByCoroutine(Group& group) {
    word().InitClaimed();
    group_.Set(Ref<FutureCore>::Share(&group));
  }

  bool ListDependencies(Dependencies& dependencies,
                        uint64_t& /*cursor*/) override {
    group_.AddTo(dependencies);
    return false;
  }

  Description Describe() override { return {}; }

  // The last task counts itself and then checks the cancelled flag here. A
  // canceller sets that flag and then, in RequestStop, counts the tasks. So at
  // least one of them calls End.
  void OnLastTaskFinished() {
    if (word().Load().cancelled()) End();
  }

  void End() {
    if (const Ref<FutureCore> group = group_.Take()) Publish();
  }

 private:
  void RequestStop() override {
    const Ref<FutureCore> open = group_.Peek();
    if (!open) return;
    auto& group = static_cast<Group&>(*open);
    group.CancelTasks();
    if (group.CountUnfinished() == 0) End();
  }

  InputSlot group_;
};

// The future that WhenDone gives. It is claimed from the start, so cancelling
// it cancels the group's tasks and still waits for them.
class Group::Done final : public FutureCore {
 public:
  explicit Done(Group& group) {
    word().InitClaimed();
    group_.Set(Ref<FutureCore>::Share(&group));
  }

  bool ListDependencies(Dependencies& dependencies,
                        uint64_t& /*cursor*/) override {
    group_.AddTo(dependencies);
    return false;
  }

  Description Describe() override { return {}; }

 private:
  void RequestStop() override {
    if (const Ref<FutureCore> group = group_.Peek()) {
      static_cast<Group&>(*group).CancelTasks();
    }
  }

  void Unlink() override { group_.Take(); }

  InputSlot group_;
};

DROVER_FLATTEN Group::Group(const Executor& executor,
                            const TaskGroupOptions& options, Role role)
    : executor_(*ExecutorAccess::Core(executor)),
      max_in_flight_(options.max_in_flight),
      collect_errors_(options.collect_errors),
      role_(role),
      stop_(options.stop),
      maker_step_(CurrentStep()),
      maker_exceptions_(std::uncaught_exceptions()),
      nested_in_(GroupTaskOf(maker_scope_)),
      unfinished_(AsOwnPool(*executor_) != nullptr ? this_fork_lock : nullptr) {
  if (max_in_flight_ < 1) {
    DieOfLimit(max_in_flight_);
  }
  word().InitClaimed();
  // A scope often belongs to an object that outlives the coroutine that made
  // it.
  if (role_ == Role::kTaskGroup &&
      RunScope::InnermostIs(RunScope::Kind::kCoroutine)) {
    held_by_maker_ = Ref<HeldByCoroutine>::Adopt(new HeldByCoroutine(*this));
    NoteStarted(*held_by_maker_);
  }
  if (nested_in_ != nullptr) nested_in_->AddNested(*this);
}

// --- Spawning ---

DROVER_FLATTEN void Group::AddPlain(GroupTask& task) {
  if (!TryAddLocally(task)) Add(task, nullptr).IgnoreError();
}

// Handles the usual case on a stealing pool: a worker spawns a task into a
// group with no limit. Otherwise it does nothing.
inline bool Group::TryAddLocally(GroupTask& task) {
  PoolCore* const pool = AsOwnPool(*executor_);
  if (pool == nullptr || max_in_flight_ != kUnbounded ||
      !pool->intake().MaySubmitLocally(*this_worker)) {
    return false;
  }
  GroupBranch* const branch =
      &this_thread != maker_thread_ ? BranchOfCaller() : nullptr;
  FutureWord& parent = branch != nullptr ? branch->word() : word();
  const bool is_fork =
      (branch != nullptr ? has_waiting_worker_.load(std::memory_order_relaxed)
                         : unfinished_.count().on_owner() && IsForking()) &&
      !TaskIntake::IsInResumedCoroutine(*this_worker);
  Ref<FutureCore> watched;
  bool pushed = false;
  {
    GroupTaskList::Lock unfinished(branch != nullptr ? branch->unfinished_
                                                     : unfinished_);
    // A branch may have been cancelled by a call that an earlier Wait has
    // overtaken, and a second Cancel would not look into it.
    const FutureWord::Snapshot state = parent.Load();
    if (refusing_ || cancelled() || state.cancelled()) return false;
    ++unfinished.value;
    task.group_ = this;
    task.branch_ = branch;
    task.word().InitQueued(pool);
    unfinished.Add(task);
    // The list of a fork has the lock of this worker's forks.
    pushed = is_fork && this_worker->local->TryPushFork(
                            {.future = &task, .group = this, .guarded = true},
                            unfinished.guard());
    if (state.watched()) {
      watched = Ref<FutureCore>::Share(
          branch != nullptr ? static_cast<FutureCore*>(branch) : this);
    }
  }
  // As in Launch, the group may be gone from here on.
  pool->intake().SubmitLocally(*this_worker, task, pushed);
  if (watched) watched->word().NotifyChanged();
  return true;
}

// Returns null unless the caller is one of the group's tasks.
inline GroupBranch* Group::BranchOfCaller() {
  // A stolen branch of a Join has the scope of its caller, on another thread.
  if (this_worker->helping.value() > 0) return nullptr;
  GroupTask* const caller = GroupTaskOf(this_thread.running);
  if (caller == nullptr || caller->group_ != this) return nullptr;
  if (caller->branch_ != nullptr && caller->branch_->belongs_to_this_thread()) {
    return caller->branch_;
  }
  if (caller->own_branch_ == nullptr) caller->own_branch_ = NewBranch();
  return caller->own_branch_;
}

// Returns null if there is no memory for one.
DROVER_NOINLINE GroupBranch* Group::NewBranch() {
  GroupBranch* branch = nullptr;
  if (!TryAllocate([&] { branch = new GroupBranch(*this); })) return nullptr;
  {
    GroupTaskList::Lock unfinished(unfinished_);
    ++unfinished.value;
    unfinished.Add(*branch);
  }
  word().NotifyChanged();
  return branch;
}

DROVER_NOINLINE absl::Status Group::Add(GroupTask& task, TaskOptions* options) {
  if (options != nullptr || executor_->needs_metadata())
    AddMetadata(task, options);
  // This task is never counted, so that a stream of them cannot hold up a
  // drain.
  if (role_ == Role::kAsyncScope && refusing_) return Refuse(task);
  task.group_ = this;
  if (max_in_flight_ != kUnbounded) return AddLimited(task);
  if (IsForking()) task.forked_by_ = this;
  return Launch(task, /*added=*/1, SubmitMode::kExecute);
}

DROVER_NOINLINE void Group::AddMetadata(GroupTask& task, TaskOptions* options) {
  // This destroys the task if a context hook throws.
  Task owner = TaskAccess::ForFuture(&task);
  task.set_metadata(options != nullptr
                        ? executor_->NewMetadata(std::move(*options))
                        : executor_->NewMetadata());
  task.metadata()->accepted = options != nullptr;
  TaskAccess::TakeFuture(owner);
}

DROVER_NOINLINE absl::Status Group::AddLimited(GroupTask& task) {
  if (MayWaitForRoom()) {
    RunTasksUntil(
        [this] { return CountUnfinished() < max_in_flight_ || cancelled(); });
  }
  {
    GroupTaskList::Lock unfinished(unfinished_);
    ++unfinished.value;
  }
  if (refusing_) return Refuse(task);
  if (HoldBack(task)) return absl::OkStatus();
  return Launch(task, /*added=*/0, SubmitMode::kExecute);
}

// Tasks are forks if a thread that will wait for them spawns them: the maker,
// or a waiter that is running another of the group's tasks. Any other task may
// belong to a server that never waits, and must keep its order. But if a worker
// has ever waited for the group, TryAddLocally also treats as forks the tasks
// that the group's tasks spawn on other workers.
bool Group::IsForking() const {
  if (role_ != Role::kTaskGroup) return false;
  if (CalledByMaker()) return true;
  return &this_thread == maker_thread_ && this_thread.running != nullptr &&
         this_thread.running->outer() == maker_scope_ && this_thread.waits > 0;
}

DROVER_NOINLINE absl::Status Group::Refuse(GroupTask& task) {
  absl::Status error =
      role_ == Role::kTaskGroup
          ? CancelledBeforeStart()
          : absl::FailedPreconditionError("the scope is draining");
  if (role_ == Role::kTaskGroup) FailForDeadline();
  task.Drop({error});
  return error;
}

// Keeps `task` in `held_` and returns true if it must wait for max_in_flight.
// Otherwise counts it as in flight and returns false.
bool Group::HoldBack(GroupTask& task) {
  const MutexLock lock(mutex_);
  if (!cancelled() && (in_flight_ >= max_in_flight_ || !held_.empty())) {
    held_.PushBack(task);
    return true;
  }
  ++in_flight_;
  task.launched_ = true;
  return false;
}

// Lists and submits `task`. `added` is 1 unless it has been counted already.
//
// Once the task is listed it may be cancelled, or run, and the group may then
// be destroyed during this call. So what comes after that needs a reference to
// the group, unless it only submits the task.
absl::Status Group::Launch(GroupTask& task, int64_t added, SubmitMode mode) {
  ExecutorCore& executor = *executor_;
  const auto keep_executor = Ref<ExecutorCore>::Share(
      this_thread.executor == &executor ? nullptr : &executor);
  Ref<Group> keep_alive;
  bool refused = false;
  {
    GroupTaskList::Lock unfinished(unfinished_);
    unfinished.value += added;
    // A refused task is not listed, so that nobody else can end it first.
    refused = added > 0 && refusing_;
    if (!refused) unfinished.Add(task);
    if (refused || cancelled() || word().Load().watched()) {
      keep_alive = Ref<Group>::Share(this);
    }
  }
  if (refused) return Refuse(task);
  // Destroying `wrapped` cancels the task.
  Task wrapped = TaskAccess::ForFuture(&task);
  if (keep_alive) {
    if (cancelled()) return CancelledBeforeStart();
    word().NotifyChanged();
  }
  // If the executor refuses the task, Finish gets the error too.
  return executor.Submit(wrapped, mode);
}

void Group::LaunchHeldTasks() {
  std::unique_lock lock(mutex_);
  --in_flight_;
  while (!held_.empty() && in_flight_ < max_in_flight_) {
    GroupTask& task = *held_.front();
    held_.Remove(task);
    ++in_flight_;
    task.launched_ = true;
    lock.unlock();
    // The group has taken the task, so a drain must not refuse it.
    Launch(task, /*added=*/0, SubmitMode::kOwnContinuation).IgnoreError();
    lock.lock();
  }
}

// --- Ending ---

void Group::Finish(GroupTask& task) {
  // Record the error before counting the task as finished. Otherwise Wait could
  // return first, and the error would cancel tasks spawned after that.
  if (!task.status().ok()) RecordError(task.TakeOutcome());
  if (task.launched_) LaunchHeldTasks();
  if (task.own_branch_ != nullptr) task.own_branch_->CountFinished(nullptr);
  task.branch_ != nullptr ? task.branch_->CountFinished(&task)
                          : CountFinished(&task);
}

// `task` is null for a deadline.
void Group::CountFinished(GroupTask* task) {
  Ref<Group> keep_alive;
  bool last = false;
  {
    GroupTaskList::Lock unfinished(unfinished_);
    last = unfinished.Finish(task);
    if (!(last || max_in_flight_ != kUnbounded) || !IsObserved()) return;
    keep_alive = Ref<Group>::Share(this);
  }
  word().NotifyChanged();
  if (last && held_by_maker_) held_by_maker_->OnLastTaskFinished();
  if (last && has_done_futures_) NotifyIfDone();
}

void Group::RecordError(Outcome error) {
  if (cancelled() && absl::IsCancelled(error.status)) return;
  if (role_ == Role::kAsyncScope) return error.ReportUnread();
  bool keep = false;
  {
    const MutexLock lock(mutex_);
    keep = collect_errors_ || errors_.empty();
    if (keep) errors_.push_back(std::exchange(error, {}));
    has_errors_ = true;
  }
  error.ReportUnread();
  if (keep && !collect_errors_) CancelTasks();
}

void Group::CancelTasks() {
  const auto keep_alive = Ref<Group>::Share(this);
  IntrusiveList<GroupTask> held;
  {
    const MutexLock lock(mutex_);
    if (cancelled_.exchange(true)) return;
    held = std::exchange(held_, {});
  }
  word().NotifyChanged();
  Dependencies tasks;
  uint64_t cursor = 0;
  unfinished_.List(tasks, cursor, SIZE_MAX);
  while (GroupTask* const task = held.front()) {
    held.Remove(*task);
    task->Drop({CancelledBeforeStart()});
  }
  // Cancel the latest task first. Otherwise a running task could stop, and its
  // worker start a later task before that one was cancelled.
  for (; !tasks.empty(); tasks.pop_back()) tasks.back().future->Cancel();
}

// --- The deadline ---

// Tells the group when its timer is ready, and then deletes itself.
class Group::DeadlineListener final : public Listener {
 public:
  explicit DeadlineListener(Group& group) : group_(Ref<Group>::Share(&group)) {}

  void OnReady(FutureCore& timer) override {
    group_->OnDeadline(timer);
    delete this;
  }

 private:
  const Ref<Group> group_;
};

void Group::SetDeadline(const Ref<FutureCore>& timer) {
  auto* const listener = new DeadlineListener(*this);
  Ref<FutureCore> earlier;
  {
    const MutexLock lock(mutex_);
    earlier = timer_.Take();
    timer_.Set(timer);
    has_deadline_ = true;
  }
  if (earlier) earlier->Cancel();
  word().NotifyChanged();
  if (!timer->Listen(*listener)) listener->OnReady(*timer);
}

void Group::OnDeadline(FutureCore& timer) {
  absl::Status error = timer.TakeOutcome().status;
  if (error.ok()) {
    error = absl::DeadlineExceededError("the group's deadline has passed");
  }
  {
    const MutexLock lock(mutex_);
    if (timer_.Peek().get() != &timer || refusing_) return;
    deadline_error_ = std::move(error);
    refusing_ = true;
    // Tasks that ended in time have succeeded, even if nobody has asked yet.
    GroupTaskList::Lock unfinished(unfinished_);
    if (unfinished.value == 0) return;
    // This call counts as a task, or it could cancel those spawned after a
    // Wait.
    ++unfinished.value;
  }
  FailForDeadline();
  CountFinished(nullptr);
}

void Group::FailForDeadline() {
  {
    const MutexLock lock(mutex_);
    absl::Status error = std::exchange(deadline_error_, {});
    if (!error.ok() && !cancelled()) errors_.push_back({std::move(error)});
    has_errors_ = !errors_.empty();
  }
  CancelTasks();
}

// --- Waiting ---

bool Group::ListDependencies(Dependencies& dependencies, uint64_t& cursor) {
  const size_t first = dependencies.size();
  const bool more = unfinished_.List(dependencies, cursor, kDependencyBatch);
  if (!has_deadline_ || refusing_) return more;
  // A waiter that ran a task could not fire the timer, and might be the only
  // thread that can. So it leaves the tasks to others, as it does under
  // WithTimeout.
  for (size_t i = first; i < dependencies.size(); ++i) {
    dependencies[i].need = Need::kOptional;
  }
  timer_.AddTo(dependencies, Need::kTrivial);
  return more;
}

DROVER_FLATTEN bool Group::TryFinishForks() {
  if (CalledFromOwnTask()) return false;
  const WaitScope scope;
  RunForks();
  return IsPlainlyDone();
}

DROVER_NOINLINE std::vector<Outcome> Group::Wait() {
  if (CalledFromOwnTask()) {
    return {{absl::FailedPreconditionError(
        "Wait() would wait for the task that is calling it")}};
  }
  std::unique_lock lock(mutex_, std::defer_lock);
  // Repeat if another thread has spawned a task meanwhile.
  do {
    if (lock) lock.unlock();
    RunTasksUntil([this] { return CountUnfinished() == 0; });
    // A future of WhenDone was there first, and so gets the errors.
    if (has_done_futures_) NotifyIfDone();
    lock.lock();
  } while (CountUnfinished() != 0);
  return Reset(lock);
}

Future<void> Group::WhenDone() {
  if (CalledFromOwnTask()) {
    return MakeFailedFuture<void>(absl::FailedPreconditionError(
        absl::StrCat(role_ == Role::kTaskGroup ? "WhenDone()" : "Drain()",
                     " would wait for the task that is calling it")));
  }
  const auto keep_alive = Ref<Group>::Share(this);
  auto* const done = new Done(*this);
  Future<void> future = FutureAccess::AdoptStarted<void>(done);
  {
    const MutexLock lock(mutex_);
    done_futures_.push_back(done);
    has_done_futures_ = true;
  }
  NotifyIfDone();
  return future;
}

void Group::NotifyIfDone() {
  std::unique_lock lock(mutex_);
  if (done_futures_.empty() || CountUnfinished() != 0) return;
  const std::vector<Done*> futures = std::exchange(done_futures_, {});
  has_done_futures_ = false;
  const std::vector<Outcome> errors = Reset(lock);

  for (size_t i = 1; i < errors.size(); ++i) errors[i].ReportUnread();
  Outcome outcome = errors.empty() ? Outcome() : errors.front();
  for (Done* const future : futures) {
    future->Settle(Outcome(outcome));
    outcome.sink = {};  // An error is reported at most once.
  }
  for (Done* const future : futures) future->Publish();
}

std::vector<Outcome> Group::Reset(std::unique_lock<Mutex>& lock) {
  has_errors_ = false;
  std::vector<Outcome> errors = std::exchange(errors_, {});
  if (cancelled()) {
    if (errors.empty()) {
      errors.push_back({absl::CancelledError(role_ == Role::kTaskGroup
                                                 ? "the group was cancelled"
                                                 : "the scope was cancelled")});
    }
    if (role_ == Role::kTaskGroup) cancelled_ = false;
  }
  Ref<FutureCore> timer;
  if (has_deadline_) {
    timer = timer_.Take();
    has_deadline_ = refusing_ = false;
    deadline_error_ = absl::OkStatus();
  }
  lock.unlock();
  if (timer) timer->Cancel();
  return errors;
}

bool Group::MayRunTasks() const {
  return this_thread.executor == executor_.get() && !has_deadline_ &&
         !StackIsHalfUsed();
}

// Runs the group's tasks that this worker has forked, the latest first. It
// stops after a while, since an endless chain of forks may be waiting for an
// older task to end it. The caller must be in a WaitScope.
void Group::RunForks() {
  PoolCore* const pool = AsOwnPool(*executor_);
  if (pool == nullptr || max_in_flight_ != kUnbounded || StackIsHalfUsed())
    return;
  // The test keeps the cache line shared with the other workers that spawn.
  if (!has_waiting_worker_.load(std::memory_order_relaxed)) {
    has_waiting_worker_.store(true, std::memory_order_relaxed);
  }
  Worker& worker = *this_worker;
  constexpr int kMostRuns = 4'096;
  for (int runs = 0; runs < kMostRuns && unfinished_.count().Peek() > 0 &&
                     !has_deadline_ &&
                     pool->runner().RunLatestFork(worker, *this);) {
    ++runs;
  }
}

// Runs those of the next few tasks after `cursor` that are queued, until
// `done()`. After the last task, `cursor` goes back to the first.
void Group::RunBatch(uint64_t& cursor, absl::FunctionRef<bool()> done) {
  Dependencies tasks;
  if (!unfinished_.List(tasks, cursor, kDependencyBatch)) cursor = 0;
  for (size_t i = 0; i < tasks.size() && !done(); ++i) {
    executor_->RunAwaited(*tasks[i].future);
    RunForks();
  }
}

void Group::RunTasksUntil(absl::FunctionRef<bool()> done) {
  if (done()) return;
  // Usually the caller can run all the tasks itself, which avoids the cost of
  // WaitFor registering watchers on them.
  if (MayRunTasks()) {
    const WaitScope scope;
    uint64_t cursor = 0;
    // Tasks that are spawned meanwhile are left to WaitFor, which starves none.
    int64_t unfinished = CountUnfinished();
    for (int64_t left = unfinished; left > 0;
         left -= int64_t{kDependencyBatch}) {
      RunBatch(cursor, done);
      if (cursor == 0 || has_deadline_ || done()) break;
      // A batch must finish a task to earn the next one. Otherwise each Spawn
      // at the limit would pass over all the tasks that wait for a future.
      const int64_t before = std::exchange(unfinished, CountUnfinished());
      if (unfinished >= before) break;
    }
  }
  if (!done()) WaitFor(*this, done, OnSerialOrder::kOvertake).IgnoreError();
}

DROVER_NOINLINE void Group::WaitToClose() {
  if (CalledFromOwnTask()) {
    Die(absl::StrCat(Describe().what, " was destroyed by its own task"));
  }
  if (role_ == Role::kAsyncScope ||
      std::uncaught_exceptions() > maker_exceptions_ ||
      (RunScope::InnermostIs(RunScope::Kind::kCancelledFrame) &&
       !made_in_cancelled_frame_)) {
    CancelTasks();
  }
  if (TryFinishForks()) return;
  for (const Outcome& error : Wait()) error.ReportUnread();
}

void Group::Close() {
  if (!IsPlainlyDone()) WaitToClose();
  if (nested_in_ != nullptr) nested_in_->RemoveNested(*this);
  if (held_by_maker_) held_by_maker_->End();
  // A stop request can still reach the group, with no reference.
  if (stop_.stop_possible() ||
      !word().TryMarkReadyUnshared(/*resumable=*/false))
    Publish();
}

bool Group::CalledByMaker() const {
  return &this_thread == maker_thread_ && this_thread.running == maker_scope_ &&
         CurrentStep() == maker_step_;
}

bool Group::CalledFromOwnTask() const {
  const auto is_own = [this](const RunScope& scope) {
    const GroupTask* const task = GroupTaskOf(&scope);
    return task != nullptr && task->group_ == this;
  };
  if (this_thread.running == nullptr) return false;
  if (is_own(*this_thread.running)) return true;
  // If the caller is the code that made the group, no task further up its stack
  // can belong to the group. Searching anyway would make deep nesting
  // quadratic.
  return !CalledByMaker() && RunScope::Find(is_own) != nullptr;
}

bool Group::MayWaitForRoom() const {
  if (this_thread.executor == nullptr && this_thread.running == nullptr) {
    return true;
  }
  return CalledByMaker() && !CalledFromOwnTask();
}

}  // namespace drover::internal
