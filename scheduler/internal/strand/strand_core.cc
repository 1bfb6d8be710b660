#include "drover/scheduler/internal/strand/strand_core.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <iterator>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/reservation.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {
namespace {

MetadataPtr MetadataWith(const TaskInfo& info) {
  MetadataPtr metadata(new TaskMetadata);
  metadata->SetInfo(info);
  metadata->continues = true;
  return metadata;
}

}  // namespace

// The job in which the strand's tasks run. It is never ready. Stale entries and
// waiters may keep it after the strand is gone, but it is run only while the
// strand is busy.
class StrandCore::Turn final : public FutureCore {
 public:
  explicit Turn(StrandCore& strand) : strand_(strand) {
    word().InitResumable();
    DropRef();  // It has no reader.
  }

  bool resumes_a_job() const override { return false; }

  bool ListDependencies(Dependencies& dependencies,
                        uint64_t& /*cursor*/) override {
    admission.AddTo(dependencies);
    return false;
  }

  void HandBackInnerTasks(std::vector<Task>& tasks) override {
    Ref<StrandCore> strand;
    {
      const FutureWord::Lock lock(word());
      if (busy) strand = Ref<StrandCore>::Share(&strand_);
    }
    if (strand) strand->HandBackTasks(tasks);
  }

  RunResult Run(ExecutorCore* /*host*/, bool /*counted*/) override {
    strand_.RunTasks();
    return RunResult::kNotCounted;
  }

  void RunAborted(const Outcome& reason) override {
    strand_.FailAllTasks(reason);
  }

  void Complete() override {
    const auto from_queue = Ref<FutureCore>::Adopt(this);
    strand_.YieldOrEndTurn();
  }

  InputSlot admission;
  JobRecord job{*this};
  bool busy = false;  // Written under both the word's lock and the strand's.

 private:
  StrandCore& strand_;
};

// The task that gets an idle strand its turn, by meeting the policies of the
// executor under it.
class StrandCore::AdmissionTask final : public FutureCore, private Listener {
 public:
  explicit AdmissionTask(StrandCore& strand)
      : strand_(Ref<StrandCore>::Share(&strand)) {}

  // From now on, a failure to run fails the strand's tasks.
  void WatchForFailure() {
    if (!Listen(*this)) OnReady(*this);
  }

  bool has_inner_tasks() const override { return true; }
  void HandBackInnerTasks(std::vector<Task>& tasks) override {
    strand_->HandBackTasks(tasks);
  }

  RunResult Run(ExecutorCore* /*host*/, bool /*counted*/) override {
    strand_->turn_->admission.Take();
    // This fails only if the executor can no longer take a job, as in the child
    // of a fork(). The turn then never yields.
    strand_->turn_->job.Register(*strand_->under_, /*counted=*/false)
        .IgnoreError();
    strand_->RunTasks();
    Settle({});
    return RunResult::kSucceeded;
  }

  void Complete() override {
    strand_->YieldOrEndTurn();
    Publish();
  }

  Reservation::Ptr reservation;  // Guarded by the strand's lock.

 private:
  void OnReady(FutureCore& /*self*/) override {
    if (!status().ok()) strand_->OnAdmissionFailed(TakeOutcome());
  }

  const Ref<StrandCore> strand_;
};

StrandCore::StrandCore(ExecutorCore& under, int64_t capacity,
                       const TaskInfo& info)
    : ThreadlessExecutor(/*serial=*/true),
      under_(Ref<ExecutorCore>::Share(&under)),
      capacity_(capacity),
      turn_(Ref<Turn>::Adopt(new Turn(*this))) {
  RunOnTopOf(under);
  if (info != TaskInfo()) turn_->set_metadata(MetadataWith(info));
}

StrandCore::~StrandCore() = default;

FutureCore* StrandCore::outer_job() { return turn_.get(); }

void StrandCore::Report(const absl::Status& error) {
  if (!fork_detector_.forked()) {
    const MutexLock lock(mutex_);
    ++stats_.unhandled_errors;
  }
  under_->Report(error);
}

