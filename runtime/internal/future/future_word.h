// The state machine of a future, its reference count and its watchers.
//
//   unclaimed --Claim, Dequeue, StopWaiting, Cancel--> claimed --> ready
//       ^--------------------- Unclaim (repeating) ------'
//
// Invariant: only the thread that claimed the future touches its callable or
// writes its result, and nobody reads the result before it is ready.
//
// Three flags are independent of that diagram:
//
// - "Queued": an executor, the future's home, has an entry for it. The thread
//   that clears the flag updates that executor's counts. It is usually the
//   worker that pops the entry, but a waiter or a canceller may come first,
//   which leaves a stale entry in the queue.
// - "Resumable": the future is claimed for good, by a job such as a coroutine,
//   and is queued once for each resumption. Whoever clears "queued" runs it.
// - "Waiting": the future waits for inputs, whose listener will call
//   StopWaiting. A canceller may leave the claim to that listener, so that the
//   future is not ready before its inputs are.
//
// Every change is sequentially consistent, so each owner sees what earlier ones
// wrote. The exceptions are plain stores, made while no other thread can reach
// the future.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_WORD_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_WORD_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

class ExecutorCore;

// A watcher is notified once, when a future is ready or when it changes. A
// future has at most one Listener, but may have any number of watchers, and
// they do not read the result. Whoever owns a watcher must hold a reference to
// the future.
class Watcher {
 public:
  enum class Event : uint8_t { kReady, kAnyChange };

  // Called after the watcher has been unregistered. For a change other than
  // becoming ready, the caller may hold an executor's lock.
  virtual void OnNotified() = 0;

 protected:
  explicit Watcher(Event event) : event_(event) {}
  ~Watcher() = default;

 private:
  friend class FutureWord;

  const Event event_;
  Watcher* next_ = nullptr;
};

// What cancelling does to a future that is waiting for its inputs.
enum class CancelMode : uint8_t {
  kFailAtOnce,
  // The future fails only once its inputs are ready, since their tasks may be
  // using the locals of whoever waits for it.
  kWaitForInputs,
};

// Whether a listener is sure to keep a reference to the future until it is
// called. If so, the producer saves an atomic change by not keeping its own.
enum class ListenerRef : uint8_t { kMayBeDropped, kKept };

class FutureWord {
 public:
  class Snapshot {
   public:
    bool claimed() const { return Has(kClaimed); }
    bool ready() const { return Has(kReady); }
    bool queued() const { return Has(kQueued); }
    bool takes_room() const { return Has(kTakesRoom); }
    bool resumable() const { return Has(kResumable); }
    bool waiting() const { return Has(kWaiting); }
    bool cancelled() const { return Has(kCancelled); }
    bool handed_back() const { return Has(kHandedBack); }
    bool has_listener() const { return Has(kListened); }
    bool abandoned() const { return Has(kAbandoned); }
    bool watched() const { return Has(kWatched); }
    bool owned() const { return Has(kOwned); }

    // Whether MarkReady, in this state, leaves its caller a reference.
    bool KeptAfterReady() const {
      return Has(kAbandoned | kWatched) ||
             (has_listener() && !Has(kKeptByListener));
    }

    // Whether Cancel(mode) claims the future in this state.
    bool ClaimedByCancel(CancelMode mode) const {
      return !Has(kClaimed | kCancelled) &&
             (mode == CancelMode::kFailAtOnce || !waiting());
    }

   private:
    friend class FutureWord;
    explicit Snapshot(uint64_t bits) : bits_(bits) {}
    bool Has(uint64_t flags) const { return (bits_ & flags) != 0; }

    uint64_t bits_;
  };

  // A spin lock for the watchers, and for other small lists of the future.
  // Dequeue waits for the lock too, so while it is held a queued future stays
  // queued, and its home stays alive.
  class Lock {
   public:
    explicit Lock(FutureWord& word) : word_(word), state_(word.Acquire(0)) {}
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { word_.Clear(kLocked); }

    // Returns the executor that the future is queued on, or null.
    ExecutorCore* home() const {
      return state_.queued() ? word_.home_.load(std::memory_order_relaxed)
                             : nullptr;
    }

   private:
    FutureWord& word_;
    const Snapshot state_;
  };

  // The functions that return a Snapshot return the state before the call.
  Snapshot Load() const {
    return Snapshot(word_.load(std::memory_order_seq_cst));
  }

  bool Claim() { return !Set(kClaimed).claimed(); }

