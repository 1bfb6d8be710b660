// The future's state machine, used as FutureCore uses it.

#include "drover/runtime/internal/future/future_word.h"
#include "tests/model/model.h"

void drover::internal::NotifyWatcher(const FutureWord* /*word*/) {}

namespace drover::model {
namespace {

using internal::FutureWord;
using internal::kNever;

// A worker, a canceller and a waiting worker race for one queued task. The
// reader then waits, abandons the future, or leaves a continuation.
struct Race : Model<Race, 4> {
  void before() {
    word.Enqueue(false);
    word.AddRef();  // For the canceller, and for a second waiter.
    word.AddRef();
  }

  void thread(unsigned index) {
    if (index == 0) Work();
    if (index == 1) Cancel();
    if (index == 2) Read();
    if (index == 3) {
      Wait();
      DropRef();
    }
  }

  void Work() {
    const FutureWord::Snapshot before = word.Dequeue(true);
    if (before.queued()) ++rooms_freed;
    before.queued() && !before.claimed() ? Settle() : DropRef();
  }

  void Cancel() {
    const bool claimed = word.Cancel().claimed();
    DropRef();  // The one that it came with.
    claimed ? DropRef() : Settle();
  }

  void Read() {
    const unsigned way = rl::rand(3);
    if (way == 0) {
      const FutureWord::Snapshot seen = word.Load();
      if (seen.queued() && !seen.claimed() && word.ClaimQueued(seen)) {
        ++rooms_freed;
        word.AddRef();
        Settle();
      }
      Wait();
      Consume();
    } else if (way == 1) {
      if (word.MarkAbandoned().ready()) Consume();
    } else {
      continuation.Set(1);
      if (word.MarkListened().ready()) Consume();
    }
    DropRef();
  }

  void Wait() {
    for (FutureWord::Snapshot seen = word.Load(); !seen.ready();
         seen = word.Load()) {
      word.Sleep(seen, rl::rand(4) == 0 ? 1 : kNever);
    }
    RL_ASSERT(result.Get() == 1);
  }

  // Uses up a reference.
  void Settle() {
    result.Set(result.Get() + 1);
    const FutureWord::Snapshot before = word.MarkReady();
    if (before.has_listener()) RL_ASSERT(continuation.Get() == 1);
    if (!before.has_listener() && !before.abandoned()) return;
    Consume();
    DropRef();
  }

  void Consume() { consumed += result.Get(); }

  void DropRef() {
    RL_ASSERT(destroyed == 0);
    if (!word.DropRef()) return;
    ++destroyed;
    result.Set(-1);
  }

  void after() {
    RL_ASSERT(consumed == 1 && rooms_freed == 1 && destroyed == 1);
  }

  FutureWord word;
  Cell result;
  Cell continuation;
  int consumed = 0;
  int rooms_freed = 0;
  int destroyed = 0;
};

// A periodic task is claimed and unclaimed until it is cancelled, and then
// never starts again.
struct Periodic : Model<Periodic, 2> {
  void before() { word.AddRef(); }

  void thread(unsigned index) {
    if (index == 1) {
      const bool running = word.Cancel().claimed();
      cancelled = true;
      if (!running) Settle();
      return;
    }
    for (int run = 0; run < 3; ++run) {
      word.Enqueue(false);
      const bool was_cancelled = cancelled;
      if (word.Dequeue(true).claimed()) return;
      RL_ASSERT(!was_cancelled);
      callable.Set(run);
      if (!word.Unclaim()) return Settle();
    }
  }

  void Settle() {
    callable.Set(-1);
    RL_ASSERT(!word.MarkReady().ready());
  }

  void after() { RL_ASSERT(word.Load().ready()); }

  FutureWord word;
  Cell callable;
  bool cancelled = false;
};

void CheckAll() {
  Check<Race>("one task", {{Fault::kRelax, "rmw", "Update"},
                           {Fault::kRelax, "rmw", "Set"},
                           {Fault::kRelax, "load", "Load"},
                           {Fault::kRelax, "rmw", "DropRef"},
                           {Fault::kSkipCompare, "rmw", "ClaimQueued"},
                           {Fault::kSkipCompare, "rmw", "Sleep"},
                           {Fault::kSkip, "wake all"}});
  Check<Periodic>("a periodic task", {{Fault::kRelax, "rmw", "Update"},
                                      {Fault::kSkipCompare, "rmw", "Update"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
