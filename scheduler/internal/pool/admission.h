// A pool's count of its threads and of its unfinished tasks.
//
// Invariant: while a task is unfinished, the pool has a thread.
//
// One word holds the threads, the tasks ever admitted, and whether the pool is
// closed. Admitting a task and retiring a thread each change it by a
// compare-and-swap, so neither acts on a count that the other has outdated: a
// task is never admitted on the strength of an idle thread that then leaves.
//
// Workers count released tasks on another cache line. That count only rises, so
// an old reading of it overestimates what is unfinished, which is the safe side
// for admitting. Submitters read it afresh only before they would refuse a task
// or start a thread, or record a new peak.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_ADMISSION_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_ADMISSION_H_

#include <atomic>
#include <cstdint>

#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

struct PoolCounts {
  // Tasks that no thread is free for. Negative if threads are idle.
  int64_t waiting() const { return unfinished - threads; }

  int threads;
  int64_t unfinished;
  bool closed;
};

enum class AdmitDecision : uint8_t {
  kAdmit,
  kGrowToCore,  // Give the task a new thread, up to the core size.
  kGrowToMax,
  kFull,
  kClosed,
};

class Admission {
 public:
  // Admits a task if `decide(counts)` says so, and returns that decision. Any
  // decision other than kAdmit is made on a fresh count of released tasks, and
  // so not on an overestimate.
  template <class Decide>
  AdmitDecision TryAdmit(Decide decide) {
    for (Backoff backoff;; backoff.Contended()) {
      uint64_t word = word_.load(std::memory_order_seq_cst);
      // Acquire: pairs with the release store below, so a submitter that reuses
      // a finished task's room sees what that task did.
      PoolCounts counts =
          CountsOf(word, released_seen_.load(std::memory_order_acquire));
      AdmitDecision decision = decide(counts);
      if (decision != AdmitDecision::kAdmit || MayBeAPeak(counts)) {
        const uint64_t released = released_.load(std::memory_order_seq_cst);
        released_seen_.store(released, std::memory_order_release);
        counts = CountsOf(word, released);
        decision = decide(counts);
      }
      if (decision == AdmitDecision::kAdmit &&
          !word_.compare_exchange_strong(word, word + kTask,
                                         std::memory_order_seq_cst)) {
        continue;
      }
      NoteWaiting(
          counts.waiting() + (decision == AdmitDecision::kAdmit ? 1 : 0),
          decision);
      return decision;
    }
  }

  // Admits a task if `fits(counts)`, where the counts may overestimate. Fails
  // if it loses a race. The caller then has the cache line, and should go
  // straight on to TryAdmit.
  template <class Fits>
  bool TryAdmitQuickly(Fits fits, bool& lost) {
    uint64_t word = word_.load(std::memory_order_seq_cst);
    const PoolCounts counts =
        CountsOf(word, released_seen_.load(std::memory_order_acquire));
    if (!fits(counts) || MayBeAPeak(counts)) return false;
    lost = !word_.compare_exchange_strong(word, word + kTask,
                                          std::memory_order_seq_cst);
    return !lost;
  }

  // Admits a task whatever the counts are. To keep the invariant, the caller
  // must know that the pool will keep a thread.
  void AdmitRegardless() { word_.fetch_add(kTask, std::memory_order_seq_cst); }

  // Updates peak_waiting(), which AdmitRegardless does not do.
  void NotePeak() { NoteWaiting(counts().waiting(), AdmitDecision::kFull); }

  // Frees the room of one admitted task.
  void Release() { released_.fetch_add(1, std::memory_order_seq_cst); }

  void AddThread(bool with_task) {
    word_.fetch_add(kThread + (with_task ? kTask : 0),
                    std::memory_order_seq_cst);
  }

  // Removes a thread if `allowed(counts)`, which must keep the invariant.
  template <class Allowed>
  bool TryRemoveThread(Allowed allowed) {
    for (;;) {
      uint64_t word = word_.load(std::memory_order_seq_cst);
      if (!allowed(CountsOf(word, released_.load(std::memory_order_seq_cst)))) {
        return false;
      }
      if (word_.compare_exchange_strong(word, word - kThread,
                                        std::memory_order_seq_cst)) {
        return true;
      }
    }
  }

  void Close() { word_.fetch_or(kClosed, std::memory_order_seq_cst); }

  // How many tasks have ever been released. It is only for measuring.
  uint64_t released() const {
    return released_.load(std::memory_order_relaxed);
  }

  int64_t peak_waiting() const { return peak_.load(std::memory_order_relaxed); }

  PoolCounts counts() const {
    const uint64_t word = word_.load(std::memory_order_seq_cst);
    return CountsOf(word, released_.load(std::memory_order_seq_cst));
  }

 private:
  static constexpr uint64_t kThread = 1;
  static constexpr uint64_t kClosed = 1 << 16;
  // The count of tasks is in the top bits, so that it can wrap harmlessly.
  static constexpr int kTaskShift = 17;
  static constexpr uint64_t kTask = 1 << kTaskShift;

  // Returns how far the queue must grow beyond `peak` before a new peak is
  // recorded. Reading the true count costs a cache miss, so a long queue is
  // measured only in steps.
  static int64_t StepAbove(int64_t peak) { return peak < 1024 ? 0 : peak / 64; }

  bool MayBeAPeak(const PoolCounts& counts) const {
    const int64_t peak = peak_waiting();
    return counts.waiting() >= peak + StepAbove(peak);
  }

  void NoteWaiting(int64_t waiting, AdmitDecision decision) {
    int64_t peak = peak_waiting();
    const int64_t step =
        decision == AdmitDecision::kAdmit ? StepAbove(peak) : 0;
    while (waiting > peak + step &&
           !peak_.compare_exchange_weak(peak, waiting,
                                        std::memory_order_relaxed)) {
    }
  }

  static PoolCounts CountsOf(uint64_t word, uint64_t released) {
    return {static_cast<int>(word & (kClosed - 1)),
            static_cast<int64_t>(word - released * kTask) >> kTaskShift,
            (word & kClosed) != 0};
  }

  alignas(kFalseSharingRange) Atomic<uint64_t> word_{0};
  Atomic<uint64_t> released_seen_{0};
  Atomic<int64_t> peak_{0};
  alignas(kFalseSharingRange) Atomic<uint64_t> released_{0};
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_ADMISSION_H_
