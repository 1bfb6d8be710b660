// An executor's timers that have not come due, in real or in virtual time.
//
// It keeps the wheel and its lock, and does all the arming, moving and
// cancelling. Its executor decides when to look for timers that are due, and
// where those go.
//
// Invariant: while a timer that was armed has not ended, the executor is alive.
// All such timers share one reference to it.

#ifndef DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_QUEUE_H_
#define DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_QUEUE_H_

#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/internal/pool/fork_detector.h"
#include "drover/scheduler/internal/timers/timer.h"
#include "drover/scheduler/internal/timers/timer_wheel.h"

namespace drover::internal {

// Thread-safe.
class TimerQueue {
 public:
  enum class ArmResult : uint8_t {
    kArmed,
    kFull,
    kNoThread,
    kClosed,
    kCancelled
  };

  // What differs between executors.
  class Delegate {
   public:
    // A random time, evenly from 0 to `most`, which is positive.
    virtual Nanos Jitter(Nanos most) = 0;

    // Deals with the task of a timer that Arm could not simply take.
    virtual void OnNotArmed(Task& timer) = 0;

    // Refuses a timer whose arguments are wrong.
    virtual void OnInvalid(Timer& timer, absl::string_view problem) = 0;

    // next_work() may have fallen. `rearmed` says that the calling thread has
    // just run the timer.
    virtual void OnArmed(bool /*rearmed*/) {}

    // Gives kArmed if there may be one more timer. It is called under the lock.
    virtual ArmResult Admit(int64_t /*unfinished*/, bool /*over_bound*/) const {
      return ArmResult::kArmed;
    }

    // A timer has ended. This may be called under the lock.
    virtual void OnEnded(bool /*emptied_wheel*/) {}

   protected:
    ~Delegate() = default;
  };

  // With a `fork_detector`, the queue does nothing in a forked child.
  TimerQueue(ExecutorCore& executor, Delegate& delegate,
             const ProcessForkDetector* fork_detector)
      : executor_(executor),
        delegate_(delegate),
        fork_detector_(fork_detector) {}

  ExecutorCore& executor() const { return executor_; }
  Nanos Jitter(Nanos most) { return most > 0 ? delegate_.Jitter(most) : 0; }

  // --- For Timers, and for the timers themselves ---

  // These take the producer's reference to `timer`. A refusal goes to its
  // future.
  void Arm(Timer& timer, Nanos now);
  void Refuse(Timer& timer, absl::string_view problem) {
    delegate_.OnInvalid(timer, problem);
  }

  // Puts a periodic timer that has run back in the wheel, and unclaims it.
  // Returns false if it is not to run again.
  bool Rearm(Timer& timer, Nanos deadline, Nanos now);

  // Gives `timer` a new deadline if it is in this wheel.
  bool Move(Timer& timer, Nanos deadline, Nanos now);

  // Stops counting a timer that has ended, and unlinks a cancelled one.
  void Forget(Timer& timer);

  // --- For the executor ---

  // One attempt at Arm. It takes the reference only if it succeeds.
  ArmResult TryArm(Timer& timer, bool over_bound, Nanos now);

  // When QueueDue will next have something to do. Sequentially consistent.
  Nanos next_work() const { return next_work_; }

  // No timer is due before this.
  Nanos NextDeadline() const;

  // The deadline of `future`, or kNever if it is no timer in this wheel.
  Nanos DeadlineOf(FutureCore& future) const;

  // Passes one batch of the timers that are due to `enqueue`, in order and
  // under the lock. That takes the task and returns true, or leaves it to stay
  // due. Returns whether another call may find more. Unless it is to
  // `wait_for_lock`, it does nothing while another thread has that.
  bool QueueDue(Nanos now, absl::FunctionRef<bool(Task&)> enqueue,
                bool wait_for_lock = true);

  // These pass the wheel's reference to the caller. PopEarliest returns null if
  // the wheel is empty.
  Timer* PopEarliest();
  void PopAll(std::vector<Task>& tasks);

  // After a shutdown has begun. Cancels the periodic timers.
  void OnShutdown();

  // Cancels the timers that are due after `now`, and any that are set for later
  // from here on.
  void CancelLaterThan(Nanos now);

  // No timer enters or leaves the wheel for as long as the result is held.
  std::unique_lock<Mutex> Lock() const { return std::unique_lock(mutex_); }

  // Sets `timers` and `oldest_wait`, and adds to `cancelled`.
  void AddStats(PoolStats& stats) const;

 private:
  bool forked() const {
    return fork_detector_ != nullptr && fork_detector_->forked();
  }
  bool running() const { return executor_.state() == PoolState::kRunning; }

  void CancelIf(absl::FunctionRef<bool(const Timer&)> doomed);

  // These need `mutex_`.
  Ref<ExecutorCore> Uncount(int64_t timers);
  void PublishNextWork();

  ExecutorCore& executor_;
  Delegate& delegate_;
  const ProcessForkDetector* const fork_detector_;
  Atomic<Nanos> next_work_{kNever};  // Written under `mutex_`.

  mutable Mutex mutex_;
  int64_t counted_ = 0;    // The timers that share the reference.
  int64_t cancelled_ = 0;  // Those that were cancelled while in the wheel.
  bool refuses_later_ = false;
  TimerWheel wheel_;

  // Timers that have ended but are still in `counted_`.
  alignas(kFalseSharingRange) Atomic<int64_t> finished_{0};
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_QUEUE_H_
