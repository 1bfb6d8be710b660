// A semaphore: the shipped PermitCount and FutureWord, joined as SemaphoreState
// and WaiterCore join them. Those two need Abseil, so a change to the order of
// their steps must be made here too.
//
// States and waiters are on the heap, so that Relacy finds a leak or a use
// after the last reference. A lost wake-up shows as a deadlock.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/future/watchers.h"
#include "drover/sync/internal/permit_count.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

using internal::Atomic;
using internal::FutureWord;
using internal::MutexLock;

bool Skips(std::string_view check) { return Mutated(Fault::kSkip, check); }

class State;

// The future of an Acquire that has to wait. The queue has one reference to it,
// and the reader has the other.
class Waiter {
 public:
  explicit Waiter(State& state);

  // Returns false if a canceller has come first.
  bool Claim() {
    const bool won = word_.Claim();
    claimed_ = true;
    return won || Skips("check for a cancelled waiter");
  }

  // Makes the future ready, and uses up a reference.
  void Finish(bool has_permit) {
    has_permit_.Set(has_permit ? 1 : 0);
    const FutureWord::Snapshot before = word_.MarkReady();
    RL_ASSERT(!before.ready());
    if (before.abandoned()) Discard();
    if (before.abandoned() || before.watched()) DropRef();
  }

  void Cancel();

  // These two use up the reader's reference. Get returns whether the caller now
  // has a permit.
  bool Get() {
    RL_ASSERT(internal::SleepUntilReady(word_, internal::kNever));
    const bool has_permit = has_permit_.Get() == 1;
    DropRef();
    return has_permit;
  }

  void Abandon() {
    if (word_.Load().ready() || word_.MarkAbandoned().ready()) {
      Discard();
    } else {
      Cancel();
    }
    DropRef();
  }

  void DropRef() {
    if (word_.DropRef()) delete this;
  }

  // Whether the waiter has been granted a permit or withdrawn. This is the
  // truth, outside the memory model.
  bool claimed() const { return claimed_; }

 private:
  ~Waiter();

  void Discard();

  State& state_;
  FutureWord word_;
  Cell has_permit_;
  bool claimed_ = false;
};

// As SemaphoreState. Its owner and each waiter have a reference to it.
class State {
 public:
  explicit State(int size) : count_(size), size_(size) {}

  void AddRef() { references_.fetch_add(1, std::memory_order_relaxed); }
  void DropRef() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  // Returns null if the caller has a permit at once.
  Waiter* Acquire() {
    if (TryTake()) return nullptr;
    const MutexLock lock(mutex_);
    if (TryTakeLocked()) return nullptr;
    return waiters_.emplace_back(new Waiter(*this));
  }

  bool TryAcquire() {
    if (TryTake()) return true;
    if (count_.Load() <= 0) return false;
    const MutexLock lock(mutex_);
    return TryTakeLocked();
  }

  void AcquireAndWait() {
    Waiter* const waiter = Acquire();
    RL_ASSERT(waiter == nullptr || waiter->Get());
  }

  void Release() {
    is_mutex_.Get();  // Freeing the state must not race with this read.
    if (!count_.TryReturn()) AddAndGrant(1);
  }

  void Resize(int size) {
    {
      const MutexLock lock(mutex_);
      StoreCount(count_.Freeze() + size - size_.Get());
      size_.Set(size);
    }
    while (AddAndGrant(0) && !Skips("grants after the first")) {
    }
  }

  void Remove(Waiter& waiter) {
    const MutexLock lock(mutex_);
    std::erase(waiters_, &waiter);
  }

  // Uses up the owner's reference.
  void Close() {
    mutex_.lock();
    while (Waiter* const waiter = ClaimFront()) {
      mutex_.unlock();
      waiter->Finish(/*has_permit=*/false);
      mutex_.lock();
    }
    if (count_.Freeze() != size_.Get() && !Skips("reference for permits")) {
      AddRef();
      has_self_ = true;
    }
    mutex_.unlock();
    DropRef();
  }

 private:
  // Every permit must have come back, and only once.
  ~State() { RL_ASSERT(count_.Load() == size_.Get() && waiters_.empty()); }

  // A newcomer that has just taken a permit must not have overtaken anyone.
  void CheckFairness() const {
    RL_ASSERT(std::ranges::all_of(waiters_, &Waiter::claimed));
  }

  bool TryTake() {
    if (!count_.TryTake()) return false;
    CheckFairness();
    return true;
  }

  bool TryTakeLocked() {
    const int64_t free = count_.Freeze();
    if (free <= 0) return false;
    if (!waiters_.empty() && !Skips("check for earlier waiters")) return false;
    StoreCount(free - 1);
    CheckFairness();
    return true;
  }

  void StoreCount(int64_t free) {
    count_.Store(free, (!waiters_.empty() && !Skips("freeze for waiters")) ||
                           (has_self_ && !Skips("freeze after closing")));
  }

  Waiter* ClaimFront() {
    while (!waiters_.empty()) {
      Waiter* const waiter = waiters_.front();
      waiters_.erase(waiters_.begin());
      if (waiter->Claim()) return waiter;
      if (Skips("look past a cancelled waiter")) break;
    }
    return nullptr;
  }

  bool AddAndGrant(int64_t permits) {
    Waiter* waiter = nullptr;
    bool drops_self = false;
    {
      const MutexLock lock(mutex_);
      const int64_t free = count_.Freeze() + permits;
      if (free > 0 || Skips("check for a free permit")) waiter = ClaimFront();
      StoreCount(waiter != nullptr ? free - 1 : free);
      if (waiter == nullptr &&
          (free == size_.Get() || Skips("check for the last permit"))) {
        drops_self = std::exchange(has_self_, false);
      }
    }
    if (drops_self) DropRef();
    if (waiter != nullptr) waiter->Finish(/*has_permit=*/true);
    return waiter != nullptr;
  }

