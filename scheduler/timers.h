// Setting timers: what the pools that have timers, ManualExecutor and the
// ScheduledExecutor handle have in common. Every member is thread-safe.
//
//   drover::Future<int> later = timers.Schedule(absl::Seconds(5), Count);
//   drover::Future<void> beat = timers.ScheduleAtFixedRate(
//       absl::ZeroDuration(), absl::Seconds(1), Ping);
//   beat.Cancel();
//
// Timers start in order of their deadlines, ties in order of submission, and
// never early. A queue policy such as PriorityQueue orders those that are due.
// Timers follow the monotonic clock. A delay of zero or less means now, and a
// huge or infinite one never. A timer that is cancelled is removed at once.
//
// At max_timers the rejection policy applies, and DiscardOldest evicts the
// timer that is due first.

#ifndef DROVER_SCHEDULER_TIMERS_H_
#define DROVER_SCHEDULER_TIMERS_H_

#include <chrono>
#include <functional>
#include <type_traits>
#include <utility>

#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/runtime/task_options.h"
#include "drover/scheduler/internal/timers/timer.h"
#include "drover/scheduler/internal/timers/timer_queue.h"
#include "drover/scheduler/timer_options.h"

namespace drover {

class Timers {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  // The time that timers go by. On a ManualExecutor it is virtual.
  TimePoint Now() const;

  // Now, as a function that may outlive the executor.
  std::function<TimePoint()> clock() const;

  // Like Submit, once `delay` has passed. The timeout of `options` starts when
  // the timer is due.
  template <class F>
  auto Schedule(absl::Duration delay, F&& f) const {
    return OnceAfter(delay, NewMetadata(), std::forward<F>(f));
  }

  template <class F>
  auto Schedule(absl::Duration delay, F&& f, TaskOptions options) const {
    return OnceAfter(delay, NewMetadata(std::move(options)),
                     std::forward<F>(f));
  }

  template <class F>
  auto ScheduleAt(TimePoint time, F&& f) const {
    return OnceAt(time, NewMetadata(), std::forward<F>(f));
  }

  template <class F>
  auto ScheduleAt(TimePoint time, F&& f, TaskOptions options) const {
    return OnceAt(time, NewMetadata(std::move(options)), std::forward<F>(f));
  }

  // The delay is worked out now, so a later step of the wall clock has no
  // effect.
  template <class F>
  auto ScheduleAt(absl::Time time, F&& f) const {
    return Schedule(time - queue_->executor().WallClock(), std::forward<F>(f));
  }

  template <class F>
  auto ScheduleAt(absl::Time time, F&& f, TaskOptions options) const {
    return Schedule(time - queue_->executor().WallClock(), std::forward<F>(f),
                    std::move(options));
  }

  // The two periodic forms run `f` until the future is cancelled or the
  // executor is shut down, and the future then gives kCancelled. Runs never
  // overlap; if `f` returns a future, the run lasts until that is ready. A
  // period that is not positive, or a negative jitter, gives kInvalidArgument.

  // Runs `f` after `first` plus whole periods, so it does not drift.
  template <class F>
  Future<void> ScheduleAtFixedRate(absl::Duration first, absl::Duration period,
                                   F&& f,
                                   const TimerOptions& options = {}) const {
    return Repeat(first, period, Spacing::kFixedRate, std::forward<F>(f),
                  options);
  }

  // Runs `f` after `first`, and then `gap` after each run has ended.
  template <class F>
  Future<void> ScheduleWithFixedDelay(absl::Duration first, absl::Duration gap,
                                      F&& f,
                                      const TimerOptions& options = {}) const {
    return Repeat(first, gap, Spacing::kFixedDelay, std::forward<F>(f),
                  options);
  }

  // Moves a timer of this executor to `delay` from now, in constant time and
  // without allocating. A periodic one goes on from there. Returns false if it
  // has come due, or is running or finished.
  template <class T>
  bool Reschedule(const Future<T>& timer, absl::Duration delay) const {
    return Move(internal::FutureAccess::Peek(timer), delay);
  }

 protected:
  explicit Timers(internal::TimerQueue& queue) : queue_(&queue) {}
  Timers(const Timers&) = default;
  Timers& operator=(const Timers&) = default;
  ~Timers() = default;

 private:
  friend class ScheduledExecutor;

  using Spacing = internal::PeriodicTimer::Spacing;

  internal::MetadataPtr NewMetadata() const {
    return queue_->executor().NewMetadata();
  }
  internal::MetadataPtr NewMetadata(TaskOptions&& options) const {
    return queue_->executor().NewMetadataForLater(std::move(options));
  }

  template <class F>
  auto OnceAfter(absl::Duration delay, internal::MetadataPtr metadata,
                 F&& f) const {
    const internal::Nanos now = queue_->executor().Clock();
    return Once(internal::After(now, internal::ToNanos(delay)), now,
                std::move(metadata), std::forward<F>(f));
  }

  template <class F>
  auto OnceAt(TimePoint time, internal::MetadataPtr metadata, F&& f) const {
    return Once(std::chrono::nanoseconds(time.time_since_epoch()).count(),
                queue_->executor().Clock(), std::move(metadata),
                std::forward<F>(f));
  }

  template <class F>
  auto Once(internal::Nanos deadline, internal::Nanos now,
            internal::MetadataPtr metadata, F&& f) const {
    static_assert(internal::TaskBody<std::decay_t<F>>,
                  "Schedule() needs a callable that takes nothing or a "
                  "std::stop_token");
    using State = internal::FutureState<internal::Timer, std::decay_t<F>>;
    auto* const timer = new State(std::in_place, std::forward<F>(f));
    timer->set_metadata(std::move(metadata));
    auto future =
        internal::FutureAccess::AdoptStarted<typename State::Value>(timer);
    timer->set_deadline(deadline);
    queue_->Arm(*timer, now);
    return future;
  }

  template <class F>
  Future<void> Repeat(absl::Duration first, absl::Duration period,
                      Spacing spacing, F&& f,
                      const TimerOptions& options) const {
    static_assert(internal::TaskBody<std::decay_t<F>>,
                  "a periodic task must take nothing or a std::stop_token");
    auto* const timer =
        new internal::VoidState<internal::PeriodicTimer, std::decay_t<F>>(
            std::in_place, std::forward<F>(f), period, spacing, options);
    auto future = internal::FutureAccess::AdoptStarted<void>(timer);
    ArmPeriodic(*timer, first, period, options);
    return future;
  }

  void ArmPeriodic(internal::Timer& timer, absl::Duration first,
                   absl::Duration period, const TimerOptions& options) const;
  bool Move(internal::FutureCore* future, absl::Duration delay) const;

  internal::TimerQueue* queue_;
};

// A handle to a scheduled executor or a ManualExecutor: an Executor with
// timers.
class ScheduledExecutor : public Executor, public Timers {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  ScheduledExecutor(const Timers& timers)
      : Executor(internal::Ref<internal::ExecutorCore>::Share(
            &timers.queue_->executor())),
        Timers(timers) {}

  // Returns a uniformly random duration from zero to `most`. On a
  // ManualExecutor it follows from the seed.
  absl::Duration RandomDuration(absl::Duration most) const {
    return absl::Nanoseconds(queue_->Jitter(internal::ToNanos(most)));
  }

 protected:
  // Takes the reference to a new executor.
  explicit ScheduledExecutor(internal::TimerQueue& queue)
      : Executor(
            internal::Ref<internal::ExecutorCore>::Adopt(&queue.executor())),
        Timers(queue) {}
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_TIMERS_H_
