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

#ifndef DROVER_RUNTIME_INTERNAL_SYNC_EVENT_COUNT_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_EVENT_COUNT_H_

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/futex.h"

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

  // Await, for a condition that takes something of which NotifyOne announces
  // one at a time. A thousand waiters then do not all wake for one.
  template <class Condition>
  bool AwaitInLine(Condition condition, Nanos deadline) {
    in_line_.fetch_add(1, std::memory_order_seq_cst);
    const bool result = Await(condition, deadline);
    // NotifyOne disarms the event for all. So the next in line must arm it
    // again, and there may be something for that one too.
    if (in_line_.fetch_sub(1, std::memory_order_seq_cst) > 1) {
      word_.fetch_add(2 * kArmed, std::memory_order_seq_cst);
      FutexWakeOne(&word_);
    }
    return result;
  }

  void NotifyOne() {
    if (Disarm()) FutexWakeOne(&word_);
  }

  // NotifyAll, for those in line. They may be asleep while NotifyOne has the
  // event disarmed, and the one that it woke may not share their condition.
  void NotifyLine() {
    if (in_line_.load(std::memory_order_seq_cst) == 0) return;
    word_.fetch_add(2 * kArmed, std::memory_order_seq_cst);
    FutexWakeAll(&word_);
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
  Atomic<int> in_line_{0};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_EVENT_COUNT_H_
