// Cancelling, against all that may be starting, resuming or moving a future.
// In every model a future is settled once, its result is taken once, its room
// is freed once, and it is freed last: engine.h checks those.

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "drover/runtime/internal/future/future_word.h"
#include "tests/model/engine.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

// As internal::Continuation.
class Continuation final : public Future {
 public:
  // Takes the reader's reference to `input`.
  Continuation(Executor& executor, Future& input) : executor_(executor) {
    word.StartWaiting();
    predecessor_.Set(input);
    RL_ASSERT(input.Listen(*this));
    input.DropRef();
  }

  Future* PeekInput(size_t index) override {
    return index == 0 ? predecessor_.Peek() : nullptr;
  }

 private:
  void OnReady(Future& input) override {
    const bool handles = input.result() == kValue;
    const FutureWord::Snapshot before = word.StopWaiting(/*claim=*/!handles);
    if (before.claimed()) {
      if (!Mutated(Fault::kSkip, "listener's discard")) input.TakeResult();
      DropRef();
    } else if (before.cancelled() || !handles) {
      Finish(kError);
    } else {
      executor_.Push(*this);
    }
  }

  void Unlink() override {
    Future* const input = predecessor_.Take();
    RL_ASSERT(input->published || cancelled_in == CancelMode::kFailAtOnce);
    if (Mutated(Fault::kSkip, "look for the listener") ||
        !word.Load().waiting()) {
      input->TakeResult();
    }
    input->DropRef();
  }

  Executor& executor_;
  InputSlot predecessor_;
};

// Two cancellers race a continuation's input, its listener and a worker.
struct CancelledContinuation : Model<CancelledContinuation, 4> {
  void before() {
    // A running input cannot be failed by a canceller.
    if (running) input->word.Claim();
  }

  void thread(unsigned index) {
    if (index < 2) return then->Cancel(AnyCancelMode());
    if (index == 2) return pool->Work();
    const int outcome = rl::rand(4) == 0 ? Future::kError : Future::kValue;
    running ? input->Finish(outcome) : input->Set(outcome);
    pool->RunNext();
  }

  void after() {
    pool->Drain();
    then->TakeResult();
    then->DropRef();
    pool->DropRef();
  }

  const bool running = rl::rand(4) != 0;
  Executor* pool = new Executor;
  Future* input = new Future;
  Future* then = new Continuation(*pool, *input);
};

// As the future of WhenAll, with a mutex for GatherCore's spin lock.
class AllOfTwo final : public Future {
 public:
  explicit AllOfTwo(std::array<Future*, 2> inputs) : inputs_(inputs) {
    if (!Mutated(Fault::kSkip, "mark as waiting")) word.StartWaiting();
    for (Future* const input : inputs) {
      RL_ASSERT(input->Listen(*this, ListenerRef::kKept));
    }
  }

  Future* PeekInput(size_t index) override {
    const internal::MutexLock lock(mutex_);
    Future* const input = inputs_.at(index);
    return input != nullptr && !input->IsReady() ? input->Share() : nullptr;
  }

 private:
  void OnReady(Future& /*input*/) override {
    if (pending_.load(std::memory_order_acquire) != 1 &&
        pending_.fetch_sub(1, std::memory_order_acq_rel) != 1) {
      return;
    }
    mutex_.lock();
    const std::array<Future*, 2> inputs = std::exchange(inputs_, {});
    mutex_.unlock();
    all_ready_ = true;
    const FutureWord::Snapshot before = word.StopWaiting(/*claim=*/true);
    for (Future* const each : inputs) each->TakeResult();
    before.claimed() ? DropRef() : Finish(before.cancelled() ? kError : kValue);
    for (Future* const each : inputs) each->DropRef();
  }

  void Unlink() override {
    RL_ASSERT(all_ready_ || cancelled_in == CancelMode::kFailAtOnce);
    RL_ASSERT(prevented == (result() == kError));
  }

  internal::Mutex mutex_;
  std::array<Future*, 2> inputs_;
  Atomic<int> pending_{2};
  bool all_ready_ = false;
};

// Two cancellers race the inputs of a combinator, one running and one queued.
struct CancelledCombinator : Model<CancelledCombinator, 4> {
  void before() {
    running->word.Claim();
    pool->Push(*queued);
  }

  void thread(unsigned index) {
    if (index < 2) all->Cancel(AnyCancelMode());
    if (index == 2) running->Finish(Future::kValue);
    if (index == 3) pool->RunNext();
  }

  void after() {
    all->TakeResult();
    all->DropRef();
    pool->DropRef();
  }

  Executor* pool = new Executor;
  Future* running = new Future;
  Future* queued = new Future;
  Future* all = new AllOfTwo({running, queued});
};

// As a CoroutineDriver that awaits two futures in turn.
class Coroutine final : public Future {
 public:
  Coroutine(Executor& executor, std::array<Future*, 2> awaited)
      : executor_(executor), awaited_(awaited) {
    word.InitResumable();
  }

  Future* PeekInput(size_t index) override {
    return index == 0 ? input_.Peek() : nullptr;
  }

  // The frame has suspended.
  void Proceed() {
    Future& input = *awaited_.at(static_cast<size_t>(step_.Get()));
    const bool sets_late = Mutated(Fault::kSkip, "input before waiting");
    if (!sets_late) input_.Set(input, std::memory_order_release);
    const bool cancelled = word.StartWaiting().cancelled();
    if (sets_late) input_.Set(input, std::memory_order_release);
    if (cancelled && !Mutated(Fault::kSkip, "look for a canceller")) {
      input.Cancel(CancelMode::kWaitForInputs);
    }
    if (!input.Listen(*this, ListenerRef::kKept)) OnReady(input);
  }

