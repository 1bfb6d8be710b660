#include "drover/runtime/internal/task_access.h"

#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/envelope.h"
#include "drover/runtime/internal/holder.h"

namespace drover::internal {

void DropTask(Task& task, const absl::Status& reason, IfUnread if_unread,
              ExecutorCore* host) {
  if (FutureCore* const future = TaskAccess::TakeFuture(task)) {
    future->Drop(reason, if_unread, host);
  } else {
    task = Task();
  }
}

void DropRefused(Task& task, const absl::Status& reason, ExecutorCore* host) {
  Envelope* const envelope = TaskAccess::EnvelopeOf(task);
  if (envelope != nullptr && !envelope->handed_back) envelope->refused = true;
  const bool heard = absl::IsCancelled(reason) ||
                     (envelope != nullptr && !envelope->has_reader);
  DropTask(task, reason, heard ? IfUnread::kIgnore : IfUnread::kReport, host);
}

Task Enclosed(Task&& task, EnvelopePtr envelope) {
  class Carrier final : public Holder<FutureCore, void> {
   public:
    explicit Carrier(Task&& carried) : task_(std::move(carried)) {}

    // The task reports its own error.
    bool Run(ExecutorCore* host) override {
      return FutureCore::Run(host) && succeeded_;
    }

   private:
    absl::Status Call(ExecutorCore* host) override {
      succeeded_ = TaskAccess::Run(task_, host);
      return absl::OkStatus();
    }

    void DestroyCallable() override { task_ = Task(); }

    Task task_;
    bool succeeded_ = false;
  };

  const auto carrier = Ref<FutureCore>::Adopt(new Carrier(std::move(task)));
  envelope->has_reader = false;
  carrier->Enclose(std::move(envelope));
  carrier->Abandon();
  return TaskAccess::ForFuture(carrier.get());
}

absl::Status EmptyTaskError() {
  return absl::InvalidArgumentError(
      "the Task is empty: it was already run or moved from");
}

}  // namespace drover::internal
