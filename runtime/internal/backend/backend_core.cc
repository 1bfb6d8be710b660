#include "drover/runtime/internal/backend/backend_core.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/thread.h"

namespace drover::internal {
namespace {

// The executor whose entry this thread is running or destroying, if any.
constinit thread_local const BackendCore* in_entry_of = nullptr;

template <class T>
auto SetForScope(T*& variable, T* value) {
  return absl::Cleanup([&variable, outer = std::exchange(variable, value)] {
    variable = outer;
  });
}

}  // namespace

// The callable that the backend gets. The task is in a block that Offer shares,
// so that Offer can take it back from an entry that was refused.
class BackendCore::Entry {
 public:
  struct Shared : RefCounted<Shared> {
    Ref<BackendCore> core;  // Null once the entry is used up.
    Task task;
  };

  explicit Entry(Ref<Shared> shared) : shared_(std::move(shared)) {}
  Entry(Entry&&) noexcept = default;

  ~Entry() {
    if (!shared_ || !shared_->core) return;
    UseUp([this](BackendCore& core) {
      core.DropEntry(shared_->task,
                     absl::CancelledError("the executor's backend destroyed "
                                          "the task without running it"));
    });
  }

  void operator()() {
    UseUp([this](BackendCore& core) { core.RunEntry(shared_->task); });
  }

  TaskInfo drover_wrapped_task_info() const { return shared_->task.info(); }

 private:
  void UseUp(absl::FunctionRef<void(BackendCore&)> use) {
    const auto unmark =
        SetForScope<const BackendCore>(in_entry_of, shared_->core.get());
    const Ref<BackendCore> core = std::move(shared_->core);
    core->OnEntryLeft();
    use(*core);
    core->Flush();  // Some backends have room only once a task has returned.
  }

  Ref<Shared> shared_;
};

BackendCore::BackendCore(std::shared_ptr<ExecutorBackend> backend,
                         int parallelism, BackendOptions options)
    : ThreadlessExecutor(/*serial=*/parallelism == 1),
      backend_(std::move(backend)),
      parallelism_(parallelism),
      options_(std::move(options)) {
  if (options_.context.capture) RequireMetadata(options_.context);
}

BackendCore::~BackendCore() {
  if (WaitBoard* const board = board_) board->Release();
  if (in_entry_of != this || backend_->can_be_destroyed_by_own_task()) return;
  // If no thread can be started, leaking the backend is the lesser evil.
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): no caller to tell.
  auto* const owner = new std::shared_ptr(std::move(backend_));
  Thread::Start(ThreadSpec::LikeThisThread(),
                [owner](const absl::Status& /*setup*/) { delete owner; })
      .IgnoreError();
}

// --- Taking tasks ---

absl::Status BackendCore::Submit(Task& task, SubmitMode mode) {
  if (!task) return EmptyTaskError();
  // The task may run, and destroy the caller's handle, before this returns.
  const auto keep_alive = Ref<BackendCore>::Share(this);
  if (needs_metadata()) EnsureMetadata(task, *this);

  std::unique_lock lock(mutex_);
  // During a flush the backend may well have room, which only the flusher can
  // find out. So a few new tasks join the backlog, where they keep their order.
  constexpr size_t kMostJoining = 64;
  if (flushing_ && backlog_.size() < kMostJoining) {
    backlog_.push_back(std::move(task));
    MarkQueued(backlog_.back());
    return absl::OkStatus();
  }
  // A new task must not take the room that the backlog is waiting for.
  const bool may_offer = mode == SubmitMode::kPost || backlog_.empty();
  if (may_offer) MarkQueued(task);
  lock.unlock();
  absl::Status status =
      !may_offer
          ? absl::ResourceExhaustedError("the executor's backend is full")
      : mode == SubmitMode::kPost ? OfferOrKeep(task)
                                  : Offer(task);
  if (status.ok()) return status;

  // A waiter or a canceller may have taken the task since it was marked.
  if (may_offer && !DequeueUnclaimed(task, this, /*plain_takes_room=*/true)) {
    return absl::OkStatus();
  }
  lock.lock();
  if (may_offer) --stats_.queued;
  if (absl::IsResourceExhausted(status) && mode != SubmitMode::kProbe) {
    ++stats_.found_full;
  }
  lock.unlock();
  return Refuse(task, std::move(status), mode);
}

void BackendCore::Resume(FutureCore& job) {
  // A backend may run a task inside TryPost. CallNested keeps a coroutine that
  // is resumed again and again that way from using up the stack.
  job.word().set_home(this);
  CallNested(
      [](FutureCore& resumed) {
        const auto core = Ref<BackendCore>::Share(static_cast<BackendCore*>(
            const_cast<ExecutorCore*>(resumed.word().home())));
        Task entry = core->QueueResumption(resumed);
        const absl::Status status = core->OfferOrKeep(entry);
        if (!status.ok()) core->DropEntry(entry, status);
      },
      job);
}

absl::Status BackendCore::Offer(Task& task) {
  const auto shared = Ref<Entry::Shared>::Adopt(new Entry::Shared);
  shared->core = Ref<BackendCore>::Share(this);
  shared->task = std::move(task);
  Task entry = Entry(shared);
  {
    const MutexLock lock(mutex_);
    ++entries_;
  }
  absl::Status status = CatchAsStatus([&] { return backend_->TryPost(entry); });
  // An entry that is gone, or that an OK left here, ends its task by itself.
  if (status.ok() || !entry) return absl::OkStatus();
  shared->core = {};
  task = std::move(shared->task);

  std::unique_lock lock(mutex_);
  // Another thread may be relying on this entry to flush the backlog when it
  // runs.
  const bool was_counted_on = --entries_ == 0 && !backlog_.empty();
  lock.unlock();
  if (was_counted_on) Flush();
  return status;
}

