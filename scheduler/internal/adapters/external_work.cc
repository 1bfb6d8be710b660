#include "drover/scheduler/internal/adapters/external_work.h"

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/future/dependency_waiter.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/task/drain_monitor.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/runtime/internal/task/task_access.h"

namespace drover::internal {

class ExternalWork::Handler final : public TaskCarrier,
                                    public ListLink<Handler> {
 public:
  Handler(ExternalWork& work, Task&& task)
      : TaskCarrier(std::move(task)), work_(Ref<ExternalWork>::Share(&work)) {}

  // The task may use its context, so it must not be kept beyond that.
  bool can_be_handed_back() const override { return false; }
  bool can_be_evicted() const override { return false; }

 private:
  void Unlink() override {
    const Ref<ExternalWork> work = std::move(work_);
    if (!status().ok()) {
      work->executor_->Report(absl::CancelledError(
          absl::StrCat("an Asio handler was dropped: ",
                       work->executor_->state() == PoolState::kRunning
                           ? status().message()
                           : "its executor is shut down")));
    }
    work->Remove(*this);
  }

  Ref<ExternalWork> work_;
};

// One job that stands for all the operations. It is cancelled when the last of
// them ends, or by ShutdownNow.
class ExternalWork::PendingOperations final : public FutureCore {
 public:
  explicit PendingOperations(ExternalWork& work)
      : work_(Ref<ExternalWork>::Share(&work)) {
    word().Claim();  // So that nobody ends it while it is being listed.
    DropRef();       // Whoever ends it brings a reference of their own.
  }

  void Start() {
    if (!job_.Register(*work_->executor_, /*counted=*/true).ok()) Cancel();
    if (word().Unclaim()) return;
    AddRef();
    Fail({CancelledBeforeStart()});
  }

 private:
  void Unlink() override {
    const Hold hold(job_);
    std::exchange(work_, {})->word().NotifyChanged();
  }

  Ref<ExternalWork> work_;
  JobRecord job_{*this};
};

Ref<ExternalWork> ExternalWork::Make(ExecutorCore& executor) {
  return Ref<ExternalWork>::Adopt(new ExternalWork(executor));
}

ExternalWork::ExternalWork(ExecutorCore& executor)
    : executor_(Ref<ExecutorCore>::Share(&executor)) {
  word().Claim();
  DropRef();  // It has no producer.
}

ExternalWork::~ExternalWork() = default;

void ExternalWork::Post(Task handler) {
  // Once the handler has run, the context may be destroyed.
  const auto keep_alive = Ref<ExternalWork>::Share(this);
  auto* const posted = new Handler(*this, std::move(handler));
  Task task = TaskAccess::ForFuture(posted->DropReader());
  posted->set_metadata(executor_->NewMetadata());
  {
    const MutexLock lock(mutex_);
    handlers_.PushBack(*posted);
  }
  word().NotifyChanged();
  executor_->Submit(task, SubmitMode::kPost).IgnoreError();  // Unlink tells.
}

void ExternalWork::Remove(Handler& handler) {
  {
    const MutexLock lock(mutex_);
    handlers_.Remove(handler);
    ++handlers_ended_;
  }
  word().NotifyChanged();
}

void ExternalWork::AddOperation() {
  Ref<PendingOperations> first;
  {
    const MutexLock lock(mutex_);
    if (operations_++ > 0) return;
    pending_ = first =
        Ref<PendingOperations>::Adopt(new PendingOperations(*this));
  }
  first->Start();
}

void ExternalWork::RemoveOperation() {
  Ref<PendingOperations> last;
  {
    const MutexLock lock(mutex_);
    if (--operations_ == 0) last = std::move(pending_);
  }
  if (last) last->Cancel();
}

bool ExternalWork::ListDependencies(Dependencies& dependencies,
                                    uint64_t& /*cursor*/) {
  const MutexLock lock(mutex_);
  for (Handler* each = handlers_.front(); each; each = each->next_in_list()) {
    dependencies.push_back({Ref<FutureCore>::Share(each)});
  }
  return false;
}

bool ExternalWork::CalledFromHandler() {
  const MutexLock lock(mutex_);
  Handler* handler = handlers_.front();
  while (handler != nullptr && !RunScope::Contains(handler)) {
    handler = handler->next_in_list();
  }
  return handler != nullptr;
}

void ExternalWork::Drain() {
  if (CalledFromHandler()) return;
  int64_t progress = 0;
  const auto drained = [&] {
    const MutexLock lock(mutex_);
    progress = handlers_ended_;
    return handlers_.empty() &&
           (!pending_ || pending_->word().Load().cancelled());
  };
  const auto describe = [] {
    return std::string(
        "an AsioContext is being destroyed, and has handlers or operations "
        "that have not ended");
  };
  for (DrainMonitor monitor; !drained();) {
    const Nanos alarm = monitor.Check(progress, Now(), *executor_, describe);
    const auto done = [&] { return drained() || Now() >= alarm; };
    WaitFor(*this, done, OnSerialOrder::kOvertake, alarm).IgnoreError();
  }
}

}  // namespace drover::internal
