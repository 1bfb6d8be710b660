// A shared future: the shipped FutureWord, joined as SharedState and WaiterCore
// join it. Those two need Abseil, so a change to the order of their steps must
// be made here too.
//
// A new wait looks at the state again under the lock, and the state becomes
// ready and then empties the queue. So one of the two finishes the wait. A wait
// that neither finishes shows as a deadlock.

#include <vector>

#include "drover/runtime/internal/future/watchers.h"
#include "tests/model/engine.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

using internal::MutexLock;

// As SharedState, without the count of readers, which its mutex guards. It
// listens to the source, and has the producer's reference until that is ready.
class Shared final : public Future {
 public:
  // Takes the reader's reference to `source`, which must not be ready.
  explicit Shared(Future& source) {
    RL_ASSERT(source.Listen(*this, internal::ListenerRef::kKept));
  }

  // Returns a future for a copy of the result.
  Future* Read() {
    if (IsReady()) {
      auto* const copy = new Future;
      copy->Set(result());
      return copy;
    }
    auto* const wait = new Wait(*this);
    {
      const MutexLock lock(mutex_);
      if (Mutated(Fault::kSkip, "second look at the state") || !IsReady()) {
        waits_.push_back(wait);
        return wait;
      }
    }
    RL_ASSERT(wait->Claim());
    wait->Finish(result());
    return wait;
  }

 private:
  // The queue has the producer's reference, which passes to whoever claims the
  // wait.
  class Wait final : public Future {
   public:
    explicit Wait(Shared& shared) : shared_(shared) { shared_.Share(); }

    // Returns false if a canceller has come first.
    bool Claim() {
      if (!word.Claim() && !Mutated(Fault::kSkip, "check for a canceller")) {
        return false;
      }
      taken_.Set(1);
      return true;
    }

   private:
    void Unlink() override {
      if (taken_.Get() == 0) Withdraw();
      shared_.DropRef();
    }

    void Withdraw() {
      if (!Mutated(Fault::kSkip, "removal from the queue")) {
        const MutexLock lock(shared_.mutex_);
        std::erase(shared_.waits_, this);
      }
      // This is not the last, since the canceller has a reference of its own.
      if (!Mutated(Fault::kSkip, "drop of the queue's reference")) DropRef();
    }

    Shared& shared_;
    Cell taken_;
  };

  ~Shared() override { RL_ASSERT(waits_.empty()); }

  // Set uses up a reference, where the real state keeps the producer's.
  void OnReady(Future& source) override {
    const int value = source.TakeResult();
    source.DropRef();
    Share()->Set(value);
    while (Wait* const wait = ClaimFront()) wait->Finish(result());
    DropRef();
  }

  Wait* ClaimFront() {
    const MutexLock lock(mutex_);
    while (!waits_.empty()) {
      Wait* const wait = waits_.front();
      waits_.erase(waits_.begin());
      if (wait->Claim()) return wait;
    }
    return nullptr;
  }

  internal::Mutex mutex_;
  std::vector<Wait*> waits_;
};

// Two readers start to wait while the source becomes ready. One of them cancels
// its wait, which must not disturb the other.
struct Readers : Model<Readers, 3> {
  void thread(unsigned index) {
    if (index == 0) return source->Set(Future::kValue);
    Future* const wait = shared->Read();
    if (index == 1) wait->Cancel(AnyCancelMode());
    RL_ASSERT(internal::SleepUntilReady(wait->word, internal::kNever));
    RL_ASSERT(wait->TakeResult() == Future::kValue || index == 1);
    wait->DropRef();
  }

  void after() { shared->Abandon(); }

  Future* source = new Future;
  Shared* shared = new Shared(*source);
};

void CheckAll() {
  Check<Readers>("readers", {{Fault::kRelax, "rmw", "Update"},
                             {Fault::kRelax, "load", "Load"},
                             {Fault::kSkip, "second look at the state"},
                             {Fault::kSkip, "check for a canceller"},
                             {Fault::kSkip, "removal from the queue"},
                             {Fault::kSkip, "drop of the queue's reference"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