// --- Taking tasks ---

bool StrandCore::Accepts(SubmitMode mode) const {
  return accepting() || (IsTakenWhileDraining(mode) && !halted() &&
                         state() != PoolState::kTerminated);
}

absl::Status StrandCore::Submit(Task& task, SubmitMode mode) {
  if (!task) return EmptyTaskError();
  const auto keep_alive = Ref<StrandCore>::Share(this);
  if (fork_detector_.forked()) {  // The lock may be held for ever.
    absl::Status forked = absl::FailedPreconditionError(
        "the strand belongs to the process that forked this one");
    if (mode != SubmitMode::kTry) DropRefused(task, forked, this);
    return forked;
  }
  if (!Accepts(mode)) {
    return Refuse(task,
                  absl::FailedPreconditionError(
                      "the executor under the strand is shut down"),
                  mode);
  }
  if (needs_metadata()) EnsureMetadata(task, *this);

  std::unique_lock lock(mutex_);
  if (stats_.queued >= capacity_) {
    lock.unlock();
    RemoveExpired();
    lock.lock();
  }
  if (absl::Status status = ReserveWhileSubmitting(lock); !status.ok()) {
    return Refuse(task, std::move(status), mode);
  }
  if (stats_.queued >= capacity_ && mode != SubmitMode::kPost) {
    lock.unlock();
    return Refuse(task, absl::ResourceExhaustedError("the strand is full"),
                  mode);
  }
  const TaskMetadata* const metadata = TaskAccess::MetadataOf(task);
  const bool has_deadline = metadata != nullptr && metadata->deadline != kNever;
  const auto expires = Ref<FutureCore>::Share(
      has_deadline ? TaskAccess::FutureOf(task) : nullptr);
  absl::Status status;
  if (turn_->busy) {
    Push(task);
    lock.unlock();
  } else {
    status = SeekAdmission(task, mode, lock);
  }
  if (expires && status.ok()) deadlines_.Add(*expires, metadata->deadline);
  return status;
}

// While one thread is submitting the admission, the executor under the strand
// does not know of the strand's work. Another thread whose task is accepted in
// that time must not find the executor idle, or able to terminate. So it
// reserves the executor until the submission is over. Unlocks if that fails.
absl::Status StrandCore::ReserveWhileSubmitting(std::unique_lock<Mutex>& lock) {
  while (being_submitted_ != nullptr && !being_submitted_->reservation) {
    lock.unlock();
    {
      Reservation::Ptr reservation(new Reservation);
      absl::Status status =
          reservation->job.Register(*under_, /*counted=*/false);
      if (!status.ok()) return status;
      const MutexLock relock(mutex_);
      if (being_submitted_ != nullptr)
        reservation.swap(being_submitted_->reservation);
    }
    lock.lock();
  }
  return absl::OkStatus();
}

absl::Status StrandCore::SeekAdmission(Task& first, SubmitMode mode,
                                       std::unique_lock<Mutex>& lock) {
  const auto admission = Ref<AdmissionTask>::Adopt(new AdmissionTask(*this));
  if (const TaskMetadata* const own = turn_->metadata()) {
    admission->set_metadata(MetadataWith(own->info()));
  }
  Task task = TaskAccess::ForFuture(admission.get());
  if (mode == SubmitMode::kPost) TaskAccess::MarkPosted(task);
  Push(first);
  front_awaits_ = being_submitted_ = admission.get();
  BecomeBusy();
  lock.unlock();
  turn_->admission.Set(Ref<FutureCore>::Share(admission.get()));
  turn_->word().NotifyChanged();

  // It must not wait for room: a worker may already be waiting for this turn.
  const absl::Status status = under_->Submit(
      task, mode == SubmitMode::kExecute ? SubmitMode::kContinuation : mode);
  // The caller hears of a refusal itself. The tasks that came meanwhile fail
  // with the admission.
  const bool refused = !status.ok() && Withdraw(first, *admission);
  if (task) DropTask(task, {status, SinkFor(this)});
  admission->WatchForFailure();
  lock.lock();
  if (being_submitted_ == admission.get()) being_submitted_ = nullptr;
  const Reservation::Ptr reservation = std::move(admission->reservation);
  lock.unlock();
  return refused ? Refuse(first, status, mode) : absl::OkStatus();
}

