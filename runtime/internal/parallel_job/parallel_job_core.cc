#include "drover/runtime/internal/parallel_job/parallel_job_core.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/task/context.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/parallel_job.h"

namespace drover::internal {
namespace {

constexpr int kMaxLanes = 1024;

MetadataPtr InheritedFrom(const TaskMetadata& parent) {
  MetadataPtr metadata(new TaskMetadata);
  metadata->InheritFrom(parent);
  return metadata;
}

// Whether the admitted task, which is running, may run the first lane.
bool MayRunLaneHere(const ExecutorCore& executor) {
  // A task that was handed back may be running outside any executor.
  if (RunScope::CurrentExecutor() != &executor) return false;
  if (this_thread.running->outer() == nullptr) return true;
  // The tasks of strands and event loops are always inside another scope. That
  // of a pool is then with a waiter, which will run a queued lane too, or with
  // its submitter, which may have to feed the job and has no WorkerIndex.
  return (executor.serial() || executor.has_backend()) && !StackIsHalfUsed();
}

}  // namespace

// A lane is never ready. Stale entries and waiters may keep it after its job is
// gone, but it is run only while it is active.
class ParallelJobCore::Lane final : public FutureCore {
 public:
  Lane(ParallelJobCore& job, int index) : job_(job), index_(index) {
    word().InitResumable();
    DropRef();  // It has no reader.
    set_metadata(InheritedFrom(*job.metadata()));
  }

  bool resumes_a_job() const override { return false; }

  Description Describe() override {
    return {word().Load().queued() ? "a thread" : ""};
  }

  RunResult Run(ExecutorCore* /*host*/, bool /*counted*/) override {
    job_.RunLane(index_);
    return RunResult::kNotCounted;
  }

  void RunAborted(const Outcome& reason) override {
    job_.StopIfFailed(reason.status);
  }

  void Complete() override {
    const auto from_queue = Ref<FutureCore>::Adopt(this);
    job_.OnLaneEnded(*this);
  }

