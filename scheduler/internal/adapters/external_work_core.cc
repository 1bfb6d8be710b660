#include "drover/scheduler/internal/adapters/external_work_core.h"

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

class ExternalWorkCore::Handler final : public TaskCarrier,
                                        public ListLink<Handler> {
 public:
  Handler(ExternalWorkCore& work, Task&& task)
      : TaskCarrier(std::move(task)),
        work_(Ref<ExternalWorkCore>::Share(&work)) {}

 private:
  void Unlink() override {
    const Ref<ExternalWorkCore> work = std::move(work_);
    if (!status().ok()) {
      work->executor_->Report(absl::CancelledError(
          absl::StrCat("a handler of ", work->name_, " was dropped: ",
                       work->executor_->state() == PoolState::kRunning
                           ? status().message()
                           : "its executor is shut down")));
    }
    work->Remove(*this);
    DropRef();  // The list's. Whoever is settling this has another.
  }

  Ref<ExternalWorkCore> work_;
};

// One job that stands for all the operations. It is cancelled when the last of
// them ends, or by ShutdownNow.
class ExternalWorkCore::PendingOperations final : public FutureCore {
 public:
  explicit PendingOperations(ExternalWorkCore& work)
      : work_(Ref<ExternalWorkCore>::Share(&work)) {
    word().Claim();  // So that nobody ends it while it is being listed.
    DropRef();       // Whoever ends it brings a reference of their own.
  }

  void Start() {
    if (!job_.Register(*work_->executor_, /*counted=*/true).ok()) Cancel();
    if (word().Unclaim()) return;
    AddRef();
    Fail({CancelledBeforeStart()});
  }

  Description Describe() override { return {"another library's operations"}; }

 private:
  void Unlink() override {
    const Hold hold(job_);
    std::exchange(work_, {})->word().NotifyChanged();
  }

  Ref<ExternalWorkCore> work_;
  JobRecord job_{*this};
};

Ref<ExternalWorkCore> ExternalWorkCore::Make(ExecutorCore& executor,
                                             std::string name) {
  return Ref<ExternalWorkCore>::Adopt(
      new ExternalWorkCore(executor, std::move(name)));
}

ExternalWorkCore::ExternalWorkCore(ExecutorCore& executor, std::string name)
    : executor_(Ref<ExecutorCore>::Share(&executor)), name_(std::move(name)) {
  word().Claim();
  DropRef();  // It has no producer.
}

ExternalWorkCore::~ExternalWorkCore() = default;

void ExternalWorkCore::Post(Task handler) {
  // Once the handler has run, the context may be destroyed.
  const auto keep_alive = Ref<ExternalWorkCore>::Share(this);
  MetadataPtr metadata = executor_->NewMetadata();
  auto* const posted = new Handler(*this, std::move(handler));
  Task task = TaskAccess::ForFuture(posted->DropReader());
  posted->set_metadata(std::move(metadata));
  posted->AddRef();  // For `handlers_`.
  {
    const MutexLock lock(mutex_);
    handlers_.PushBack(*posted);
  }
  word().NotifyChanged();
  PostTo(*executor_, task).IgnoreError();  // Unlink reports a refusal.
}

void ExternalWorkCore::Remove(Handler& handler) {
  {
    const MutexLock lock(mutex_);
    handlers_.Remove(handler);
    ++handlers_ended_;
  }
  word().NotifyChanged();
}

void ExternalWorkCore::AddOperation() {
  Ref<PendingOperations> first;
  {
    const MutexLock lock(mutex_);
    if (operations_++ > 0) return;
    pending_ = first =
        Ref<PendingOperations>::Adopt(new PendingOperations(*this));
  }
  first->Start();
}

void ExternalWorkCore::RemoveOperation() {
  Ref<PendingOperations> last;
  {
    const MutexLock lock(mutex_);
    if (--operations_ == 0) last = std::move(pending_);
  }
  if (last) last->Cancel();
}

bool ExternalWorkCore::ListDependencies(Dependencies& dependencies,
                                        uint64_t& /*cursor*/) {
  const MutexLock lock(mutex_);
  for (Handler* each = handlers_.front(); each; each = each->next_in_list()) {
    dependencies.push_back({Ref<FutureCore>::Share(each)});
  }
  return false;
}

bool ExternalWorkCore::CalledFromHandler() {
  const MutexLock lock(mutex_);
  Handler* handler = handlers_.front();
  while (handler != nullptr && !RunScope::Contains(handler)) {
    handler = handler->next_in_list();
  }
  return handler != nullptr;
}

void ExternalWorkCore::Drain() {
  if (CalledFromHandler()) return;
  int64_t progress = 0;
  const auto drained = [&] {
    const MutexLock lock(mutex_);
    progress = handlers_ended_;
    return handlers_.empty() &&
           (!pending_ || pending_->word().Load().cancelled());
  };
  const auto describe = [this] {
    return absl::StrCat(name_,
                        " is being destroyed, and has handlers or "
                        "operations that have not ended");
  };
  for (DrainMonitor monitor; !drained();) {
    const Nanos alarm = monitor.Check(progress, Now(), *executor_, describe);
    const auto done = [&] { return drained() || Now() >= alarm; };
    WaitFor(*this, done, OnSerialOrder::kOvertake, alarm).IgnoreError();
  }
}

}  // namespace drover::internal
