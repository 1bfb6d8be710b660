#include "drover/sync/internal/permit_meter.h"

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"
#include "drover/runtime/histogram.h"

namespace drover::sync_internal {
namespace {

void Record(Histogram& histogram, int64_t nanos) {
  ++histogram.counts[Histogram::BucketOf(nanos)];
  histogram.sum += absl::Nanoseconds(nanos);
}

}  // namespace

int64_t PermitMeter::Now() {
  return std::chrono::nanoseconds(clock_().time_since_epoch()).count();
}

int64_t PermitMeter::Advance() {
  const int64_t now = Now();
  usage_.busy_time += usage_.running * (absl::Nanoseconds(now) - usage_.time);
  usage_.time = absl::Nanoseconds(now);
  return now;
}

void PermitMeter::OnGranted(int64_t waited) {
  const extension::MutexLock lock(mutex_);
  granted_at_.push_back(Advance());
  usage_.peak = std::max(usage_.peak, ++usage_.running);
  Record(usage_.wait, waited);
}

void PermitMeter::OnReleased() {
  const extension::MutexLock lock(mutex_);
  Record(usage_.run, Advance() - granted_at_.front());
  granted_at_.pop_front();
  --usage_.running;
  ++usage_.ended;
  // A call that a time-out cuts short never reaches its NoteFailure. As a
  // success, it would make an overloaded backend look fast.
  if (extension::IsInCancelledCoroutine()) ++usage_.failed;
}

void PermitMeter::OnTurnedAway() {
  const extension::MutexLock lock(mutex_);
  ++usage_.turned_away;
}

void PermitMeter::OnFailed() {
  const extension::MutexLock lock(mutex_);
  ++usage_.failed;
}

Usage PermitMeter::Read() {
  const extension::MutexLock lock(mutex_);
  Advance();
  const Usage reading = usage_;
  usage_.peak = usage_.running;
  return reading;
}

}  // namespace drover::sync_internal