absl::Status BackendCore::OfferOrKeep(Task& task) {
  std::unique_lock lock(mutex_);
  if (backlog_.empty() && !flushing_) {
    lock.unlock();
    absl::Status status = Offer(task);
    if (!absl::IsResourceExhausted(status)) return status;
    lock.lock();
  }
  backlog_.push_back(std::move(task));
  const bool unattended = entries_ == 0 && !retrying_;
  lock.unlock();
  if (unattended) Flush();
  return absl::OkStatus();
}

// --- The backlog ---

// Offers the backlog to the backend, oldest first, until that is full.
void BackendCore::Flush() {
  std::unique_lock lock(mutex_);
  if (backlog_.empty() || std::exchange(flushing_, true)) return;
  while (!backlog_.empty()) {
    std::list<Task> oldest;
    oldest.splice(oldest.end(), backlog_, backlog_.begin());
    lock.unlock();
    const absl::Status status = Offer(oldest.front());
    const bool full = absl::IsResourceExhausted(status);
    if (!status.ok() && !full) DropEntry(oldest.front(), status);
    lock.lock();
    if (full) {
      backlog_.splice(backlog_.begin(), oldest);
      break;
    }
  }
  flushing_ = false;
  if (backlog_.empty() || entries_ > 0 || std::exchange(retrying_, true)) {
    return;
  }
  lock.unlock();
  StartRetrying();
}

void BackendCore::StartRetrying() {
  const absl::StatusOr<Thread> thread = Thread::Start(
      ThreadSpec::LikeThisThread(),
      [core = Ref<BackendCore>::Share(this)](const absl::Status& /*setup*/) {
        core->RetryUntilFlushed();
      });
  // Without a thread the caller has to wait, or the backlog would be lost.
  if (!thread.ok()) RetryUntilFlushed();
}

void BackendCore::RetryUntilFlushed() {
  constexpr std::chrono::microseconds kLongestPause(10'000);
  for (std::chrono::microseconds pause(50);;
       pause = std::min(2 * pause, kLongestPause)) {
    std::this_thread::sleep_for(pause);
    Flush();
    const MutexLock lock(mutex_);
    retrying_ = !backlog_.empty();
    if (!retrying_) return;
  }
}

// --- Running tasks ---

void BackendCore::RunEntry(Task& task) {
  const auto leave = SetForScope<ExecutorCore>(this_thread.executor, this);
  RunAsGuest([&] {
    Run(task);
    return absl::OkStatus();
  }).IgnoreError();
}

void BackendCore::DropEntry(Task& task, const absl::Status& reason) {
  const TaskMetadata* const metadata = TaskAccess::MetadataOf(task);
  Fail(Dequeued::Claim(task, this), &PoolStats::cancelled,
       {reason, SinkFor(this, metadata)});
  task = Task();
}

void BackendCore::OnEntryLeft() {
  std::unique_lock lock(mutex_);
  --entries_;
  if (backlog_.empty()) return;
  lock.unlock();
  Flush();
}

void BackendCore::RemoveCancelled(FutureCore& task) {
  Fail(Dequeued::Claim(Ref<FutureCore>::Share(&task), this),
       &PoolStats::cancelled, {});
}

// Any thread that runs a task of this executor is a guest, since it has no
// workers of its own.
absl::Status BackendCore::RunAsGuest(absl::FunctionRef<absl::Status()> run) {
  if (serial() || indices_.HasLease()) return run();
  const auto keep_alive = Ref<BackendCore>::Share(this);
  const WorkerIndices::Lease index(indices_, /*preferred=*/0);
  return run();
}

std::optional<int> BackendCore::WorkerIndex() {
  return serial() ? ThreadlessExecutor::WorkerIndex() : indices_.Get();
}

// --- Jobs and waits ---

absl::Status BackendCore::AddJob(JobRecord& job, bool counted) {
  backend_->OnJobStarted();
  jobs_.Add(job);
  job.KeepAlive(*this);
  if (counted) job.CountIn(job_counts_);
  return absl::OkStatus();
}

void BackendCore::ReleaseHold(JobList& list) {
  list.DropHold();
  backend_->OnJobFinished();
}

WaitBoard* BackendCore::wait_board() {
  if (board_ != nullptr) return board_;
  const MutexLock lock(mutex_);
  if (board_ == nullptr) {
    board_ =
        &WaitBoard::Acquire(static_cast<ExecutorCore*>(this), parallelism_);
  }
  return board_;
}

// The tasks of a serial backend may be tied to its thread.
Ref<FutureCore> BackendCore::RunOnSpareThread(FutureCore& future,
                                              SpareReason reason) {
  return !serial() && reason == SpareReason::kStackIsDeep
             ? RunOnFreshStack(future)
             : Ref<FutureCore>();
}

void BackendCore::Report(const absl::Status& error) {
  {
    const MutexLock lock(mutex_);
    ++stats_.unhandled_errors;
  }
  log_.Deliver(&options_.on_error, "an ExecutorBackend", error);
}

}  // namespace drover::internal