  Atomic<int> references_{1};
  sync_internal::PermitCount<Atomic<int64_t>> count_;
  const Cell is_mutex_;
  internal::Mutex mutex_;
  Cell size_;
  std::vector<Waiter*> waiters_;
  bool has_self_ = false;  // Whether it has a reference to itself.
};

Waiter::Waiter(State& state) : state_(state) { state_.AddRef(); }
Waiter::~Waiter() { state_.DropRef(); }

void Waiter::Cancel() {
  constexpr auto kMode = internal::CancelMode::kFailAtOnce;
  const bool won = word_.Cancel(kMode).ClaimedByCancel(kMode);
  claimed_ = true;
  if (!won && !Skips("check for a granted waiter")) return DropRef();
  if (!Skips("removal from the queue")) state_.Remove(*this);
  // The canceller has the queue's reference as well as its own.
  if (!Skips("drop of the queue's reference")) DropRef();
  Finish(/*has_permit=*/false);
}

void Waiter::Discard() {
  if (has_permit_.Get() == 1 && !Skips("release of an unread permit")) {
    state_.Release();
  }
}

// The base of the models that have at most one permit, which guards `data`.
struct Guarded {
  void UseAndRelease() {
    data.Set(data.Get() + 1);
    state->Release();
  }

  void TakeTurn() {
    state->AcquireAndWait();
    UseAndRelease();
  }

  State* state = new State(1);
  Cell data;
};

// Three threads take turns, by the fast path and through the queue. One of them
// then tries for another turn without waiting.
struct Exclusion : Model<Exclusion, 3>, Guarded {
  void thread(unsigned index) {
    TakeTurn();
    if (index == 0 && state->TryAcquire()) UseAndRelease();
  }

  void after() { state->Close(); }
};

// A waiter is cancelled or dropped while the permit is being granted to it. The
// permit must reach the next waiter all the same.
struct Withdrawal : Model<Withdrawal, 3>, Guarded {
  void before() {
    state->AcquireAndWait();
    first = state->Acquire();
  }

  void thread(unsigned index) {
    if (index == 0) return UseAndRelease();
    if (index == 1) return TakeTurn();
    if (rl::rand(2) == 0) return first->Abandon();
    first->Cancel();
    if (first->Get()) UseAndRelease();
  }

  void after() { state->Close(); }

  Waiter* first = nullptr;
};

// The only permit is taken away, perhaps while it is out, and is then put back.
struct Shrinking : Model<Shrinking, 3>, Guarded {
  void thread(unsigned index) {
    if (index != 0) return TakeTurn();
    state->Resize(0);
    state->Resize(1);
  }

  void after() { state->Close(); }
};

// An empty semaphore grows while threads arrive. Nobody releases a permit until
// the end, so Resize must wake every waiter itself.
struct Growing : Model<Growing, 3> {
  void thread(unsigned index) {
    if (index == 0) return state->Resize(2);
    state->AcquireAndWait();
  }

  void after() {
    state->Release();
    state->Release();
    state->Close();
  }

  State* state = new State(0);
};

// The owner goes while two permits are out, and perhaps while a waiter is being
// given one. Whoever comes last frees the state.
struct Closing : Model<Closing, 3> {
  void before() {
    state->AcquireAndWait();
    state->AcquireAndWait();
    if (rl::rand(2) == 0) waiter = state->Acquire();
  }

  void thread(unsigned index) {
    if (index == 0) return state->Close();
    state->Release();
    if (index == 1 && waiter != nullptr && waiter->Get()) state->Release();
  }

  State* state = new State(2);
  Waiter* waiter = nullptr;
};

void CheckAll() {
  Check<Exclusion>("exclusion", {{Fault::kRelax, "rmw", "TryTake"},
                                 {Fault::kRelax, "rmw", "TryReturn"},
                                 {Fault::kRelax, "rmw", "Freeze"},
                                 {Fault::kRelax, "rmw", "Update"},
                                 {Fault::kSkipCompare, "rmw", "TryTake"},
                                 {Fault::kSkipCompare, "rmw", "TryReturn"},
                                 {Fault::kSkip, "freeze for waiters"}});
  Check<Withdrawal>("withdrawal",
                    {{Fault::kRelax, "store", "Store"},
                     {Fault::kRelax, "rmw", "Set"},
                     {Fault::kSkipCompare, "rmw", "Update"},
                     {Fault::kSkip, "check for a cancelled waiter"},
                     {Fault::kSkip, "check for a granted waiter"},
                     {Fault::kSkip, "look past a cancelled waiter"},
                     {Fault::kSkip, "removal from the queue"},
                     {Fault::kSkip, "drop of the queue's reference"},
                     {Fault::kSkip, "release of an unread permit"}});
  Check<Shrinking>("shrinking", {{Fault::kSkip, "check for a free permit"},
                                 {Fault::kSkip, "lock"}});
  Check<Growing>("growing", {{Fault::kSkip, "grants after the first"},
                             {Fault::kSkip, "check for earlier waiters"}});
  Check<Closing>("closing", {{Fault::kRelax, "rmw", "TryReturn"},
                             {Fault::kRelax, "rmw", "Freeze"},
                             {Fault::kSkip, "reference for permits"},
                             {Fault::kSkip, "freeze after closing"},
                             {Fault::kSkip, "check for the last permit"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
