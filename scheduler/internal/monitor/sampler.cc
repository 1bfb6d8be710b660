#include "drover/scheduler/internal/monitor/sampler.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/os/compiler.h"

namespace drover::internal {

namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

}  // namespace

DROVER_NOINLINE uint32_t Sampler::Stamp() {
  constexpr Nanos kSpacing = 100'000;
  const Nanos now = Now();
  const int64_t weight = period_.load(kRelaxed);
  const uint32_t stamped = stamped_.load(kRelaxed);
  const int32_t in_flight =
      std::clamp(static_cast<int32_t>(stamped - taken_.load(kRelaxed)), 0, 63);

  // Choose the length of the next stretch, and which of its tasks is the
  // sample.
  const Nanos elapsed = std::max<Nanos>(now - last_.load(kRelaxed), 1);
  int64_t period = std::min(
      {gap_.load(kRelaxed) * kSpacing / elapsed, 2 * weight, int64_t{1024}});
  period = std::max(period, int64_t{1} << in_flight / 3);
  const auto dice = static_cast<int64_t>(
      static_cast<uint64_t>(now) * 0x9E3779B97F4A7C15 >> 33);
  const int64_t offset = dice % period;
  const auto gap = static_cast<int32_t>(rest_.load(kRelaxed) + offset + 1);
  last_.store(now, kRelaxed);
  period_.store(static_cast<int32_t>(period), kRelaxed);
  rest_.store(static_cast<int32_t>(period - offset - 1), kRelaxed);
  gap_.store(gap, kRelaxed);
  left_.store(gap, kRelaxed);
  return Store({now, weight});
}

uint32_t Sampler::Store(Sample sample) {
  const uint32_t stamped = stamped_.load(kRelaxed);
  for (uint32_t i = 0; i < enqueued_.size(); ++i) {
    const auto index = static_cast<uint32_t>((stamped + i) % enqueued_.size());
    Atomic<Nanos>& slot = enqueued_[index];
    // Acquire: pairs with the release in TakeTagged.
    if (Nanos free = 0; slot.load(kRelaxed) == 0 &&
                        slot.compare_exchange_strong(
                            free, sample.enqueued, std::memory_order_acquire)) {
      weights_[index] = static_cast<int32_t>(sample.weight);
      stamped_.fetch_add(1, kRelaxed);
      return index + 1;
    }
  }
  return 0;
}

DROVER_NOINLINE Sample Sampler::TakeTagged(uint32_t tag) {
  Atomic<Nanos>& slot = enqueued_[tag - 1];
  const Sample sample = {slot.load(std::memory_order_relaxed),
                         weights_[tag - 1]};
  slot.store(0, std::memory_order_release);
  taken_.fetch_add(1, std::memory_order_relaxed);
  return sample;
}

Nanos Sampler::OldestSample() const {
  Nanos oldest = kNever;
  for (const Atomic<Nanos>& slot : enqueued_) {
    const Nanos enqueued = slot.load(kRelaxed);
    if (enqueued != 0) oldest = std::min(oldest, enqueued);
  }
  return oldest;
}

Nanos OldestWaitEstimator::Estimate(const Look& look, Nanos now) {
  const MutexLock lock(mutex_);
  Nanos enqueued = kNever;
  if (look.any_waiting) {
    enqueued = look.oldest_sample != kNever
                   ? look.oldest_sample
                   : std::max(look.latest_sample, looked_at_);
    // If no worker has taken a step since the previous call, the task that was
    // oldest then is still queued.
    if (look.steps == steps_) enqueued = std::min(enqueued, enqueued_);
    // A sample from before the queues were last seen empty is only the stale
    // entry of a task that a waiting worker has already run.
    enqueued = std::max(enqueued, last_seen_empty_);
  } else {
    last_seen_empty_ = now;
  }
  looked_at_ = now;
  steps_ = look.steps;
  enqueued_ = enqueued;
  return std::max<Nanos>(now - enqueued, 0);
}

}  // namespace drover::internal