 private:
  ParallelJobCore& job_;
  const int index_;
};

void Child::OnReady(FutureCore& /*input*/) {
  DeliverResult();
  job->OnChildEnded(*this);
}

ParallelJobCore::ParallelJobCore(extension::ParallelJob& job,
                                 ExecutorCore& executor, int parallelism)
    : job_(job),
      task_(static_cast<AdmittedTask&>(*this_thread.running->future())),
      executor_(executor),
      parallelism_(std::min(parallelism, kMaxLanes)),
      real_time_(executor.real_time()) {
  word().Claim();
  // The task that calls this was submitted with options, so it has metadata.
  const TaskMetadata& task = *RunScope::CurrentMetadata();
  MetadataPtr own = InheritedFrom(task);
  own->context.value = task.context.value;
  set_metadata(std::move(own));
  job.core_ = this;
}

ParallelJobCore::~ParallelJobCore() {
  while (JobPart* const lane = lanes_.front()) {
    lanes_.Remove(*lane);
    delete lane;
  }
}

FutureCore* ParallelJobCore::Launch(extension::ParallelJob& job,
                                    ExecutorCore& executor, int parallelism) {
  auto* const core = new ParallelJobCore(job, executor, parallelism);
  absl::Status status = core->record_.Register(executor, /*counted=*/false);
  if (!status.ok()) {
    core->Fail({std::move(status), SinkFor(&executor, core->metadata())});
    return core;
  }
  core->StopIfFailed(CatchAsStatus([&job] { job.Start(); }));
  Lock lock(core->lock_);
  core->may_wake_ = true;
  Lane& first = *core->ActivateLane(std::move(lock));
  MayRunLaneHere(executor) ? core->RunInTask(first) : executor.Resume(first);
  return core;
}

// --- Lanes ---

// Returns a lane for the caller to run or to queue, or null if the job is
// ending or all its lanes are active.
ParallelJobCore::Lane* ParallelJobCore::ActivateLane(Lock lock) {
  if (!may_wake_) return nullptr;
  const int active = active_lanes_.load(std::memory_order_relaxed);
  if (active == parallelism_) {
    wake_pending_.store(true, std::memory_order_relaxed);
    return nullptr;
  }
  active_lanes_.store(active + 1, std::memory_order_relaxed);
  Lane* lane = nullptr;
  if (idle_lanes_.empty()) {
    lane = new Lane(*this, /*index=*/active);
    auto* const part = new JobPart(Ref<FutureCore>::Adopt(lane));
    part->number = ++parts_added_;
    lanes_.PushBack(*part);
    lock.unlock();
    word().NotifyChanged();
  } else {
    lane = idle_lanes_.back();
    idle_lanes_.pop_back();
    lock.unlock();
  }
  return lane;
}

void ParallelJobCore::WakeLane(Lock lock) {
  if (Lane* const lane = ActivateLane(std::move(lock))) executor_.Resume(*lane);
}

// A canceller of the task sets its flag and then reads the slot. So either it
// finds this future there, or RunLane finds the flag.
void ParallelJobCore::RunInTask(Lane& first) {
  in_task_.store(true, std::memory_order_relaxed);
  task_.work_.Set(Ref<FutureCore>::Share(this));
  task_.word().NotifyChanged();
  RunLane(/*index=*/0);
  OnLaneEnded(first);  // Some executors run the lane again inside this call.
  task_.work_.Take();
  in_task_.store(false, std::memory_order_relaxed);
}

void ParallelJobCore::RunLane(int index) {
  // Cancelling the task does not reach this future before RunInTask, nor
  // between that and the task's return.
  if (task_.word().Load().cancelled()) Stop();
  const TimeSlice slice = BeginTimeSlice();
  do {
    RunInContext([&] { job_.Work(index); });
  } while (!slice.ended() && AwaitWake());
}

// Waits a few microseconds for another lane to publish work, which is quicker
// than a trip through the executor's queue. Returns whether one did.
bool ParallelJobCore::AwaitWake() {
  constexpr int kPolls = 16;
  constexpr int kPauseStep = 3;
  for (int i = 0; i < kPolls; ++i) {
    // With an idle lane, Wake would start that instead of setting the flag.
    const int active = active_lanes_.load(std::memory_order_relaxed);
    if (active == 1 || active < parallelism_) return false;
    Backoff::Pause(kPauseStep);
    if (wake_pending_.load(std::memory_order_relaxed)) {
      const Lock lock(lock_);
      wake_pending_.store(false, std::memory_order_seq_cst);
      return true;
    }
  }
  return false;
}

void ParallelJobCore::OnLaneEnded(Lane& lane) {
  Lock lock(lock_);
  if (wake_pending_.load(std::memory_order_relaxed)) {
    wake_pending_.store(false, std::memory_order_seq_cst);
    lock.unlock();
    return executor_.Resume(lane);
  }
  idle_lanes_.push_back(&lane);
  const int active = active_lanes_.load(std::memory_order_relaxed) - 1;
  active_lanes_.store(active, std::memory_order_relaxed);
  const bool last = active == 0 && children_.empty();
  may_wake_ = !last;
  lock.unlock();
  if (last) End();
}

void ParallelJobCore::RunInContext(absl::FunctionRef<void()> step) {
  const auto run = [&] {
    const RunScope scope(this, &executor_, metadata(), RunScope::Kind::kJob);
    return CatchAsStatus(step);
  };
  // The thread may be in the middle of a task that is waiting for this job.
  StopIfFailed(RunWithoutContext([&] { return metadata()->context.Run(run); }));
}

void ParallelJobCore::End() {
  const Hold hold(record_);
  RunInContext([this] { job_.Finish(); });
  // A job that has seen its pool halted may end before ShutdownNow cancels it.
  const bool was_stopped = stopped();
  if (was_stopped) RequestStop();
  Outcome outcome;
  if (!error_.ok()) {
    outcome = FromNamedStatus(error_, &executor_, metadata());
  } else if (was_stopped) {
    outcome = {absl::CancelledError()};
  }
  Fail(std::move(outcome));
}

// --- Children ---

void ParallelJobCore::Await(Child& child) {
  // Once it has a listener, the child may be deleted at any moment.
  const Ref<FutureCore> future = child.future;
  child.job = this;
  {
    const Lock lock(lock_);
    child.number = ++parts_added_;
    children_.PushBack(child);
  }
  word().NotifyChanged();
  // A canceller sets the flag and lists the children under the lock. So either
  // it finds this child, or the flag shows here.
  if (stopped()) future->Cancel(CancelMode::kWaitForInputs);
  if (!future->Listen(child)) child.OnReady(*future);
}

void ParallelJobCore::OnChildEnded(Child& child) {
  const std::unique_ptr<Child> ended(&child);
  Lock lock(lock_);
  children_.Remove(child);
  WakeLane(std::move(lock));
}

// The cursor is the number of the last part that was listed. New parts are at
// the back of their lists, so the cost is in proportion to those.
bool ParallelJobCore::ListDependencies(Dependencies& dependencies,
                                       uint64_t& cursor) {
  const Lock lock(lock_);
  for (const IntrusiveList<JobPart>* parts : {&lanes_, &children_}) {
    for (const JobPart* part = parts->back();
         part != nullptr && part->number > cursor;
         part = part->previous_in_list()) {
      dependencies.push_back({part->future});
    }
  }
  cursor = parts_added_;
  return false;
}

// --- Errors and stopping ---

void ParallelJobCore::RecordError(absl::Status error) {
  if (error.ok() || (absl::IsCancelled(error) && stopped())) return;
  {
    const Lock lock(lock_);
    if (error_.ok()) return std::swap(error_, error);
  }
  FromNamedStatus(std::move(error), &executor_, metadata()).ReportUnread();
}

void ParallelJobCore::StopIfFailed(absl::Status status) {
  if (status.ok()) return;
  RecordError(std::move(status));
  Stop();
}

// Cancel would set the flag too, but returns at once if another thread is in
// the middle of cancelling.
void ParallelJobCore::Stop() {
  stopped_.store(true, std::memory_order_relaxed);
  Cancel();
}

void ParallelJobCore::ListInputsToCancel(Inputs& inputs, CancelMode /*mode*/) {
  const Lock lock(lock_);
  stopped_.store(true, std::memory_order_relaxed);
  for (JobPart* child = children_.front(); child;
       child = child->next_in_list()) {
    inputs.push_back(child->future);
  }
}

}  // namespace drover::internal
