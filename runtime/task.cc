#include "drover/runtime/task.h"

#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/console.h"
#include "drover/runtime/internal/envelope.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/task_access.h"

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

Priority Task::priority() const {
  const internal::Envelope* const envelope =
      *this ? internal::TaskAccess::EnvelopeOf(*this) : nullptr;
  return envelope != nullptr ? envelope->options.priority : Priority::kNormal;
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
