// Every executor, with every queue and rejection policy that it takes.

#ifndef DROVER_TESTS_STRESS_SUBJECTS_H_
#define DROVER_TESTS_STRESS_SUBJECTS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "drover/drover.h"

namespace drover::stress {

// SplitMix64, which unlike the standard engines is cheap to seed for each task.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t operator()() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

 private:
  uint64_t state_;
};

inline int Roll(Random& random, int sides) {
  return static_cast<int>(random() % static_cast<uint64_t>(sides));
}

// An executor's class and its policies, as values.
struct PoolType {
  enum Class {
    kThreadPool,
    kGrowFirst,
    kCached,
    kFixed,
    kStealing,
    kSingle,
    kScheduled,
    kSingleScheduled,
    kStealingWithTimers,
  };
  enum Queue { kLockFree, kRing, kMutex, kBoost, kPriority };
  enum Rejection { kAbort, kBlock, kDiscard, kDiscardOldest, kCallerRuns };

  // Picks a class and policies that it takes, with no shedding.
  static PoolType Pick(Random& random);

  bool serial() const { return pool == kSingle || pool == kSingleScheduled; }
  bool elastic() const { return pool <= kCached; }
  bool scheduled() const { return pool >= kScheduled; }

  std::string Describe() const;

  // The result is a TimerPool if the class is scheduled.
  std::unique_ptr<Pool> Make(const PoolOptions& options) const;

  Class pool = kFixed;
  Queue queue = kLockFree;
  Rejection rejection = kAbort;
  int keep_alive = 0;  // KeepCore, ExpireAll or KeepAll.
  bool sheds = false;  // Only for kThreadPool with kLockFree.
};

struct Subject {
  // Picks an executor, its policies and its options.
  explicit Subject(Random& random);

  // Other numbers that suit this executor.
  PoolOptions RollNumbers(Random& random) const;

  std::string description;
  bool serial = false;
  bool elastic = false;
  bool preallocated = false;
  bool discards = false;  // Whether Execute may drop a task and say OK.
  std::unique_ptr<Pool> pool;
  TimerPool* timers = nullptr;  // The same, if it is scheduled.
};

}  // namespace drover::stress

#endif  // DROVER_TESTS_STRESS_SUBJECTS_H_
