#ifndef DROVER_SYNC_INTERNAL_PERMIT_METER_H_
#define DROVER_SYNC_INTERNAL_PERMIT_METER_H_

#include <cstdint>
#include <deque>
#include <functional>

#include "drover/runtime/extension.h"
#include "drover/scheduler/timers.h"
#include "drover/scheduler/usage.h"
#include "drover/sync/internal/permit_observer.h"

namespace drover::sync_internal {

// Measures the use of a semaphore, for a SizeSearch. Thread-safe.
class PermitMeter final : public PermitObserver {
 public:
  explicit PermitMeter(const Timers& timers) : clock_(timers.clock()) {}

  int64_t Now() override;
  void OnGranted(int64_t waited) override;
  void OnReleased() override;
  void OnTurnedAway() override;
  void OnFailed();

  // Leaves out Usage::waiting, which the semaphore knows.
  Usage Read();

 private:
  // Brings the totals up to now, and returns that time. It needs `mutex_`.
  int64_t Advance();

  const std::function<Timers::TimePoint()> clock_;
  extension::Mutex mutex_;
  Usage usage_;
  // When each permit that is out was granted. A permit does not say which of
  // them it is, so a release is taken for that of the oldest. That gives the
  // right mean, and the right lengths if all calls are alike.
  std::deque<int64_t> granted_at_;
};

}  // namespace drover::sync_internal

#endif  // DROVER_SYNC_INTERNAL_PERMIT_METER_H_
