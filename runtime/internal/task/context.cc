#include "drover/runtime/internal/task/context.h"

#include <any>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/context_hooks.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

// What one set of hooks found on this thread before it installed anything.
struct DisplacedContext {
  const ContextHooks& hooks;
  const std::any& value;
  const DisplacedContext* outer;
};

namespace {

// Calls `body` with `value` installed. Meanwhile the thread's list of displaced
// contexts is what `list` returns, given the context that `value` displaced.
template <class List>
absl::Status RunWith(const ContextHooks& hooks, const std::any& value,
                     List list, absl::FunctionRef<absl::Status()> body) {
  return CatchAsStatus([&] {
    const std::any before = hooks.capture();
    const DisplacedContext displaced = {hooks, before, this_thread.displaced};
    const absl::Cleanup unlist = [&] {
      this_thread.displaced = displaced.outer;
    };
    this_thread.displaced = list(displaced);
    hooks.install(value);
    absl::Status status = body();
    hooks.install(before);
    return status;
  });
}

}  // namespace

absl::Status Context::RunInstalled(
    absl::FunctionRef<absl::Status()> body) const {
  // Only the outermost use of these hooks displaces the thread's own context,
  // so a nested use adds nothing to the list.
  const auto list = [](const DisplacedContext& displaced) {
    const DisplacedContext* same = displaced.outer;
    while (same != nullptr && &same->hooks != &displaced.hooks) {
      same = same->outer;
    }
    return same != nullptr ? displaced.outer : &displaced;
  };
  return RunWith(*hooks, value, list, body);
}

absl::Status RunWithoutContext(absl::FunctionRef<absl::Status()> body) {
  const DisplacedContext* const innermost = this_thread.displaced;
  if (innermost == nullptr) return body();
  return RunWith(
      innermost->hooks, innermost->value,
      [=](const DisplacedContext& /*job's*/) { return innermost->outer; },
      [&] { return RunWithoutContext(body); });
}

}  // namespace drover::internal
