#include "drover/runtime/task.h"

#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/console.h"
#include "drover/runtime/internal/envelope.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/holder.h"

namespace drover {

using internal::ExecutorCore;
using internal::FutureCore;

constinit const Task::Ops Task::kFutureOps = {
    .run =
        [](void* storage, ExecutorCore* host) {
          FutureCore* const future = Stored<FutureCore*>(storage);
          if (!future->word().Claim()) {  // Cancelled.
            future->DropRef();
            return true;
          }
          if (future->Expired(host)) {
            future->Fail(internal::ExpiredError());
            return true;
          }
          const bool succeeded = future->Run(host);
          future->Complete();
          return succeeded;
        },
    .relocate = nullptr,
    .destroy =
        [](void* storage) {
          Stored<FutureCore*>(storage)->Drop(internal::CancelledBeforeStart());
        },
    .has_future = true,
};

void internal::DropTask(Task& task, const absl::Status& reason,
                        IfUnread if_unread, ExecutorCore* host) {
  if (FutureCore* const future = TaskAccess::TakeFuture(task)) {
    future->Drop(reason, if_unread, host);
  } else {
    task = Task();
  }
}

void internal::DropRefused(Task& task, const absl::Status& reason,
                           ExecutorCore* host) {
  Envelope* const envelope = TaskAccess::EnvelopeOf(task);
  if (envelope != nullptr && !envelope->handed_back) envelope->refused = true;
  const bool heard = absl::IsCancelled(reason) ||
                     (envelope != nullptr && !envelope->has_reader);
  DropTask(task, reason, heard ? IfUnread::kIgnore : IfUnread::kReport, host);
}

Task internal::Enclosed(Task&& task, EnvelopePtr envelope) {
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

Priority Task::priority() const {
  const internal::Envelope* const envelope =
      *this ? internal::TaskAccess::EnvelopeOf(*this) : nullptr;
  return envelope != nullptr ? envelope->options.priority : Priority::kNormal;
}

absl::Status internal::EmptyTaskError() {
  return absl::InvalidArgumentError(
      "the Task is empty: it was already run or moved from");
}

void Task::operator()() {
  if (ops_ == 0) {
    internal::Die("ran an empty Task: it was already run or moved from");
  }
  Task task = std::move(*this);  // The callable may destroy or reuse `*this`.
  internal::TaskAccess::Run(task, nullptr);
}

void Task::ReportFailure(ExecutorCore* host, const absl::Status& error) {
  if (!internal::AnswersShutdown(host, error)) {
    internal::ReportError(host, error);
  }
}

}  // namespace drover