  // These are for a new future that no other thread knows of, and so need no
  // atomic change. The last two drop the reader's reference, since the future
  // is its own listener or has no reader at all.
  void InitClaimed() { Init(kClaimed | 2 * kReference); }
  void InitClaimedWithNoReader() {
    Init(kClaimed | kAbandoned | 2 * kReference);
  }
  void InitResumable() { Init(kClaimed | kResumable | 2 * kReference); }
  void InitWaiting() { Init(kWaiting | 2 * kReference); }
  void InitReady() { Init(kClaimed | kReady | kReference); }
  void InitListened() { Init(kListened | kReference); }
  void InitAbandoned() { Init(kAbandoned | kReference); }

  // Enqueue for such a future, if it takes no room.
  void InitQueued(ExecutorCore* home) {
    set_home(home);
    Init(word_.load(std::memory_order_relaxed) | kQueued);
  }

  // Returns the executor that the future was last given to. That executor may
  // have been destroyed, so only compare the pointer. To dereference it, use
  // Lock::home.
  const ExecutorCore* home() const {
    return home_.load(std::memory_order_relaxed);
  }
  void set_home(ExecutorCore* home) {
    // Relaxed: the next change to the word publishes it.
    home_.store(home, std::memory_order_relaxed);
  }

  // Marks the future as queued on `home`, whose waiting workers may then run
  // it. `takes_room` is kept for whoever dequeues it.
  void Enqueue(ExecutorCore* home, bool takes_room) {
    Enqueue(home, takes_room, /*references=*/0);
  }

  // The same for a resumable future. It adds a reference, for the new entry.
  void EnqueueResumption(ExecutorCore* home, bool takes_room) {
    Enqueue(home, takes_room, /*references=*/1);
  }

  // Clears the queued flag, and claims the future if `claim` and nobody else
  // has. A resumable future stops waiting too. If the future is not queued on
  // `home`, nothing changes, and the result is not queued().
  Snapshot Dequeue(const ExecutorCore* home, bool claim) {
    Backoff backoff;
    for (uint64_t bits = word_.load(std::memory_order_seq_cst);;) {
      // If the future has left a queue since `bits` was read, the kLaps count
      // has changed and the exchange fails. So a successful exchange proves
      // that `home` was still the right executor.
      if ((bits & kQueued) == 0 || this->home() != home) return Snapshot(0);
      if ((bits & kLocked) != 0) {
        backoff.Wait();
        bits = word_.load(std::memory_order_seq_cst);
        continue;
      }
      const uint64_t ended = (bits & kResumable) != 0 ? kWaiting : 0;
      const uint64_t dequeued = (bits & ~(kQueued | kLaps | ended)) |
                                ((bits + kLap) & kLaps) |
                                (claim ? kClaimed : 0);
      if (IsPrivate(bits)) {
        Init(dequeued);
        return Snapshot(bits);
      }
      if (word_.compare_exchange_weak(bits, dequeued,
                                      std::memory_order_seq_cst)) {
        return Snapshot(bits);
      }
    }
  }

  // A quicker Dequeue for a future that has had InitListened and InitQueued,
  // while other threads could reach it only through further references. Does
  // nothing, and returns false, if there are any or it has changed since.
  bool TryClaimUnshared() {
    // Acquire: pairs with the DropRef of a thread that has had a reference.
    const uint64_t bits = word_.load(std::memory_order_acquire);
    if (bits != (kListened | kQueued | kReference)) return false;
    Init(kListened | kClaimed | kLap | kReference);
    return true;
  }

  // Records that the executor has handed the task back to the user.
  void MarkHandedBack() {
    set_home(nullptr);
    NotifyIfWatched(Set(kHandedBack));
  }

  // Sets "waiting", and tells the watchers. To save the caller an atomic
  // change, it also drops `references`, which must not be the last.
  Snapshot StartWaiting(uint64_t references = 0) {
    const Snapshot before = Update([=](uint64_t bits) {
      return (bits | kWaiting) - references * kReference;
    });
    NotifyIfWatched(before);
    return before;
  }

  // Called by the listener of the inputs once they are ready. Clears "waiting",
  // and claims the future if `claim` is true or the future is cancelled.
  //
  // If the future is already claimed, nothing changes. "Waiting" then stays
  // set, which tells the thread that claimed it that the listener will discard
  // the inputs' results.
  Snapshot StopWaiting(bool claim) {
    return Update([=](uint64_t bits) {
      if ((bits & kClaimed) != 0) return bits;
      const bool cancelled = (bits & kCancelled) != 0;
      return (bits & ~kWaiting) | (claim || cancelled ? kClaimed : 0);
    });
  }

  // Takes the place of StopWaiting for a resumable future, which stays claimed.
  Snapshot BeginResumption() {
    const Snapshot state = Load();
    return state.waiting() ? Clear(kWaiting) : state;
  }

  // Marks the future as cancelled, and claims it if Snapshot::ClaimedByCancel.
  // So a second call changes nothing. Gives the caller a reference as well.
  Snapshot Cancel(CancelMode mode) {
    return Update([=](uint64_t bits) {
      const bool claim = Snapshot(bits).ClaimedByCancel(mode);
      return (bits | kCancelled | (claim ? kClaimed : 0)) + kReference;
    });
  }

