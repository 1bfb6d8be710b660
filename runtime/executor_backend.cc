#include "drover/runtime/executor_backend.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/backend/backend_core.h"
#include "drover/runtime/internal/base/console.h"
#include "drover/runtime/internal/base/ref.h"

namespace drover {

Executor MakeExecutor(std::shared_ptr<ExecutorBackend> backend,
                      BackendOptions options) {
  if (backend == nullptr) internal::Die("MakeExecutor() was given no backend");
  const int parallelism = backend->parallelism();
  if (parallelism < 1) {
    internal::Die(absl::StrCat("an ExecutorBackend's parallelism (",
                               parallelism, ") must be at least 1"));
  }
  if (!options.context.capture != !options.context.install) {
    internal::Die("an executor's context needs both capture and install");
  }
  return Executor(
      internal::Ref<internal::ExecutorCore>::Adopt(new internal::BackendCore(
          std::move(backend), parallelism, std::move(options))));
}

BackendThreadScope::BackendThreadScope(const Executor& executor)
    : executor_(executor),
      outer_(std::exchange(internal::this_thread.executor,
                           internal::CoreOf(executor))),
      scope_(nullptr, internal::CoreOf(executor)) {
  if (!internal::CoreOf(executor)->has_backend()) {
    internal::Die("a BackendThreadScope needs an executor from MakeExecutor()");
  }
}

BackendThreadScope::~BackendThreadScope() {
  internal::this_thread.executor = outer_;
}

}  // namespace drover
