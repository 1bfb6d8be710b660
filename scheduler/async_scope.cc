#include "drover/scheduler/async_scope.h"

#include <cstdint>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/scheduler/internal/parallel/group.h"

namespace drover {

AsyncScope::AsyncScope(const Executor& executor)
    : group_(internal::Ref<internal::Group>::Adopt(new internal::Group(
          executor, {}, internal::Group::Role::kAsyncScope))) {}

AsyncScope::~AsyncScope() { group_->Close(); }

Future<void> AsyncScope::Drain() {
  group_->StopAccepting();
  return group_->WhenDone();
}

void AsyncScope::Cancel() { group_->CancelTasks(); }

int64_t AsyncScope::size() const { return group_->CountUnfinished(); }

absl::Status AsyncScope::Add(internal::GroupTask& task, TaskOptions* options) {
  return group_->Add(task, options);
}

}  // namespace drover
