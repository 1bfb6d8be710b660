#ifndef DROVER_SCHEDULER_INTERNAL_POOL_PAUSE_GATE_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_PAUSE_GATE_H_

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Where a pool's workers wait between tasks while the pool is paused. They
// count as busy there, so no wake-up is meant for them and none can be lost.
class PauseGate {
 public:
  // Sequentially consistent.
  bool paused() const { return state_ == State::kPaused; }

  void Pause() { Change(State::kOpen, State::kPaused); }
  void Resume() { Change(State::kPaused, State::kOpen); }

  // A paused pool could never finish shutting down, so a shutdown calls this.
  void OpenForGood() {
    state_ = State::kOpenForGood;
    changed_.NotifyAll();
  }

  void WaitWhilePaused() {
    changed_.Await([this] { return !paused(); }, kNever);
  }

 private:
  enum class State : uint8_t { kOpen, kPaused, kOpenForGood };

  void Change(State from, State to) {
    if (state_.compare_exchange_strong(from, to)) changed_.NotifyAll();
  }

  Atomic<State> state_{State::kOpen};
  EventCount changed_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_PAUSE_GATE_H_
