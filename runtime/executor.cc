#include "drover/runtime/executor.h"

#include "drover/runtime/internal/executor_core.h"

namespace drover::internal {

ExecutorCore* CoreOf(const Executor& executor) { return executor.core_.get(); }

}  // namespace drover::internal