  // Gives up the claim so that the task can run again, unless it is cancelled.
  bool Unclaim() {
    const Snapshot before = Update([](uint64_t bits) {
      return (bits & kCancelled) != 0 ? bits : bits & ~kClaimed;
    });
    NotifyIfWatched(before);
    return !before.cancelled();
  }

  // Publishes the result and notifies the watchers.
  //
  // The caller keeps its reference if it has to discard the result or call a
  // listener that may have let go of the future. It also does if there are
  // watchers, since the reader may let go while they are being notified.
  // Otherwise this drops the caller's reference, which is never the last, since
  // the reader holds one.
  Snapshot MarkReady() {
    const Snapshot before = Update([](uint64_t bits) {
      return (bits | kReady) -
             (Snapshot(bits).KeptAfterReady() ? 0 : kReference);
    });
    if (before.watched()) Notify(Watcher::Event::kReady);
    return before;
  }

  // A quicker MarkReady, for a caller that has both of the first references to
  // a future that other threads could reach only through further ones. Does
  // nothing, and returns false, if there are any.
  bool TryMarkReadyUnshared(bool resumable) {
    const uint64_t flags = kClaimed | (resumable ? kResumable : 0);
    // Acquire: pairs with the DropRef of a thread that has had a reference.
    const uint64_t bits = word_.load(std::memory_order_acquire);
    if (bits != (flags | 2 * kReference)) return false;
    Init(flags | kReady | kReference);
    return true;
  }

  // The reader calls one of these if it will not wait for the result itself. If
  // the future was not yet ready, the thread that calls MarkReady sees the flag
  // and acts on it. Otherwise the reader must.
  Snapshot MarkListened(ListenerRef reference) {
    return Set(reference == ListenerRef::kKept ? kListened | kKeptByListener
                                               : kListened);
  }
  Snapshot MarkAbandoned() { return Set(kAbandoned); }

  // The "owned" flag is set while the coroutine that made the future may still
  // hold it. MarkOwned gives that coroutine a reference too. See HeldFutures.
  void MarkOwned() { Update(Owned); }

  // A quicker MarkOwned, for a caller that has both of the first references
  // to a future that other threads could reach only through further ones.
  void MarkNewOwned() {
    // Acquire: pairs with the DropRef of a thread that has had a reference.
    const uint64_t bits = word_.load(std::memory_order_acquire);
    bits / kReference == 2 ? Init(Owned(bits)) : MarkOwned();
  }
  void Disown() {
    if (Load().owned()) Clear(kOwned);
  }

  // Registers `watcher`, unless the future is ready. The caller must look at
  // the future afterwards, since earlier changes are not announced.
  [[nodiscard]] bool Watch(Watcher& watcher) {
    // The flags are set in the same step as the lock is taken, so a thread that
    // changes the future later waits for the lock and then finds the watcher.
    const bool ready = Acquire(FlagsFor(watcher)).ready();
    if (!ready) watcher.next_ = std::exchange(watchers_, &watcher);
    Clear(kLocked);
    return !ready;
  }

  // Unregisters `watcher`. Returns false if it is too late for that, in which
  // case OnNotified has been or will be called.
  [[nodiscard]] bool Unwatch(Watcher& watcher) {
    return RemoveWatchers([&](const Watcher& each) {
             return &each == &watcher;
           }) != nullptr;
  }

  // Tells the watchers that the future's inputs have changed. The change must
  // be sequentially consistent, or made under a lock that watchers take to read
  // the inputs. Otherwise a new watcher could miss both the change and this
  // notification.
  void NotifyChanged() { NotifyIfWatched(Load()); }

  void AddRef() { word_.fetch_add(kReference, std::memory_order_relaxed); }

  bool has_one_reference() const {
    // Acquire: pairs with the other owners' calls of DropRef.
    return word_.load(std::memory_order_acquire) / kReference == 1;
  }

  // Drops one of two references that the caller has to a ready future.
  void DropSecondRef() {
    // Acquire: pairs with the other owners' calls of DropRef and MarkReady.
    const uint64_t bits = word_.load(std::memory_order_acquire);
    if (bits / kReference == 2) return Init(bits - kReference);
    word_.fetch_sub(kReference, std::memory_order_relaxed);
  }

  // Returns whether that was the last reference.
  bool DropRef() {
    return has_one_reference() ||
           word_.fetch_sub(kReference, std::memory_order_acq_rel) /
                   kReference ==
               1;
  }

