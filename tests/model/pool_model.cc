// Parking, and admission against retirement: the shipped headers, joined up as
// the engine joins them. A lost wake-up or a stranded task is a deadlock.

#include <array>
#include <atomic>
#include <cstddef>
#include <optional>

#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/scheduler/internal/pool/admission.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

using internal::Admission;
using internal::AdmitDecision;
using internal::Atomic;
using internal::EventCount;
using internal::IdleSet;
using internal::kNever;
using internal::Nanos;
using internal::PoolCounts;

constexpr auto kSeqCst = std::memory_order_seq_cst;

// Two tasks that wait for each other must start on two workers, whose sleeps
// may time out. Then a shutdown must reach both.
struct Parking : Model<Parking, 3> {
  static constexpr int kTasks = 2;

  void thread(unsigned index) {
    if (index > 0) return Work(members.at(index - 1));
    for (int i = 0; i < kTasks; ++i) {
      RL_ASSERT(queue.TryPush(int{i}));
      if (idle.WantsWorker()) idle.WakeOne();
    }
    AwaitAllStarted();
    closed.store(true, kSeqCst);
    idle.WakeAll();
  }

  void Work(IdleSet::Member& self) {
    const auto has_work = [&](const char* look) {
      return !Mutated(Fault::kSkip, look) && !queue.empty();
    };
    int timed_sleeps = static_cast<int>(rl::rand(2));
    for (bool stay = true; stay;) {
      if (queue.TryPop()) {
        if (idle.StopSearching(self) && has_work("last searcher's look")) {
          idle.WakeOne();
          if (rl::rand(4) == 0) idle.WakeAnother();
        }
        started.fetch_add(1, kSeqCst);
        all_started.NotifyAll();
        AwaitAllStarted();
        continue;
      }
      idle.StartSearching(self);
      idle.Park(
          self, [&] { return has_work("look before sleeping"); },
          [&]() -> std::optional<Nanos> {
            stay = !closed.load(kSeqCst);
            if (!stay) return std::nullopt;
            return timed_sleeps-- > 0 ? 1 : kNever;
          });
    }
  }

  void AwaitAllStarted() {
    all_started.Await([&] { return started.load(kSeqCst) == kTasks; }, kNever);
  }

  LockFreeQueue<int, 2> queue{kTasks};
  IdleSet idle;
  std::array<IdleSet::Member, 2> members;
  Atomic<int> started{0};
  EventCount all_started;
  Atomic<bool> closed{false};
};

// A pool with no queue, whose two workers retire whenever they may. A task is
// admitted only if a thread stays for it, and none after closing.
struct Retirement : Model<Retirement, 4> {
  void before() {
    admission.AddThread(false);
    admission.AddThread(false);
  }

  void thread(unsigned index) {
    if (index < 2) return Work();
    for (int i = 0; i < 2; ++i) Submit();
    if (index == 2) return;
    admission.Close();
    RL_ASSERT(!Submit());
  }

  bool Submit() {
    const auto fits = [](const PoolCounts& counts) {
      return !counts.closed && counts.waiting() < 0;
    };
    const bool admitted =
        admission.TryAdmitQuickly(fits) ||
        admission.TryAdmit([&](const PoolCounts& counts) {
          return fits(counts) ? AdmitDecision::kAdmit : AdmitDecision::kFull;
        }) == AdmitDecision::kAdmit;
    if (!admitted) return false;
    RL_ASSERT(++unfinished <= threads);
    RL_ASSERT(queue.TryPush(0));
    return true;
  }

  void Work() {
    for (;; internal::YieldThread()) {
      if (queue.TryPop()) {
        --unfinished;
        admission.Release();
      } else if (rl::rand(3) == 0 &&
                 admission.TryRemoveThread([](const PoolCounts& counts) {
                   return counts.waiting() < 0;
                 })) {
        RL_ASSERT(unfinished <= --threads);
        return;
      }
    }
  }

  void after() {
    RL_ASSERT(queue.empty() && admission.counts().unfinished == 0);
  }

  Admission admission;
  LockFreeQueue<int, 4> queue{4};
  int threads = 2;  // These two are the truth, outside the memory model.
  int unfinished = 0;
};

// Three submitters wait for a pool's one slot, and are woken one at a time.
struct BlockedSubmitters : Model<BlockedSubmitters, 3> {
  void before() { admission.AddThread(false); }

  void thread(unsigned /*index*/) {
    const auto enter = [&] {
      return admission.TryAdmit([](const PoolCounts& counts) {
        return counts.waiting() < 0 ? AdmitDecision::kAdmit
                                    : AdmitDecision::kFull;
      }) == AdmitDecision::kAdmit;
    };
    if (!room.AwaitInLine(enter, rl::rand(4) == 0 ? 1 : kNever)) return;
    slot.Set(slot.Get() + 1);
    admission.Release();
    room.NotifyOne();
  }

  Admission admission;
  EventCount room;
  Cell slot;
};

// Two submitters wait for room that never comes. The first is found deadlocked
// just after a wake-up that was no use to either, and then lets the second go.
struct DeadlockedSubmitter : Model<DeadlockedSubmitter, 3> {
  void thread(unsigned index) {
    if (index == 2) {
      room.NotifyOne();
      return Release(0);
    }
    room.AwaitInLine([&] { return released[index].load(kSeqCst); }, kNever);
    if (index == 0) Release(1);
  }

  void Release(size_t submitter) {
    released[submitter].store(true, kSeqCst);
    if (Mutated(Fault::kSkip, "wake a disarmed line")) return room.NotifyAll();
    room.NotifyLine();
  }

  EventCount room;
  std::array<Atomic<bool>, 2> released = {false, false};
};

void CheckAll() {
  Check<Parking>("parking", {{Fault::kSkip, "look before sleeping"},
                             {Fault::kSkip, "last searcher's look"},
                             {Fault::kRelax, "load", "WantsWorker"},
                             {Fault::kRelax, "load", "Refresh"},
                             {Fault::kRelax, "load", "Disarm"}});
  Check<Retirement>("admission against retirement",
                    {{Fault::kSkipCompare, "rmw", "TryRemoveThread"},
                     {Fault::kSkipCompare, "rmw", "TryAdmitQuickly"}});
  Check<BlockedSubmitters>("blocked submitters",
                           {{Fault::kRelax, "rmw", "Release"},
                            {Fault::kRelax, "load", "TryAdmit"},
                            {Fault::kRelax, "load", "Disarm"}});
  Check<DeadlockedSubmitter>("deadlocked submitter",
                             {{Fault::kSkip, "wake a disarmed line"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
