// How another library's coroutine awaits a Future.
//
// Invariant: of the thread that makes the future ready and the one that
// destroys the suspended frame, only the first to take the frame's handle acts.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_FOREIGN_COROUTINE_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_FOREIGN_COROUTINE_H_

#include <coroutine>
#include <utility>

#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/coroutine/await_result.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Resumes a frame when a future is ready. It is not part of the frame, which
// its owner may destroy while the future still points here.
class FrameResumer final : public RefCounted<FrameResumer>, private Listener {
 public:
  // Returns false, and will resume nothing, if `future` is ready already.
  bool Follow(FutureCore& future, std::coroutine_handle<> frame);

  // Returns whether that has kept the frame from being resumed. The result is
  // then discarded when it comes.
  bool Abandon() { return frame_.exchange(nullptr) != nullptr; }

 private:
  void OnReady(FutureCore& future) override;

  Atomic<void*> frame_{nullptr};
};

template <class T>
class AwaiterInForeignCoroutine {
 public:
  explicit AwaiterInForeignCoroutine(Future<T>&& future)
      : future_(std::move(future)) {}

  // Wrappers move an awaiter before they use it.
  AwaiterInForeignCoroutine(AwaiterInForeignCoroutine&&) noexcept = default;

  ~AwaiterInForeignCoroutine() {
    if (resumer_ && resumer_->Abandon()) FutureAccess::Release(future_);
  }

  bool await_ready() const { return future_.IsReady(); }

  bool await_suspend(std::coroutine_handle<> frame) {
    resumer_ = Ref<FrameResumer>::Adopt(new FrameResumer);
    return resumer_->Follow(*FutureAccess::Peek(future_), frame);
  }

  auto await_resume() {
    ResultOf<T> result = FutureAccess::Read(future_, awaited_.outcome);
    if (!awaited_.outcome.sink)
      return MakeAwaitResult<T>(std::move(result), nullptr);
    awaited_.errors = ErrorsIn(result);
    return MakeAwaitResult<T>(std::move(result), &awaited_);
  }

 private:
  Future<T> future_;
  Ref<FrameResumer> resumer_;
  AwaitedOutcome awaited_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_FOREIGN_COROUTINE_H_
