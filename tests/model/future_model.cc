// The future's state machine, used as FutureCore uses it.

#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/future/watchers.h"
#include "tests/model/engine.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

// Reads another future as its listener.
class Reader final : public Future {
 public:
  void Follow(Future& input) {
    if (!input.Listen(*this)) OnReady(input);
    input.DropRef();
  }

 private:
  void OnReady(Future& input) override { Set(input.TakeResult()); }
};

// A worker, a canceller and a waiting worker race for one queued task. The
// reader waits, abandons the future, or leaves a listener.
struct Race : Model<Race, 3> {
  void before() { pool->Push(*task); }

  void thread(unsigned index) {
    if (index == 0) pool->RunNext();
    if (index == 1) {
      for_canceller->Cancel(CancelMode::kFailAtOnce);
      for_canceller->DropRef();
    }
    if (index == 2) Read();
  }

  void Read() {
    const unsigned way = rl::rand(3);
    if (way == 0) {
      pool->RunAwaited(*task);
      RL_ASSERT(internal::SleepUntilReady(task->word, internal::kNever));
      task->TakeResult();
      task->DropRef();
    } else if (way == 1) {
      task->Abandon();
    } else {
      auto* const reader = new Reader;
      reader->Follow(*task);
      reader->Abandon();
    }
  }

  void after() { pool->DropRef(); }

  Executor* pool = new Executor;
  Future* task = new Future;
  Future* for_canceller = task->Share();
};

// Owns a future until that is ready, as a combinator does.
class Owner final : public Future {
 public:
  void Follow(Future& input) {
    if (!input.Listen(*this, ListenerRef::kKept)) OnReady(input);
  }

 private:
  void OnReady(Future& input) override {
    const int result = input.TakeResult();
    // As a coroutine does that holds the future which it has awaited.
    input.word.DropSecondRef();
    input.DropRef();
    Set(result);
  }
};

// A producer leaves a future to a listener that keeps it alive, while a third
// thread waits for it and lets go.
struct KeptByListener : Model<KeptByListener, 3> {
  // Its destruction must come after the third thread's use of it.
  struct Input final : Future {
    ~Input() override { RL_ASSERT(used.Get() == 1); }
    Cell used;
  };

  void before() {
    input->word.MarkNewOwned();
    input->word.AddRef();  // For the third thread.
  }

  void thread(unsigned index) {
    if (index == 0) input->Set(Future::kValue);
    if (index == 1) {
      auto* const owner = new Owner;
      owner->Follow(*input);
      owner->Abandon();
    }
    if (index == 2) {
      if (rl::rand(2) == 0)
        internal::SleepUntilReady(input->word, internal::kNever);
      input->used.Set(1);
      input->DropRef();
    }
  }

  Input* input = new Input;
};

// A periodic task is claimed and unclaimed until it is cancelled, and then
// never starts again.
struct Periodic : Model<Periodic, 2> {
  void thread(unsigned index) {
    if (index == 1) {
      const bool running = word.Cancel(CancelMode::kFailAtOnce).claimed();
      cancelled = true;
      if (!running) Settle();
      return;
    }
    for (int run = 0; run < 3; ++run) {
      word.Enqueue(&pool, /*takes_room=*/true);
      const bool was_cancelled = cancelled;
      const auto before = word.Dequeue(&pool, /*claim=*/true);
      RL_ASSERT(before.queued());
      if (before.claimed()) return;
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

  internal::ExecutorCore pool;
  FutureWord word;
  Cell callable;
  bool cancelled = false;
};

void CheckAll() {
  Check<Race>("one task", {{Fault::kRelax, "rmw", "Update"},
                           {Fault::kRelax, "rmw", "Set"},
                           {Fault::kRelax, "load", "Load"},
                           {Fault::kRelax, "rmw", "DropRef"},
                           {Fault::kSkipCompare, "rmw", "Dequeue"}});
  Check<KeptByListener>("a listener that keeps its future",
                        {{Fault::kRelax, "load", "DropSecondRef"},
                         {Fault::kSkipCompare, "rmw", "Update"}});
  Check<Periodic>("a periodic task", {{Fault::kRelax, "rmw", "Update"},
                                      {Fault::kSkipCompare, "rmw", "Update"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
