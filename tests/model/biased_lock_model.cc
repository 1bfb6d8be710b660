// The biased lock, and the count of forks that is built on it.

#include "drover/runtime/internal/sync/biased_lock.h"
#include "drover/scheduler/internal/pool/fork_count.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "tests/model/fork_lock.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

using internal::BiasedLock;
using internal::ForkCount;

// No two threads are inside, however the bias comes and goes.
struct Exclusion : Model<Exclusion, 3> {
  void before() { lock.AllowBias(/*threads=*/1); }

  void thread(unsigned index) {
    const bool is_owner = index == 0;
    for (int i = 0; i < (is_owner ? 5 : 2); ++i) {
      {
        const BiasedLock::Guard guard(lock, is_owner);
        entries.Set(entries.Get() + 1);
      }
      if (is_owner && rl::rand(4) == 0) lock.Unbias();
    }
  }

  void after() { RL_ASSERT(entries.Get() == 9); }

  BiasedLock lock;
  Cell entries;
};

// The owner forks and never comes back, so the thief must not sleep through any
// push, biased or not. A third thread may end the bias and steal nothing.
struct NoSleepThroughAPush : Model<NoSleepThroughAPush, 3> {
  static constexpr int kForks = 3;

  void thread(unsigned index) {
    if (index == 0) Fork();
    if (index == 1) Steal();
    if (index == 2) ForkCount::Lock(lock.Use(size));
  }

  void Fork() {
    for (int i = 0; i < kForks; ++i) {
      {
        ForkCount::Lock forks(lock.Use(size));
        ++forks.value;
      }
      if (idle.WantsWorker()) idle.WakeOne();
    }
  }

  void Steal() {
    idle.StartSearching(thief);
    for (int stolen = 0; stolen < kForks;) {
      idle.Park(
          thief, [&] { return !lock.Use(size).IsSurelyZero(); },
          [] { return internal::kNever; });
      ForkCount::Lock forks(lock.Use(size));
      if (forks.value > 0) {
        --forks.value;
        ++stolen;
      }
    }
  }

  ForkLock lock;
  ForkCount size{lock.get()};
  internal::IdleSet idle;
  internal::IdleSet::Member thief;
};

// A thread that reads a count of zero destroys the lock, as the last user of a
// group and its pool would. Either thread may be the owner.
struct DestroyAtZero : Model<DestroyAtZero, 2> {
  struct List {
    ForkLock lock;
    ForkCount count{lock.get()};
    Cell items;
  };

  void before() {
    ForkCount::Lock count(list->count, /*is_owner=*/false);
    count.value = 2;
  }

  void thread(unsigned index) {
    if (index == finisher) {
      for (int i = 0; i < 2; ++i) {
        ForkCount::Lock count(list->lock.Use(list->count));
        list->items.Set(static_cast<int>(--count.value));
      }
      return;
    }
    ForkCount& count = list->count;
    while (rl::rand(2) == 0 ? list->lock.Use(count).Load() != 0
                            : !list->lock.Use(count).IsSurelyZero()) {
      internal::YieldThread();
    }
    delete list;
  }

  const unsigned finisher = rl::rand(2);
  List* list = new List;
};

void CheckAll() {
  Check<Exclusion>("exclusion", {{Fault::kSkip, "heavy fence"},
                                 {Fault::kRelax, "store", "~Guard"},
                                 {Fault::kRelax, "store", "EnterByLocking"},
                                 {Fault::kRelax, "rmw", "TryLock"},
                                 {Fault::kSkipCompare, "rmw", "Unbias"}});
  Check<NoSleepThroughAPush>("pushes and sleep",
                             {{Fault::kReadZero, "load", "IsSettled"}});
  Check<DestroyAtZero>("the end of a list",
                       {{Fault::kReadZero, "load", "IsSettled"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
