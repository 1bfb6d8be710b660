// Lets threads sleep until a condition holds. While nobody is waiting, a
// notification costs only one load.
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

  // Runs the waiter's loop shown at the top of this file. Returns
  // `condition()`, which is false only if `deadline` has passed.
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

  // Like Await, for a condition that consumes a resource, such as a place in a
  // queue. NotifyOne announces each unit and wakes one waiter, so a thousand
  // waiters do not all wake to compete for it.
  template <class Condition>
  bool AwaitInLine(Condition condition, Nanos deadline) {
    in_line_.fetch_add(1, std::memory_order_seq_cst);
    const bool result = Await(condition, deadline);
    // NotifyOne clears kArmed although other waiters are still asleep, so later
    // notifications would skip them. Wake the next waiter, which sets the flag
    // again and may also find a unit to take.
    if (in_line_.fetch_sub(1, std::memory_order_seq_cst) > 1) {
      word_.fetch_add(2 * kArmed, std::memory_order_seq_cst);
      FutexWakeOne(&word_);
    }
    return result;
  }

  void NotifyOne() {
    if (Disarm()) FutexWakeOne(&word_);
  }

  // Wakes every thread in AwaitInLine. NotifyAll is not enough: it does nothing
  // while NotifyOne has left kArmed clear, and the one waiter that NotifyOne
  // woke may have a different condition from those still asleep.
  void NotifyLine() {
    if (in_line_.load(std::memory_order_seq_cst) == 0) return;
    word_.fetch_add(2 * kArmed, std::memory_order_seq_cst);
    FutexWakeAll(&word_);
  }

 private:
  // Set while a thread may be waiting. The higher bits count notifications.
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
