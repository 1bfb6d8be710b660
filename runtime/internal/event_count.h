// Lets threads sleep until a condition holds, at the price of one load to
// whoever makes it true while nobody is waiting.
//
//   for (;;) {                              condition = true;  // seq_cst
//     const auto ticket = event.Prepare();  event.NotifyAll();
//     if (condition) break;  // seq_cst
//     event.Wait(ticket, kNever);
//   }
//
// Either the waiter's check sees the condition or the notifier's load sees the
// flag that Prepare set, because all four accesses are sequentially consistent.

#ifndef DROVER_RUNTIME_INTERNAL_EVENT_COUNT_H_
#define DROVER_RUNTIME_INTERNAL_EVENT_COUNT_H_

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/futex.h"

namespace drover::internal {

class EventCount {
 public:
  using Ticket = uint32_t;

  Ticket Prepare() {
    return word_.fetch_or(kArmed, std::memory_order_seq_cst) | kArmed;
  }

  // Returns false once `deadline` has passed.
  bool Wait(Ticket ticket, Nanos deadline) const {
    return FutexWait(word_, ticket, deadline);
  }

  // The loop above. Returns `condition()`, which is false only at `deadline`.
  template <class Condition>
  bool Await(Condition condition, Nanos deadline) {
    while (!condition()) {
      const Ticket ticket = Prepare();
      if (condition()) break;
      if (!Wait(ticket, deadline)) return condition();
    }
    return true;
  }

  // Whether Wait would return at once.
  bool Notified(Ticket ticket) const {
    return word_.load(std::memory_order_relaxed) != ticket;
  }

  bool armed() const {
    return (word_.load(std::memory_order_seq_cst) & kArmed) != 0;
  }

  void NotifyAll() {
    if (Disarm()) FutexWakeAll(&word_);
  }

  // Wakes one waiter and disarms the event for all. The one that wakes must
  // therefore either Prepare again or call PassOn.
  void NotifyOne() {
    if (Disarm()) FutexWakeOne(&word_);
  }

  // Wakes one waiter whether or not the event is armed.
  void PassOn() {
    word_.fetch_add(2 * kArmed, std::memory_order_seq_cst);
    FutexWakeOne(&word_);
  }

 private:
  // The bits above this one count notifications.
  static constexpr uint32_t kArmed = 1;

  bool Disarm() {
    uint32_t word = word_.load(std::memory_order_seq_cst);
    while ((word & kArmed) != 0) {
      if (word_.compare_exchange_weak(word, word + kArmed,
                                      std::memory_order_seq_cst)) {
        return true;
      }
    }
    return false;
  }

  FutexWord word_{0};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_EVENT_COUNT_H_
