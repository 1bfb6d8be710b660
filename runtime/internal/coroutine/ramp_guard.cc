#include "drover/runtime/internal/coroutine/ramp_guard.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {
namespace {

// This pause is much longer than an interrupt, and yet adds little to the
// running time of a debug build.
constexpr std::chrono::nanoseconds kPause = std::chrono::microseconds(100);

}  // namespace

void RampGuard::AwaitLastReference() const {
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