 private:
  static constexpr uint64_t kClaimed = 1 << 0;
  static constexpr uint64_t kReady = 1 << 1;
  static constexpr uint64_t kQueued = 1 << 2;
  static constexpr uint64_t kTakesRoom = 1 << 3;
  static constexpr uint64_t kResumable = 1 << 4;
  static constexpr uint64_t kWaiting = 1 << 5;
  static constexpr uint64_t kCancelled = 1 << 6;
  static constexpr uint64_t kHandedBack = 1 << 7;
  static constexpr uint64_t kListened = 1 << 8;
  static constexpr uint64_t kAbandoned = 1 << 9;
  static constexpr uint64_t kOwned = 1 << 10;
  static constexpr uint64_t kWatched = 1 << 11;
  static constexpr uint64_t kWatchedForChange = 1 << 12;
  static constexpr uint64_t kLocked = 1 << 13;
  static constexpr uint64_t kKeptByListener = 1 << 14;
  // Fourteen bits count the times that the future has left a queue.
  static constexpr uint64_t kLap = 1 << 15;
  // The top 35 bits count references. They cannot overflow in practice, since
  // that many pointers would fill 256 GiB.
  static constexpr uint64_t kReference = 1 << 29;
  static constexpr uint64_t kLaps = kReference - kLap;

  static uint64_t Owned(uint64_t bits) { return (bits | kOwned) + kReference; }

  static uint64_t FlagsFor(const Watcher& watcher) {
    return watcher.event_ == Watcher::Event::kReady
               ? kWatched
               : kWatched | kWatchedForChange;
  }

  // Whether the caller, who has a reference, is the only one who can reach the
  // future: it has not started, and has no reader and no other reference. So a
  // list through which others can find such a future must own a reference.
  static bool IsPrivate(uint64_t bits) {
    return (bits & (kAbandoned | kClaimed | ~(kReference - 1))) ==
           (kAbandoned | kReference);
  }

  void Init(uint64_t bits) { word_.store(bits, std::memory_order_relaxed); }

  void Enqueue(ExecutorCore* home, bool takes_room, uint64_t references) {
    const auto enqueued = [=](uint64_t bits) {
      return ((bits & ~(kTakesRoom | kHandedBack)) | kQueued |
              (takes_room ? kTakesRoom : 0)) +
             references * kReference;
    };
    set_home(home);
    // Acquire: pairs with the DropRef of the reader.
    const uint64_t bits = word_.load(std::memory_order_acquire);
    IsPrivate(bits) ? Init(enqueued(bits)) : NotifyIfWatched(Update(enqueued));
  }

  Snapshot Set(uint64_t flags) {
    return Snapshot(word_.fetch_or(flags, std::memory_order_seq_cst));
  }

  Snapshot Clear(uint64_t flags) {
    return Snapshot(word_.fetch_and(~flags, std::memory_order_seq_cst));
  }

  template <class Change>
  Snapshot Update(Change change) {
    uint64_t bits = word_.load(std::memory_order_relaxed);
    while (!word_.compare_exchange_weak(bits, change(bits),
                                        std::memory_order_seq_cst)) {
    }
    return Snapshot(bits);
  }

  // Takes the lock, and sets `flags` in the same step.
  Snapshot Acquire(uint64_t flags) {
    for (Backoff backoff;; backoff.Wait()) {
      const Snapshot before = Set(kLocked | flags);
      if (!before.Has(kLocked)) return before;
    }
  }

  // Unlinks the watchers that `matches`, and returns them as a list.
  template <class Predicate>
  Watcher* RemoveWatchers(Predicate matches) {
    Acquire(0);
    Watcher* removed = nullptr;
    uint64_t unneeded = kWatched | kWatchedForChange;
    for (Watcher** link = &watchers_; *link != nullptr;) {
      Watcher* const watcher = *link;
      if (matches(*watcher)) {
        *link = watcher->next_;
        watcher->next_ = std::exchange(removed, watcher);
      } else {
        unneeded &= ~FlagsFor(*watcher);
        link = &watcher->next_;
      }
    }
    Clear(kLocked | unneeded);
    return removed;
  }

  void NotifyIfWatched(Snapshot state) {
    if (state.Has(kWatchedForChange)) [[unlikely]] {
      Notify(Watcher::Event::kAnyChange);
    }
  }

  // The watchers are called after the lock is released, because a thread that
  // one of them wakes would otherwise spin on the lock.
  DROVER_NOINLINE void Notify(Watcher::Event event) {
    Watcher* next = RemoveWatchers([event](const Watcher& each) {
      return event == Watcher::Event::kReady || each.event_ == event;
    });
    while (next != nullptr) std::exchange(next, next->next_)->OnNotified();
  }

  // One reference for the reader and one for whoever will produce the result.
  Atomic<uint64_t> word_{2 * kReference};
  Atomic<ExecutorCore*> home_{nullptr};
  Watcher* watchers_ = nullptr;  // Guarded by kLocked.
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_WORD_H_
