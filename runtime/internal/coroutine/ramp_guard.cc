#include "drover/runtime/internal/coroutine/ramp_guard.h"

#include <coroutine>
#include <cstdint>

#include "drover/runtime/internal/backoff.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {
namespace {

// The fields that g++ puts just before a frame's first awaiter.
struct FrameFields {
  uint16_t resume_index;
  uint16_t count;
  uint8_t needs_free;
  uint8_t body_has_started;
};

}  // namespace

// Access is volatile, since the compiler knows these bytes by another type.
void RampGuard::Engage(std::coroutine_handle<> frame, void* first_awaiter) {
  volatile FrameFields& fields =
      *(static_cast<FrameFields*>(first_awaiter) - 1);
  if (fields.resume_index != 2 || fields.count != 2 || fields.needs_free != 1 ||
      fields.body_has_started != 0) {
    return;
  }
  fields.needs_free = 0;
  count_ = &fields.count;
  frame_memory_ = frame.address();
  thread_ = &this_thread;
}

void RampGuard::TakeLastReference() {
  if (thread_ == &this_thread) {
    *count_ = 1;  // The ramp has returned, or is further up this stack.
    return;
  }
  for (Backoff backoff; *count_ != 1;) backoff.Wait();
}

}  // namespace drover::internal
