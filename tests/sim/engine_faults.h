#ifndef DROVER_TESTS_SIM_ENGINE_FAULTS_H_
#define DROVER_TESTS_SIM_ENGINE_FAULTS_H_

#include <array>
#include <cstdint>

#include "tests/sim/fault.h"

namespace drover::sim {

// These repeat flags that are private to FutureWord.
inline constexpr uint64_t kClaimedFlag = 1 << 0;
inline constexpr uint64_t kWaitingFlag = 1 << 5;
inline constexpr uint64_t kCancelledFlag = 1 << 6;
inline constexpr uint64_t kWatchedFlag = 1 << 11;
inline constexpr uint64_t kAllBits = ~uint64_t{0};

// The simulation must catch each of these.
inline constexpr auto kEngineFaults = std::to_array<Fault>({
    {"a second Cancel is taken for the first", Fault::Kind::kHideBits,
     "FutureWord::Cancel(", kCancelledFlag},
    {"a producer wakes no worker", Fault::Kind::kHideBits,
     "IdleSet::WantsWorker", kAllBits},
    {"the last searcher wakes no successor", Fault::Kind::kHideBits,
     "IdleSet::Member::idle", kAllBits},
    {"a wake-up of one thread is dropped", Fault::Kind::kDropWakeOne},
    {"a notification misses its sleeper", Fault::Kind::kHideBits,
     "EventCount::Disarm", 1},
    {"a ready future misses its watchers", Fault::Kind::kHideBits,
     "FutureWord::MarkReady(", kWatchedFlag},
    {"a suspending coroutine misses its cancellation", Fault::Kind::kHideBits,
     "FutureWord::StartWaiting(", kCancelledFlag},
    {"a cancelled task is run too", Fault::Kind::kHideBits,
     "FutureWord::Dequeue", kClaimedFlag},
    {"two threads dequeue one task", Fault::Kind::kSplit,
     "FutureWord::Dequeue"},
    {"a future's count of references loses an update", Fault::Kind::kSplit,
     "FutureWord::DropRef"},
    {"two threads claim one slot of a queue", Fault::Kind::kSplit,
     "::TryClaim("},
    {"a list's lock lets two threads in", Fault::Kind::kSplit,
     "LockedCount::Acquire"},
    {"a group's lock lets two threads in", Fault::Kind::kSplit,
     "BiasedLock::TryLock"},
    {"an owner hides that it is in its biased lock", Fault::Kind::kDropStore,
     "BiasedLock::Enter("},
    {"a spin lock lets two threads in", Fault::Kind::kSplit,
     "SpinLock::try_lock"},
    {"a task's room is never freed", Fault::Kind::kSplit, "Admission::Release"},
    {"a drain sees no unfinished job", Fault::Kind::kHideBits,
     "LockedCount::Load", kAllBits},
    {"a group sees no unfinished task", Fault::Kind::kHideBits,
     "ForkCount::Peek", kAllBits},
    {"a coroutine's input is not published", Fault::Kind::kDropStore,
     "InputSlot::Set"},
    {"a thief and an owner take one branch", Fault::Kind::kDropStore,
     "::PopAt("},
});

}  // namespace drover::sim

#endif  // DROVER_TESTS_SIM_ENGINE_FAULTS_H_
