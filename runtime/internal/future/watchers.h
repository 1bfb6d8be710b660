// The two ways in which a thread sleeps on futures: on one until it is ready,
// or on many until any of them changes.
//
// Invariant: a watcher is destroyed only after Unwatch has succeeded or its
// notifier has finished with it.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_WATCHERS_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_WATCHERS_H_

#include <atomic>
#include <cstddef>
#include <utility>

#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/futex.h"
#include "drover/runtime/internal/sync/adaptive_lock.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Sleeps until `future` is ready, or until `deadline`. Returns whether it is.
inline bool SleepUntilReady(FutureWord& future, Nanos deadline) {
  struct Sleeper final : Watcher {
    Sleeper() : Watcher(Event::kReady) {}

    void OnNotified() override {
      // The sleeper may destroy `*this` as soon as it sees the store below.
      const FutexWord* const address = &notified;
      // Release: pairs with the acquire in Sleep, and so passes on the result.
      notified.store(1, std::memory_order_release);
      FutexWakeOne(address);
    }

    bool Sleep(Nanos until) const {
      while (notified.load(std::memory_order_acquire) == 0) {
        if (!FutexWait(notified, 0, until)) return false;
      }
      return true;
    }

    FutexWord notified{0};
  } sleeper;

  if (!future.Watch(sleeper) || sleeper.Sleep(deadline)) return true;
  return !future.Unwatch(sleeper) && sleeper.Sleep(kNever);
}

// Collects the notifications of many futures for the one thread that owns it.
class WatchSet {
 public:
  // A watch on one future. It is notified once, and must then be added again.
  class Entry : private Watcher {
   public:
    Entry() : Watcher(Event::kAnyChange) {}

    // Whether it is registered, or notified and not yet returned by Take.
    bool active() const { return set_ != nullptr; }

   protected:
    ~Entry() = default;

   private:
    friend class WatchSet;

    void OnNotified() final { set_->Deliver(*this); }

    WatchSet* set_ = nullptr;
    Entry* next_notified_ = nullptr;
  };

  // Starts to watch `future`. Returns false instead if it is already ready.
  [[nodiscard]] bool Add(Entry& entry, FutureWord& future) {
    entry.set_ = this;
    if (!future.Watch(entry)) {
      entry.set_ = nullptr;
      return false;
    }
    ++active_;
    return true;
  }

  // Stops watching `future`. If a notification is already on its way, `entry`
  // stays active until Take returns it.
  void TryRemove(Entry& entry, FutureWord& future) {
    if (entry.active() && future.Unwatch(entry)) Deactivate(entry);
  }

  // An entry that has been notified, or null.
  Entry* Take() {
    if (!has_notifications()) return nullptr;
    const AdaptiveLock lock(mutex_);
    Entry* const entry = notified_.load(std::memory_order_relaxed);
    notified_.store(entry->next_notified_, std::memory_order_relaxed);
    Deactivate(*entry);
    return entry;
  }

  bool has_notifications() const {
    return notified_.load(std::memory_order_seq_cst) != nullptr;
  }

  // Sleeps until there is a notification, until `deadline`, or until
  // `interrupted()` is true after a call to Interrupt.
  template <class Predicate>
  void Sleep(Predicate interrupted, Nanos deadline) {
    event_.Await([&] { return has_notifications() || interrupted(); },
                 deadline);
  }
  void Interrupt() { event_.NotifyAll(); }

  // After TryRemove on every entry, waits for the notifications that are on
  // their way. The entries and the set may then be destroyed.
  void Drain() {
    while (active_ > 0) {
      if (Take() == nullptr) Sleep([] { return false; }, kNever);
    }
  }

 private:
  void Deliver(Entry& entry) {
    // The wake-up is under the lock, because once Take has returned the entry
    // the set may be destroyed.
    const AdaptiveLock lock(mutex_);
    entry.next_notified_ = notified_.load(std::memory_order_relaxed);
    notified_.store(&entry, std::memory_order_seq_cst);
    event_.NotifyAll();
  }

  void Deactivate(Entry& entry) {
    entry.set_ = nullptr;
    --active_;
  }

  // The number of active entries. Only the owning thread uses it.
  size_t active_ = 0;
  Mutex mutex_;
  Atomic<Entry*> notified_{nullptr};  // A stack, written under `mutex_`.
  EventCount event_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_WATCHERS_H_
