// Parking, admission against retirement, pausing and waiting for an idle pool:
// the shipped headers, joined up as the engine joins them. A lost wake-up or a
// stranded task is a deadlock.

#include <array>
#include <atomic>
#include <cstddef>
#include <optional>

#include "drover/queues/lock_free_queue.h"
#include "drover/runtime/internal/sync/event_count.h"
#include "drover/scheduler/internal/pool/admission.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "drover/scheduler/internal/pool/pause_gate.h"
#include "drover/scheduler/internal/pool/quiescence.h"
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
using internal::PauseGate;
using internal::PoolCounts;
using internal::Quiescence;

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
    bool lost = false;
    const bool admitted =
        admission.TryAdmitQuickly(fits, lost) ||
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

// A pool with two workers and one suspended job, for the next two models.
class PausablePool {
 public:
  PausablePool() {
    quiescence_.OnWake();
    quiescence_.OnWake();
  }

  // The task is followed by a chain of that many continuations.
  void Submit(int continuations) {
    unfinished_.fetch_add(1);
    RL_ASSERT(queue_.TryPush(int{continuations}));
    if (idle_.WantsWorker()) idle_.WakeOne();
  }

  // On a thread that is no worker.
  void EndJob() {
    holds_.fetch_sub(1);
    if (!Mutated(Fault::kSkip, "notify of a job's end")) {
      quiescence_.OnWorkRemoved();
    }
  }

  void Pause() {
    gate_.Pause();
    if (!Mutated(Fault::kSkip, "notify of a pause"))
      quiescence_.OnWorkRemoved();
  }

  void Resume() { gate_.Resume(); }

  void Shutdown() {
    closed_ = true;
    idle_.WakeAll();
    gate_.OpenForGood();
  }

  // Calls `on_idle` once the pool is idle.
  template <class OnIdle>
  void AwaitIdle(OnIdle on_idle) {
    const auto no_work = [&] {
      const bool none =
          gate_.paused() || (holds_ == 0 && queue_.empty() && unfinished_ == 0);
      if (none && Mutated(Fault::kSkip, "second read of the word")) on_idle();
      return none;
    };
    RL_ASSERT(quiescence_.Await(no_work, kNever));
    on_idle();
  }

  // As WorkerLoop::Run. Each task calls `run`.
  template <class Run>
  void Work(size_t worker, Run run) {
    IdleSet::Member& self = members_.at(worker);
    for (bool stay = true; stay;) {
      if (gate_.paused()) {
        WaitWhilePaused(self);
      } else if (const std::optional<int> continuations = queue_.TryPop()) {
        StopSearching(self);
        run();
        unfinished_.fetch_sub(1);
        if (*continuations > 0) Submit(*continuations - 1);
      } else {
        stay = Park(self);
      }
    }
    StopSearching(self);
    quiescence_.OnSleep();
  }

 private:
  void StopSearching(IdleSet::Member& self) {
    if (idle_.StopSearching(self) && !queue_.empty()) idle_.WakeOne();
  }

  void WaitWhilePaused(IdleSet::Member& self) {
    StopSearching(self);
    quiescence_.OnSleep();
    gate_.WaitWhilePaused();
    quiescence_.OnWake();
    idle_.StartSearching(self);
  }

  // Returns false if the worker has retired.
  bool Park(IdleSet::Member& self) {
    bool retired = false;
    idle_.StartSearching(self);
    quiescence_.OnSleep();
    idle_.Park(
        self, [&] { return !queue_.empty(); },
        [&]() -> std::optional<Nanos> {
          retired = closed_ && queue_.empty();
          if (closed_) return std::nullopt;
          return kNever;
        });
    quiescence_.OnWake();
    return !retired;
  }

  LockFreeQueue<int, 4> queue_{4};
  IdleSet idle_;
  std::array<IdleSet::Member, 2> members_;
  Quiescence quiescence_;
  PauseGate gate_;
  Atomic<int> unfinished_{0};
  Atomic<int> holds_{1};
  Atomic<bool> closed_{false};
};

// A random schedule seldom leaves a short thread until the others sleep.
void SometimesComeLate() {
  if (rl::rand(16) != 0) return;
  for (int i = 0; i < 200; ++i) internal::YieldThread();
}

// The pool is idle only after a task and its continuation have run, though
// nothing is counted between the two. The job may end before or after them.
struct AwaitingIdle : Model<AwaitingIdle, 4> {
  void thread(unsigned index) {
    if (index < 2) return pool.Work(index, [&] { runs.Set(runs.Get() + 1); });
    if (index == 2) {
      SometimesComeLate();
      return pool.EndJob();
    }
    pool.Submit(/*continuations=*/1);
    pool.AwaitIdle([&] { RL_ASSERT(runs.Get() == 2); });
    pool.Shutdown();
  }

  PausablePool pool;
  Cell runs;
};

// The job never ends, so only another thread's pause makes the pool idle. From
// then on no task runs until the pause ends. Two tasks that are submitted
// meanwhile wait for each other, and so need both workers back from the gate.
struct Pausing : Model<Pausing, 4> {
  void thread(unsigned index) {
    if (index < 2) return pool.Work(index, [&] { Run(); });
    if (index == 2) {
      SometimesComeLate();
      return pool.Pause();
    }
    pool.Submit(/*continuations=*/0);
    pool.AwaitIdle([&] { wanted.Set(-1); });
    pool.Submit(/*continuations=*/0);
    pool.Submit(/*continuations=*/0);
    wanted.Set(started + 2);
    if (rl::rand(2) == 0) {
      pool.Resume();
      AwaitStarted();
    }
    pool.Shutdown();
    pool.Pause();  // It is too late to have any effect.
  }

  void Run() {
    RL_ASSERT(wanted.Get() >= 0);
    started.fetch_add(1);
    more_started.NotifyAll();
    AwaitStarted();
  }

  void AwaitStarted() {
    more_started.Await([&] { return started >= wanted.Get(); }, kNever);
  }

  void after() { RL_ASSERT(started.latest() == 3); }

  PausablePool pool;
  Cell wanted;  // How many tasks must start before one ends.
  Atomic<int> started{0};
  EventCount more_started;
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
  Check<AwaitingIdle>("awaiting an idle pool",
                      {{Fault::kSkip, "second read of the word"},
                       {Fault::kSkip, "notify of a job's end"},
                       {Fault::kIgnoreResult, "rmw", "OnSleep"},
                       {Fault::kRelax, "rmw", "OnSleep"}});
  Check<Pausing>("pausing", {{Fault::kSkip, "notify of a pause"},
                             {Fault::kSkip, "wake all"},
                             {Fault::kSkipCompare, "rmw", "Change"},
                             {Fault::kRelax, "rmw", "Change"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
