// The workers of one pool that have nothing to run.
//
// Invariant: while work is waiting and a worker sleeps, some worker is
// searching, or some thread is about to call WakeOne.
//
// A worker is busy, searching or asleep. Four rules keep the invariant:
//
//   1. A producer publishes its work, then calls WakeOne if WantsWorker.
//   2. A searcher that gives up enlists, looks for work once more, and only
//      then sleeps.
//   3. The last searcher to stop searching for any other reason looks for
//      more work, and acts as its producer if there is some.
//   4. A woken worker counts as searching from the moment it is chosen.
//
// Publishing, looking and every access to `word_` are sequentially consistent.
// So if a producer's load sees a searcher, that searcher's later look (2 or 3)
// sees the work, and if it sees nobody idle, so does the look of every worker
// that enlists afterwards. Otherwise it wakes a sleeper, who is a searcher (4).
//
// The latest sleeper wakes first, so that under light load the others sleep on
// and reach their keep-alive.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_IDLE_SET_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_IDLE_SET_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/futex.h"
#include "drover/runtime/internal/sync/adaptive_lock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

class IdleSet {
 public:
  // One worker's place in the set. It starts as busy.
  class Member : public ListLink<Member> {
   public:
    // Whether the worker is searching or asleep. Any thread may ask, as a hint.
    bool idle() const { return searching_.load(std::memory_order_relaxed); }

   private:
    friend class IdleSet;

    // 1 while the worker is in `sleepers_`. Written under `mutex_`.
    FutexWord listed_{0};
    Atomic<bool> searching_{false};  // Only the worker itself writes it.
  };

  // Whether new work would go unnoticed although a worker could take it.
  bool WantsWorker() const {
    return WantsWorker(word_.load(std::memory_order_seq_cst));
  }

  // Makes sure that a worker is searching, and wakes one if none is. Returns
  // false if none was searching and none was asleep.
  bool WakeOne() { return WakeLatest(/*unless_searching=*/true); }

  // Wakes a worker even if others are searching. Returns false if none sleeps.
  bool WakeAnother() { return WakeLatest(/*unless_searching=*/false); }

  // Wakes `member`. Does nothing if it is not asleep.
  void Wake(Member& member) {
    Withdraw(member);
    FutexWakeOne(&member.listed_);
  }

  void WakeAll() {
    const AdaptiveLock lock(mutex_);
    while (Member* sleeper = sleepers_.back()) {
      Unlist(*sleeper);
      FutexWakeOne(&sleeper->listed_);
    }
  }

  // While the pool may start another thread, WantsWorker answers as if a worker
  // were asleep.
  void SetCanStartThread(bool can_start_thread) {
    if (can_start_thread) {
      word_.fetch_or(kCanStartThread, std::memory_order_seq_cst);
    } else {
      word_.fetch_and(~kCanStartThread, std::memory_order_seq_cst);
    }
  }

  // Changes `self` from busy to searching. Does nothing if it is searching.
  void StartSearching(Member& self) {
    if (self.idle()) return;
    self.searching_.store(true, std::memory_order_relaxed);
    word_.fetch_add(kSearcher, std::memory_order_seq_cst);
  }

  // Changes `self` from searching to busy. Does nothing if it is busy. Returns
  // whether the caller must now look for more work, as rule 3 requires.
  [[nodiscard]] bool StopSearching(Member& self) {
    if (!self.idle()) return false;
    self.searching_.store(false, std::memory_order_relaxed);
    return WantsWorker(word_.fetch_sub(kSearcher, std::memory_order_seq_cst) -
                       kSearcher);
  }

  int searching() const {
    return Searching(word_.load(std::memory_order_relaxed));
  }

  int idle() const {
    const uint64_t word =
        word_.load(std::memory_order_relaxed) & ~kCanStartThread;
    return Searching(word) + static_cast<int>(word / kSleeper);
  }

  // Implements rule 2. `self` must be searching, and is searching again on
  // return. Unless `has_work()` is true, it sleeps until it is woken or until
  // the deadline that `plan()` returns. If that returns nothing, it does not
  // sleep.
  //
  // Both callbacks run after `self` is enlisted. So if another thread changes
  // what they read and then wakes the sleepers, the wake-up is not lost.
  template <class HasWork, class Plan>
  void Park(Member& self, HasWork has_work, Plan plan) {
    Enlist(self);
    if (!has_work()) {
      const std::optional<Nanos> deadline = plan();
      while (deadline && self.listed_.load(std::memory_order_relaxed) != 0 &&
             FutexWait(self.listed_, 1, *deadline)) {
      }
    }
    Withdraw(self);
  }

 private:
  static constexpr uint64_t kSearcher = 1;
  static constexpr uint64_t kSleeper = uint64_t{1} << 32;
  static constexpr uint64_t kCanStartThread = uint64_t{1} << 63;

  static int Searching(uint64_t word) { return static_cast<int32_t>(word); }

  static bool WantsWorker(uint64_t word) {
    return word != 0 && Searching(word) == 0;
  }

  bool WakeLatest(bool unless_searching) {
    Member* sleeper = nullptr;
    {
      const AdaptiveLock lock(mutex_);
      if (unless_searching &&
          Searching(word_.load(std::memory_order_seq_cst)) != 0) {
        return true;
      }
      sleeper = sleepers_.back();
      if (sleeper == nullptr) return false;
      Unlist(*sleeper);
    }
    FutexWakeOne(&sleeper->listed_);
    return true;
  }

  void Enlist(Member& sleeper) {
    const AdaptiveLock lock(mutex_);
    sleepers_.PushBack(sleeper);
    sleeper.listed_.store(1, std::memory_order_relaxed);
    word_.fetch_add(kSleeper - kSearcher, std::memory_order_seq_cst);
  }

  // Changes `sleeper` from asleep to searching, unless a waker already has.
  void Withdraw(Member& sleeper) {
    // Acquire: pairs with the release in Unlist.
    if (sleeper.listed_.load(std::memory_order_acquire) == 0) return;
    const AdaptiveLock lock(mutex_);
    if (sleeper.listed_.load(std::memory_order_relaxed) != 0) Unlist(sleeper);
  }

  void Unlist(Member& sleeper) {
    sleepers_.Remove(sleeper);
    word_.fetch_sub(kSleeper - kSearcher, std::memory_order_seq_cst);
    // Release: pairs with the acquire in Withdraw, so the sleeper sees that it
    // is counted as searching, and sees whatever the waker published.
    sleeper.listed_.store(0, std::memory_order_release);
  }

  alignas(kFalseSharingRange) Atomic<uint64_t> word_{0};
  Mutex mutex_;
  IntrusiveList<Member> sleepers_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_IDLE_SET_H_
