// The state machine of a future, and its reference count, in one word.
//
//   unclaimed --Claim, Dequeue, ClaimQueued, Cancel--> claimed --> ready
//       ^------------------- Unclaim (periodic) ----------'
//
// Invariant: only the thread that claimed the future touches its callable or
// writes its result, and nobody reads the result before it is ready.
//
// Apart from that, a future is "queued" while a pool counts it as waiting. The
// thread that clears the flag settles the pool's accounts. That is usually the
// worker that pops the task, but a worker that waits for the future may get
// there first, which leaves a stale entry in the queue.
//
// Every change is sequentially consistent: each owner sees what earlier ones
// wrote, and the state can be the condition of an EventCount.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_WORD_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_WORD_H_

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/futex.h"

namespace drover::internal {

class FutureWord;

// See helper.cc. Only uses the address.
void NotifyWatcher(const FutureWord* word);

class FutureWord {
 public:
  class Snapshot {
   public:
    bool claimed() const { return Has(kClaimed); }
    bool ready() const { return Has(kReady); }
    bool queued() const { return Has(kQueued); }
    bool queued_locally() const { return Has(kLocal); }
    bool cancelled() const { return Has(kCancelled); }
    bool has_listener() const { return Has(kListened); }
    bool abandoned() const { return Has(kAbandoned); }

    friend bool operator==(Snapshot, Snapshot) = default;

   private:
    friend class FutureWord;
    explicit Snapshot(uint32_t bits) : bits_(bits) {}
    bool Has(uint32_t flag) const { return (bits_ & flag) != 0; }

    uint32_t bits_;
  };

  // The functions that return a Snapshot return the state before the call.
  Snapshot Load() const {
    return Snapshot(word_.load(std::memory_order_seq_cst));
  }

  bool Claim() { return !Set(kClaimed).claimed(); }

  // Offers the future to waiting workers. `local` is for the pool's own use.
  void Enqueue(bool local) {
    UpdateAndWake([=](uint32_t bits) {
      return (bits & ~kLocal) | kQueued | (local ? kLocal : 0);
    });
  }

  // Clears the queued flag if it is set, and then claims the future if
  // `claim` and nobody else has.
  Snapshot Dequeue(bool claim) {
    return Update([=](uint32_t bits) {
      return (bits & kQueued) == 0 ? bits
                                   : Dequeued(bits) | (claim ? kClaimed : 0);
    });
  }

  // Dequeue(true) for a waiter that saw the future queued and unclaimed. Fails
  // if anything has changed, since it may be in another pool by now.
  bool ClaimQueued(Snapshot seen) {
    return word_.compare_exchange_strong(
        seen.bits_, Dequeued(seen.bits_) | kClaimed, std::memory_order_seq_cst);
  }

  // Records the wish to cancel, and if `claim`, claims the future if nobody
  // has. Gives the caller a reference as well.
  Snapshot Cancel(bool claim = true) {
    return UpdateAndWake([=](uint32_t bits) {
      return (bits | kCancelled | (claim ? kClaimed : 0)) + kReference;
    });
  }

  // Gives up the claim so that the task can run again, unless it is cancelled.
  bool Unclaim() {
    return !UpdateAndWake([](uint32_t bits) {
              return (bits & kCancelled) != 0 ? bits : bits & ~kClaimed;
            }).cancelled();
  }

  // Publishes the result. If the future has a continuation or is abandoned the
  // caller has more to do. Otherwise this drops the caller's reference as
  // well, which cannot be the last: the reader still holds one.
  Snapshot MarkReady() {
    return UpdateAndWake([](uint32_t bits) {
      const bool more = (bits & (kListened | kAbandoned)) != 0;
      return (bits | kReady) - (more ? 0 : kReference);
    });
  }

  // The reader's two ways of leaving. If the future was not ready, whoever
  // makes it so will see the flag.
  Snapshot MarkListened() { return Set(kListened); }
  Snapshot MarkAbandoned() { return Set(kAbandoned); }

  // Has the next change that would wake sleepers call NotifyWatcher too.
  void MarkWatched() { Set(kWatched); }

  // Counts as such a change: what the future waits for is different now.
  Snapshot Stir() {
    return UpdateAndWake([](uint32_t bits) { return bits; });
  }

  // Sleeps unless the state has moved on from `seen`. Returns false once
  // `deadline` has passed.
  bool Sleep(Snapshot seen, Nanos deadline) {
    const uint32_t asleep = seen.bits_ | kSleepers;
    return !word_.compare_exchange_strong(seen.bits_, asleep,
                                          std::memory_order_relaxed) ||
           FutexWait(word_, asleep, deadline);
  }

  void AddRef() { word_.fetch_add(kReference, std::memory_order_relaxed); }

  // Returns whether that was the last reference.
  bool DropRef() {
    return word_.load(std::memory_order_acquire) / kReference == 1 ||
           word_.fetch_sub(kReference, std::memory_order_acq_rel) /
                   kReference ==
               1;
  }

 private:
  static constexpr uint32_t kClaimed = 1 << 0;
  static constexpr uint32_t kReady = 1 << 1;
  static constexpr uint32_t kQueued = 1 << 2;
  static constexpr uint32_t kLocal = 1 << 3;
  static constexpr uint32_t kCancelled = 1 << 4;
  static constexpr uint32_t kListened = 1 << 5;
  static constexpr uint32_t kAbandoned = 1 << 6;
  static constexpr uint32_t kSleepers = 1 << 7;
  static constexpr uint32_t kWatched = 1 << 8;
  // Four bits count the times that the future has left a queue.
  static constexpr uint32_t kLap = 1 << 9;
  static constexpr uint32_t kLaps = 15 * kLap;
  static constexpr uint32_t kReference = 1 << 13;

  static uint32_t Dequeued(uint32_t bits) {
    return (bits & ~(kQueued | kLaps)) | ((bits + kLap) & kLaps);
  }

  Snapshot Set(uint32_t flag) {
    return Snapshot(word_.fetch_or(flag, std::memory_order_seq_cst));
  }

  template <class Change>
  Snapshot Update(Change change) {
    uint32_t bits = word_.load(std::memory_order_relaxed);
    while (!word_.compare_exchange_weak(bits, change(bits),
                                        std::memory_order_seq_cst)) {
    }
    return Snapshot(bits);
  }

  template <class Change>
  Snapshot UpdateAndWake(Change change) {
    const FutexWord* const address = &word_;  // `*this` may not survive.
    const Snapshot before = Update(
        [&](uint32_t bits) { return change(bits) & ~(kSleepers | kWatched); });
    if (before.Has(kSleepers)) FutexWakeAll(address);
    if (before.Has(kWatched)) NotifyWatcher(this);
    return before;
  }

  // One reference for the reader and one for whoever will produce the result.
  FutexWord word_{2 * kReference};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_WORD_H_
