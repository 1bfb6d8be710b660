#include "drover/runtime/internal/task/thread_context.h"

#include <cstddef>
#include <vector>

#include "drover/runtime/internal/os/compiler.h"

namespace drover::internal {

// A first-in first-out queue that allocates nothing until it is used.
class DeferredCalls {
 public:
  struct Call {
    void (*function)(FutureCore&);
    FutureCore* future;
  };

  void Add(Call call) { calls_.push_back(call); }

  // A deferred call may add more calls, or re-enter RunAll by waiting.
  void RunAll() {
    while (next_ < calls_.size()) {
      const Call call = calls_[next_++];
      if (2 * next_ >= calls_.size()) {
        calls_.erase(calls_.begin(),
                     calls_.begin() + static_cast<std::ptrdiff_t>(next_));
        next_ = 0;
      }
      call.function(*call.future);
    }
  }

 private:
  std::vector<Call> calls_;
  size_t next_ = 0;
};

DROVER_NOINLINE void CallDeepest(void (*call)(FutureCore&),
                                 FutureCore& future) {
  if (NestedCallIsDeferred()) return this_thread.deferred->Add({call, &future});
  DeferredCalls deferred;
  this_thread.deferred = &deferred;
  call(future);
  deferred.RunAll();
  this_thread.deferred = nullptr;
}

void RunDeferredCalls() { this_thread.deferred->RunAll(); }

}  // namespace drover::internal
