// The parts of the engine that use a FutureWord, cut down to their steps on
// shared memory. The real ones need Abseil, so a change to their order must be
// made here too.
//
// Futures are on the heap, so that Relacy finds a leak or a use after the last
// reference. Plain members are the truth, outside the memory model: no other
// thread runs between an atomic operation and the plain code after it.

#ifndef DROVER_TESTS_MODEL_ENGINE_H_
#define DROVER_TESTS_MODEL_ENGINE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <optional>
#include <utility>

#include "drover/runtime/internal/future/future_word.h"
#include "tests/model/model.h"

// FutureWord knows an executor only by this name.
class drover::internal::ExecutorCore {};

namespace drover::model {

using internal::Atomic;
using internal::CancelMode;
using internal::FutureWord;
using internal::ListenerRef;

inline constexpr auto kSeqCst = std::memory_order_seq_cst;

class Future;

// As internal::InputSlot. What it returns comes with a reference.
class InputSlot {
 public:
  void Set(Future& input, std::memory_order order = kSeqCst);
  Future* Peek();
  Future* Take() { return Replace(nullptr); }

 private:
  Future* Replace(void* next) {
    for (;; internal::YieldThread()) {
      void* input = input_.load(kSeqCst);
      if (input == nullptr) return nullptr;
      if (input != this &&
          input_.compare_exchange_strong(input, next, kSeqCst)) {
        return static_cast<Future*>(input);
      }
    }
  }

  Atomic<void*> input_{nullptr};
};

// An executor whose queue has one place. Each task's room keeps it alive, as an
// unfinished task keeps a pool's thread.
class Executor final : public internal::ExecutorCore {
 public:
  void AddRef() { references_.fetch_add(1, std::memory_order_relaxed); }
  void DropRef() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  // Takes a reference to `future`, for its entry.
  void Push(Future& future);

  // Pops an entry and runs it, unless it is stale. Returns false if there is
  // none.
  bool RunNext();

  // A worker that looks for tasks a few times, and one that finishes them all.
  void Work() {
    for (int look = 0; look < 3; ++look) RunNext();
  }
  void Drain() {
    while (RunNext()) {
    }
  }

  void RunAwaited(Future& future);
  void RemoveCancelled(Future& future);

 private:
  void Run(Future& future);  // Uses up a reference.
  void FreeRoom(Future& future);

  Atomic<int> references_{1};
  Atomic<Future*> entry_{nullptr};
};

// As FutureCore. By itself it is a task that succeeds, or a promise's future.
class Future {
 public:
  static constexpr int kValue = 1;
  static constexpr int kError = 2;

  Future() = default;
  Future(const Future&) = delete;
  Future& operator=(const Future&) = delete;

  Future* Share() {
    word.AddRef();
    return this;
  }
  void DropRef() {
    if (word.DropRef()) delete this;
  }

  bool IsReady() const { return word.Load().ready(); }
  int result() const { return result_.Get(); }

  // Reads or discards the result, which must happen exactly once.
  int TakeResult() {
    const int taken = result();
    RL_ASSERT(published && (taken == kValue || taken == kError));
    result_.Set(kTaken);
    return taken;
  }

  // Gives up the reader's reference.
  void Abandon() {
    if (IsReady() || word.MarkAbandoned().ready()) TakeResult();
    DropRef();
  }

  bool Listen(Future& listener,
              ListenerRef reference = ListenerRef::kMayBeDropped) {
    listener_ = &listener;
    has_listener_.Set(1);
    return !word.MarkListened(reference).ready();
  }

  // These two are for the thread that has claimed the future. Each uses up a
  // reference.
  virtual void Run() { Finish(kValue); }

  void Finish(int outcome) {
    RL_ASSERT(result() == 0);
    result_.Set(outcome);
    Unlink();
    Publish();
  }

  // As Promise::Set, which uses up the producer's reference.
  void Set(int outcome) { word.Claim() ? Finish(outcome) : DropRef(); }