// Takes back the task that made the strand busy, unless it has been cancelled,
// handed back, or run by a rejection policy.
bool StrandCore::Withdraw(Task& first, const AdmissionTask& admission) {
  const MutexLock lock(mutex_);
  if (front_awaits_ != &admission) return false;
  FutureCore* const future = TaskAccess::FutureOf(tasks_.front());
  if (future != nullptr &&
      !future->word().Dequeue(this, /*claim=*/false).queued()) {
    return false;
  }
  first = Pop();
  --stats_.queued;
  return true;
}

// The jobs that have resumed meanwhile, and the tasks that were posted, need no
// admission. So they stay, and get a turn as long as the executor can run one.
void StrandCore::OnAdmissionFailed(const Outcome& reason) {
  const Ref<FutureCore> admission = turn_->admission.Take();
  Ref<StrandCore> was_busy;
  std::unique_lock lock(mutex_);
  std::deque<Task> tasks = TakeTasksIf(IsRemovable);
  while (!tasks_.empty()) {
    lock.unlock();
    if (TryStartTurn()) break;
    lock.lock();
    std::ranges::move(TakeTasksIf(std::not_fn(IsResumption)),
                      std::back_inserter(tasks));
  }
  if (lock) {
    was_busy = BecomeIdle();
    lock.unlock();
  }
  // A stale entry must not abort a job that has been queued again since.
  std::erase_if(tasks, IsResumption);
  FailTasks(std::move(tasks), reason);
}

// The executor under the strand has ended, and cannot run its turn.
void StrandCore::FailAllTasks(const Outcome& reason) {
  std::unique_lock lock(mutex_);
  std::deque<Task> tasks =
      TakeTasksIf([](const Task& /*any*/) { return true; });
  lock.unlock();
  FailTasks(std::move(tasks), reason);
}

void StrandCore::FailTasks(std::deque<Task> tasks, const Outcome& reason) {
  const auto counter = absl::IsCancelled(reason.status) ? &PoolStats::cancelled
                                                        : &PoolStats::rejected;
  for (Task& task : tasks) {
    const TaskMetadata* const metadata = TaskAccess::MetadataOf(task);
    Fail(Dequeued::Claim(task, this), counter,
         {reason.status,
          reason.sink ? SinkFor(this, metadata) : Ref<ErrorSink>()});
    task = Task();
  }
}

absl::Status StrandCore::AddJob(JobRecord& job, bool counted) {
  absl::Status status = under_->AddJob(job, /*counted=*/false);
  if (!status.ok()) return status;
  job.KeepAlive(*this);
  if (counted) job.CountIn(job_counts_);
  return status;
}

void StrandCore::Resume(FutureCore& job) {
  if (fork_detector_.forked()) return;  // The job is the parent's to finish.
  // Once the job is queued it may end, and the strand with it.
  const auto keep_alive = Ref<StrandCore>::Share(this);
  {
    const MutexLock lock(mutex_);
    tasks_.push_back(QueueResumption(job));
    if (turn_->busy) return;
    BecomeBusy();
  }
  TryStartTurn();  // It cannot fail, since the job is listed.
}

void StrandCore::Push(Task& task) {
  tasks_.push_back(std::move(task));
  MarkQueued(tasks_.back());
}

