// Installing and removing the user's thread-local context: see ContextHooks.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_CONTEXT_H_
#define DROVER_RUNTIME_INTERNAL_TASK_CONTEXT_H_

#include <any>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/task/shared_hooks.h"

namespace drover::internal {

// A context that was captured, and the hooks that understand it.
struct Context {
  // Calls `body` with the context installed, if there are hooks. Returns what
  // a hook threw, in which case `body` may not have run.
  absl::Status Run(const auto& body) const {
    return hooks ? RunInstalled(body) : body();
  }

  // Run, for a context that has hooks.
  absl::Status RunInstalled(absl::FunctionRef<absl::Status()> body) const;

  Ref<SharedHooks> hooks = {};
  std::any value = {};
};

// Calls `body` with the thread's own context back in place of those that
// Context::Run has installed further up the stack. Returns as Run does.
absl::Status RunWithoutContext(absl::FunctionRef<absl::Status()> body);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_CONTEXT_H_