  void Cancel(CancelMode mode) {
    const FutureWord::Snapshot before = word.Cancel(mode);
    if (before.ready() || before.cancelled()) return DropRef();
    cancelled_in = mode;
    prevented = before.resumable() ? before.waiting() : !before.claimed();

    const std::array<Future*, 2> below = {PeekInput(0), PeekInput(1)};
    if (before.ClaimedByCancel(mode)) {
      if (before.queued()) FreeRoomAtHome();
      Finish(kError);
    } else {
      DropRef();
    }
    for (Future* const input : below) {
      if (input == nullptr) continue;
      input->Cancel(before.claimed() ? CancelMode::kWaitForInputs : mode);
      input->DropRef();
    }
  }

  // One of the two futures that this one may wait for, with a reference.
  virtual Future* PeekInput(size_t /*index*/) { return nullptr; }

  FutureWord word;

  std::optional<CancelMode> cancelled_in;  // By the first canceller.
  bool prevented = false;                  // What that one returns.
  bool has_room = false;
  bool published = false;

 protected:
  virtual ~Future() { RL_ASSERT(result() == kTaken && !has_room); }

  // For a task that ends without ever being ready.
  void Forget() { result_.Set(kTaken); }

  virtual void OnReady(Future& /*input*/) {}
  virtual void Unlink() {}

  bool ListenTo(Future& input, InputSlot& slot) {
    slot.Set(input);
    if (!Mutated(Fault::kSkip, "news of an input")) word.NotifyChanged();
    if (word.Load().cancelled()) input.Cancel(CancelMode::kWaitForInputs);
    return input.Listen(*this, ListenerRef::kKept);
  }

 private:
  static constexpr int kTaken = 3;

  void Publish() {
    published = true;
    const FutureWord::Snapshot before = word.MarkReady();
    if (before.has_listener()) {
      RL_ASSERT(has_listener_.Get() == 1);
      listener_->OnReady(*this);
    } else if (before.abandoned()) {
      TakeResult();
    }
    if (before.KeptAfterReady()) DropRef();
  }

  void FreeRoomAtHome() {
    const auto share = [](internal::ExecutorCore* core) {
      auto* const executor = static_cast<Executor*>(core);
      if (executor != nullptr) executor->AddRef();
      return executor;
    };
    Executor* home = nullptr;
    if (Mutated(Fault::kSkip, "lock around the home")) {
      internal::ExecutorCore* const unlocked = FutureWord::Lock(word).home();
      home = share(unlocked);
    } else {
      const FutureWord::Lock lock(word);
      home = share(lock.home());
    }
    if (home == nullptr) return;
    home->RemoveCancelled(*this);
    home->DropRef();
  }

  Cell result_;
  Future* listener_ = nullptr;
  Cell has_listener_;  // Stands for `listener_` in the memory model.
};

inline void InputSlot::Set(Future& input, std::memory_order order) {
  input_.store(input.Share(), order);
}

inline Future* InputSlot::Peek() {
  Future* const input = Replace(this);
  if (input != nullptr) input_.store(input->Share(), std::memory_order_release);
  return input;
}

inline void Executor::Push(Future& future) {
  AddRef();
  RL_ASSERT(!std::exchange(future.has_room, true));
  future.word.Enqueue(this, /*takes_room=*/true);
  // An entry that is still there is stale, or is left to a waiter.
  if (Future* const old = entry_.exchange(&future, kSeqCst)) old->DropRef();
}

inline bool Executor::RunNext() {
  Future* const future = entry_.exchange(nullptr, kSeqCst);
  if (future == nullptr) return false;
  Run(*future);
  return true;
}

inline void Executor::RunAwaited(Future& future) { Run(*future.Share()); }

inline void Executor::Run(Future& future) {
  const auto before = future.word.Dequeue(this, /*claim=*/true);
  if (!before.queued()) return future.DropRef();
  const bool runs = before.resumable() || !before.claimed();
  RL_ASSERT(before.resumable() || !(runs && future.prevented));
  FreeRoom(future);
  runs ? future.Run() : future.DropRef();
}

inline void Executor::RemoveCancelled(Future& future) {
  if (future.word.Dequeue(this, /*claim=*/false).queued()) FreeRoom(future);
}

inline void Executor::FreeRoom(Future& future) {
  RL_ASSERT(std::exchange(future.has_room, false));
  DropRef();
}

inline CancelMode AnyCancelMode() {
  return rl::rand(2) == 0 ? CancelMode::kFailAtOnce
                          : CancelMode::kWaitForInputs;
}

}  // namespace drover::model

#endif  // DROVER_TESTS_MODEL_ENGINE_H_