Task StrandCore::Pop() {
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

// --- The turn ---

bool StrandCore::TryStartTurn() {
  if (!turn_->job.Register(*under_, /*counted=*/false).ok()) return false;
  under_->Resume(*turn_);
  return true;
}

void StrandCore::RunTasks() {
  // Long enough to be worth a trip through the executor's queue.
  constexpr Nanos kSlice = 50'000;
  const FreshNesting nesting;
  const RunScope scope(turn_.get(), this);
  // A worker that takes the turn while it waits may want only the next task.
  const bool just_one = !real_time() || this_thread.waits > 0;
  const Nanos until = just_one ? 0 : Now() + kSlice;
  for (;;) {
    std::unique_lock lock(mutex_);
    front_awaits_ = being_submitted_ = nullptr;
    if (tasks_.empty()) return;
    Task task = Pop();
    lock.unlock();
    const bool ran = Run(task);
    if (turn_->job.listed() && (just_one ? ran : Now() >= until)) return;
  }
}

void StrandCore::YieldOrEndTurn() {
  Ref<StrandCore> was_busy;
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    const auto keep_alive = Ref<StrandCore>::Share(this);
    lock.unlock();
    if (turn_->job.listed()) return under_->Resume(*turn_);
    RunTasks();
    lock.lock();
  }
  // The turn leaves its list before another thread can list it again.
  const Hold hold(turn_->job);
  was_busy = BecomeIdle();
  lock.unlock();
}

void StrandCore::BecomeBusy() {
  AddRef();
  const FutureWord::Lock lock(turn_->word());
  turn_->busy = true;
}

Ref<StrandCore> StrandCore::BecomeIdle() {
  const FutureWord::Lock lock(turn_->word());
  turn_->busy = false;
  return Ref<StrandCore>::Adopt(this);
}

// --- Tasks that will not run here ---

// It takes the stale entries too.
std::deque<Task> StrandCore::TakeTasksIf(
    absl::FunctionRef<bool(const Task&)> wanted) {
  front_awaits_ = nullptr;
  std::deque<Task> taken;
  for (Task& task : std::exchange(tasks_, {})) {
    const bool take = wanted(task) || IsStale(task, this);
    (take ? taken : tasks_).push_back(std::move(task));
  }
  return taken;
}

void StrandCore::HandBackTasks(std::vector<Task>& tasks) {
  std::unique_lock lock(mutex_);
  HandBackFilter filter(halted());
  std::deque<Task> unstarted =
      TakeTasksIf([&filter](const Task& entry) { return filter.Takes(entry); });
  lock.unlock();
  filter.HandBackInnerTasks(tasks);
  for (Task& task : unstarted) {
    if (!DequeueUnclaimed(task, this, /*plain_takes_room=*/true)) continue;
    const bool handed_back = HandBack(task, tasks);
    lock.lock();
    --stats_.queued;
    ++(handed_back ? stats_.handed_back : stats_.cancelled);
    lock.unlock();
  }
}

void StrandCore::RemoveCancelled(FutureCore& task) {
  if (fork_detector_.forked()) return;
  Fail(Dequeued::Claim(Ref<FutureCore>::Share(&task), this),
       &PoolStats::cancelled, {});
  NoteStaleEntry();
}

void StrandCore::RemoveExpired() {
  const Nanos now = Clock();
  while (Ref<FutureCore> task = deadlines_.PopExpired(now)) {
    Fail(Dequeued::Claim(std::move(task), this), &PoolStats::expired,
         {ExpiredError()});
    NoteStaleEntry();
  }
}

// The turn drops stale entries as it reaches them, but it may be stuck. They
// are cleared out when they could be half of the list, so each costs constant
// time. The first entry stays, since Withdraw may want it.
void StrandCore::NoteStaleEntry() {
  constexpr size_t kFewest = 256;
  std::vector<Ref<FutureCore>> stale;  // Dropped after the lock is.
  const MutexLock lock(mutex_);
  if (tasks_.size() < kFewest || 2 * ++stale_entries_ < tasks_.size()) return;
  stale_entries_ = 0;
  for (Task& task : std::exchange(tasks_, {})) {
    if (tasks_.empty() || !IsStale(task, this)) {
      tasks_.push_back(std::move(task));
    } else {
      stale.push_back(Ref<FutureCore>::Adopt(TaskAccess::TakeFuture(task)));
    }
  }
}

}  // namespace drover::internal