  void Run() override {
    const bool cancelled = word.BeginResumption().cancelled() &&
                           !Mutated(Fault::kSkip, "look while resuming");
    if (cancelled) {
      DestroyFrame();
    } else {
      RL_ASSERT(!prevented && step_.Get() == 0);
      step_.Set(step_.Get() + 1);
      Proceed();
    }
    DropRef();
  }

 private:
  void OnReady(Future& /*input*/) override {
    input_.Take()->DropRef();
    executor_.Push(*Share());
  }

  void DestroyFrame() {
    RL_ASSERT(awaited_.at(static_cast<size_t>(step_.Get()))->published);
    for (Future* const input : awaited_) input->Abandon();
    Finish(kError);
  }

  Executor& executor_;
  const std::array<Future*, 2> awaited_;
  InputSlot input_;
  Cell step_;
};

// A coroutine is cancelled as it suspends, resumes and suspends again. Nobody
// sets its second input, so it ends only if a canceller or Proceed cancels
// that.
struct CancelledCoroutine : Model<CancelledCoroutine, 3> {
  void thread(unsigned index) {
    if (index == 0) {
      coroutine->Proceed();
      pool->Work();
    } else if (index == 1) {
      first->Set(Future::kValue);
      pool->RunNext();
      if (rl::rand(4) == 0) coroutine->Cancel(AnyCancelMode());
    } else {
      // Spreads the cancellation over the coroutine's whole life.
      for (unsigned wait = rl::rand(32); wait > 0; --wait) rl::ctx().sched();
      coroutine->Cancel(AnyCancelMode());
    }
  }

  void after() {
    pool->Drain();
    coroutine->TakeResult();
    coroutine->DropRef();
    second->Set(Future::kError);
    pool->DropRef();
  }

  Executor* pool = new Executor;
  Future* first = new Future;
  Future* second = new Future;
  Coroutine* coroutine = new Coroutine(*pool, {first, second});
};

// A waiter takes a coroutine out of turn, and it moves to another executor. The
// stale entry on the first must not take it from there.
struct StaleEntry : Model<StaleEntry, 3> {
  void before() {
    word.InitResumable();
    word.Enqueue(&first, /*takes_room=*/false);
  }

  void thread(unsigned index) {
    if (index < 2) return TryRun(first);
    while (moved.load(kSeqCst) == 0) internal::YieldThread();
    TryRun(second);
  }

  void TryRun(const internal::ExecutorCore& executor) {
    const bool any_home = Mutated(Fault::kSkip, "look at the home");
    if (!word.Dequeue(any_home ? word.home() : &executor, /*claim=*/true)
             .queued()) {
      return;
    }
    RL_ASSERT(runs.Get() == (&executor == &first ? 0 : 1));
    runs.Set(runs.Get() + 1);
    if (&executor == &second) return;
    word.Enqueue(&second, /*takes_room=*/false);
    moved.store(1, kSeqCst);
  }

  void after() { RL_ASSERT(runs.Get() == 2); }

  internal::ExecutorCore first;
  internal::ExecutorCore second;
  FutureWord word;
  Atomic<int> moved{0};  // The entry in the second executor's queue.
  Cell runs;
};

// A pool dies with its last task, while a canceller is following that task to
// its home. The same lock also guards a list of the future's.
struct DyingHome : Model<DyingHome, 2> {
  void before() { pool->Push(*task); }

  void thread(unsigned index) {
    if (index == 0) {
      pool->RunNext();
      pool->DropRef();
    } else {
      task->Cancel(CancelMode::kFailAtOnce);
    }
    const FutureWord::Lock lock(task->word);
    list.Set(list.Get() + 1);
  }

  void after() { task->Abandon(); }

  Executor* pool = new Executor;
  Future* task = new Future;
  Cell list;
};

// A task's word changes by plain stores once its reader has gone. Here that
// happens as it is queued and run, perhaps after a cancellation.
struct AbandonedTask : Model<AbandonedTask, 2> {
  void thread(unsigned index) {
    if (index == 0) {
      pool->Push(*task);
      pool->RunNext();
    } else {
      if (rl::rand(2) == 0) task->Cancel(AnyCancelMode());
      task->Abandon();
    }
  }

  void after() { pool->DropRef(); }

  Executor* pool = new Executor;
  Future* task = new Future;
};

void CheckAll() {
  constexpr uint64_t kLapBits = 0x0FFF'C000;
  Check<CancelledContinuation>("a continuation",
                               {{Fault::kRelax, "rmw", "Update"},
                                {Fault::kSkipCompare, "rmw", "Update"},
                                {Fault::kSkip, "listener's discard"},
                                {Fault::kSkip, "look for the listener"}});
  Check<CancelledCombinator>("a combinator",
                             {{Fault::kSkipCompare, "rmw", "Update"},
                              {Fault::kSkip, "mark as waiting"},
                              {Fault::kRelax, "load", "OnReady"}});
  Check<CancelledCoroutine>("a coroutine",
                            {{Fault::kSkip, "look while resuming"},
                             {Fault::kSkip, "look for a canceller"},
                             {Fault::kSkip, "input before waiting"},
                             {Fault::kRelax, "rmw", "Update"}});
  Check<AbandonedTask>("an abandoned task",
                       {{Fault::kSkipCompare, "rmw", "Dequeue"}});
  Check<StaleEntry>("a stale entry",
                    {{Fault::kSkip, "look at the home"},
                     {Fault::kSkipCompare, "rmw", "Dequeue"},
                     {Fault::kClearBits, "rmw", "Dequeue", kLapBits}});
  Check<DyingHome>("a dying home", {{Fault::kSkip, "lock around the home"},
                                    {Fault::kRelax, "rmw", "Clear"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
