// Keeps a coroutine's frame safe from a race in the code of g++ 15.2 and later.
//
// The ramp is the part of a coroutine that its caller runs: it makes the frame,
// starts the body and returns the future. Those compilers keep a count in the
// frame, with one reference for the ramp and one for the body, and whoever
// drops the last destroys the promise and the parameters. The count is not
// atomic, yet the body may end on another thread before the ramp has returned.
// And 15.2 frees a frame that is destroyed, whatever the count, while the ramp
// may still be using it.
//
// Invariant: the count is only changed by one thread at a time, the body drops
// the last reference, and the memory lasts as long as the future's state.
//
// No code of ours runs after the ramp drops its reference, so a thread that
// wants to destroy the frame must poll the count to learn of that. It polls
// only once the ramp has called Leave, when the ramp has no user code left to
// run. Before that point it hands the coroutine back to the ramp's thread
// instead, which never has to wait.
//
// One window cannot be closed. At -O0 and -Og the ramp reads the count again
// after it has stored it, and must not do so in the few nanoseconds for which
// destroying the frame makes it zero. At -O0 the other thread pauses first, so
// a failure needs the ramp to be preempted between its store and its read, and
// to resume within those nanoseconds.
//
// The guard is never engaged for a coroutine that ends without suspending, nor
// with other compilers, and then does nothing.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_RAMP_GUARD_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_RAMP_GUARD_H_

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <new>

#include "drover/runtime/internal/coroutine/frame_memory.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

class RampGuard {
 public:
  RampGuard() = default;
  RampGuard(const RampGuard&) = delete;
  RampGuard& operator=(const RampGuard&) = delete;
  ~RampGuard() {
    if (engaged()) FrameMemory::Free(frame_memory_);
  }

  // Called in the ramp, when the coroutine first suspends. `first_awaiter` is
  // the frame's first, whose alignment is 1. The guard stays disengaged if that
  // is null, or if the frame does not have the expected layout.
  void Engage(std::coroutine_handle<> frame, void* first_awaiter,
              bool optimized) {
    auto* end = static_cast<unsigned char*>(first_awaiter);
    if (end == nullptr) return;
    // Two bytes before the awaiter is `needs_free`, which is 1, if the extra
    // byte is there. Otherwise it is a byte of `count`, which is 2.
    if (end[-2] == 1) --end;
    auto* const fields =
        reinterpret_cast<volatile FrameFields*>(end - kFieldBytes);
    if (fields->resume_index % 2 != 0 || fields->count != 2 ||
        fields->needs_free != 1) {
      return;
    }
    fields->needs_free = 0;
    count_ = &fields->count;
    frame_memory_ = frame.address();
    thread_ = &this_thread;
    optimized_ = optimized;
  }

  bool engaged() const { return count_ != nullptr; }

  // Whether another thread is in the ramp, and has yet to call Leave.
  bool IsHeldByAnotherThread() const {
    return engaged() && thread_ != &this_thread && state_ != State::kLeft;
  }

  // If another thread is still in the ramp, hands the coroutine to it and
  // returns true. That thread's call of Leave then returns true.
  bool TryHandBack() {
    State expected = State::kInside;
    return IsHeldByAnotherThread() &&
           state_.compare_exchange_strong(expected, State::kHandedBack);
  }

  // Called when the ramp is about to return. Returns true if another thread has
  // handed the coroutine back, in which case the caller must continue it.
  bool Leave() {
    if (!engaged()) return false;
    if (!optimized_) left_at_ = Now();
    return state_.exchange(State::kLeft) == State::kHandedBack;
  }

  // Destroys the frame. IsHeldByAnotherThread() must be false.
  void Destroy(std::coroutine_handle<> frame) {
    if (thread_ == &this_thread) {
      *count_ = 1;  // The ramp has returned, or is further up this stack.
    } else if (engaged()) {
      AwaitLastReference();
    }
    frame.destroy();
  }

  // Called by the promise's destructor. A ramp on this thread's stack has still
  // to drop its reference, and unoptimised code reads the count again after it
  // has. Either would destroy the frame a second time if it found zero.
  void OnPromiseDestroyed() {
    if (engaged()) *count_ = 2;
  }

 private:
  enum class State : uint8_t { kInside, kHandedBack, kLeft };

  // The fields that g++ puts just before a frame's first awaiter. With
  // exceptions, one more byte follows.
  struct FrameFields {
    uint16_t resume_index;
    uint16_t count;
    uint8_t needs_free;
  };
  static constexpr size_t kFieldBytes = offsetof(FrameFields, needs_free) + 1;

  void AwaitLastReference() const;

  volatile uint16_t* count_ = nullptr;
  void* frame_memory_ = nullptr;
  const ThreadContext* thread_ = nullptr;  // The thread that runs the ramp.
  Nanos left_at_ = 0;
  bool optimized_ = true;
  Atomic<State> state_{State::kInside};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_RAMP_GUARD_H_
