// Carries thread-local context, such as a trace id, along with tasks.
//
//   thread_local int trace_id;
//   drover::FixedPool<> pool(4, {.context = {
//       .capture = [] { return std::any(trace_id); },
//       .install = [](const std::any& id) {
//         trace_id = std::any_cast<int>(id);
//       }}});
//
// The context is captured where the work is asked for: in Execute, Submit,
// Then, Spawn, Schedule, Join or a loop, or where a coroutine suspends. It is
// installed for each run, on whichever thread that is, and what was there
// before is then put back.

#ifndef DROVER_RUNTIME_CONTEXT_HOOKS_H_
#define DROVER_RUNTIME_CONTEXT_HOOKS_H_

#include "drover/runtime/internal/base/standard.h"

#include <any>
#include <functional>

namespace drover {

// Set both hooks or neither. They may be called on any thread, concurrently.
struct ContextHooks {
  // Returns the calling thread's context.
  std::function<std::any()> capture = {};

  // Makes what `capture` returned the calling thread's context.
  std::function<void(const std::any&)> install = {};
};

}  // namespace drover

#endif  // DROVER_RUNTIME_CONTEXT_HOOKS_H_
