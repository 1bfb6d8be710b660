#include "drover/runtime/internal/coroutine/foreign_coroutine.h"

#include <coroutine>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/callback.h"

namespace drover::internal {

bool FrameResumer::Follow(FutureCore& future, std::coroutine_handle<> frame) {
  frame_ = frame.address();
  AddRef();  // For OnReady.
  if (future.Listen(*this)) return true;
  frame_ = nullptr;
  DropRef();
  return false;
}

void FrameResumer::OnReady(FutureCore& future) {
  void* const frame = frame_.exchange(nullptr);
  DropRef();
  if (frame == nullptr) return future.DiscardResult();
  RunCallback([frame] {
    return CatchAsStatus(
        [frame] { std::coroutine_handle<>::from_address(frame).resume(); });
  });
}

}  // namespace drover::internal
