#include "drover/runtime/internal/coroutine/ramp_guard.h"

#include <algorithm>
#include <chrono>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <thread>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {
namespace {

// The fields that g++ puts just before a frame's first awaiter, as they are at
// that suspension. With exceptions, one more byte follows, which is zero.
struct FrameFields {
  uint16_t resume_index = 2;
  uint16_t count = 2;
  bool needs_free = true;
};

constexpr size_t kFieldBytes = offsetof(FrameFields, needs_free) + 1;

// This pause is much longer than an interrupt, and yet adds little to the
// running time of a debug build.
constexpr std::chrono::nanoseconds kPause = std::chrono::microseconds(100);

}  // namespace

void RampGuard::Engage(std::coroutine_handle<> frame, void* first_awaiter,
                       bool optimized) {
  auto* end = static_cast<unsigned char*>(first_awaiter);
  if (end[-1] == 0) --end;
  unsigned char* const fields = end - kFieldBytes;
  constexpr FrameFields kExpected;
  // The comparison stops short of the padding.
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
  if (std::memcmp(fields, &kExpected, kFieldBytes) != 0) return;
  fields[offsetof(FrameFields, needs_free)] = 0;
  count_ = reinterpret_cast<uint16_t*>(fields + offsetof(FrameFields, count));
  frame_memory_ = frame.address();
  thread_ = &this_thread;
  optimized_ = optimized;
}

void RampGuard::TakeLastReference() {
  if (thread_ == &this_thread) {
    *count_ = 1;  // The ramp has returned, or is further up this stack.
    return;
  }
  constexpr int kMaxPolls = 1'000;
  int polls = 0;
  for (; *count_ != 1; polls = std::min(polls + 1, kMaxPolls)) {
    // Yielding would not do: the ramp's thread may have a lower priority.
    polls < kMaxPolls ? CpuRelax() : std::this_thread::sleep_for(kPause);
  }
  if (optimized_) return;
  const std::chrono::nanoseconds since(polls > 0 ? 0 : Now() - left_at_);
  std::this_thread::sleep_for(kPause - since);
}

}  // namespace drover::internal
