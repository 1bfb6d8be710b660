// How ParallelJobCore wakes its lanes, lets them go idle, and ends its job.
//
// The real class needs Abseil, so this is a copy that is cut down to its steps
// on shared memory. A change to their order must be made here too. The lock is
// the shipped one.

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

#include "drover/runtime/internal/sync/spin_lock.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

using internal::Atomic;
using internal::SpinLock;
using internal::YieldThread;

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr int kLanes = 2;

// The executor, and the ParallelJob that the core calls.
class Host {
 public:
  virtual void Resume(size_t lane) = 0;
  virtual void Work() = 0;
  virtual void Finish() = 0;

 protected:
  ~Host() = default;
};

// As ParallelJobCore. It deletes itself when the job ends, so that Relacy finds
// any later use.
class Core {
 public:
  explicit Core(Host& host) : host_(host) {}

  void Wake() {
    if (!wake_pending_.load(kRelaxed)) WakeLane(Lock(lock_));
  }

  void RunLane(size_t lane) {
    const bool slice_ended = rl::rand(2) == 0;
    do {
      host_.Work();
    } while (!slice_ended && AwaitWake());
    OnLaneEnded(lane);
  }

  void AwaitChild() {
    const Lock lock(lock_);
    children_.Set(children_.Get() + 1);
  }

  void OnChildEnded() {
    Lock lock(lock_);
    children_.Set(children_.Get() - 1);
    if (Mutated(Fault::kSkip, "one lock for a child's end and its wake")) {
      lock.unlock();
      lock.lock();
    }
    WakeLane(std::move(lock));
  }

 private:
  using Lock = std::unique_lock<SpinLock>;

  void WakeLane(Lock lock) {
    const int active = active_lanes_.load(kRelaxed);
    if (active == kLanes) return wake_pending_.store(true, kRelaxed);
    RL_ASSERT(!wake_pending_.latest());
    active_lanes_.store(active + 1, kRelaxed);
    const size_t lane = is_active_[0].Get() == 0 ? 0 : 1;
    is_active_.at(lane).Set(1);
    lock.unlock();
    host_.Resume(lane);
  }

  bool AwaitWake() {
    if (active_lanes_.load(kRelaxed) < kLanes) return false;
    if (!wake_pending_.load(kRelaxed)) return false;
    const Lock lock(lock_);
    wake_pending_.store(false, kRelaxed);
    return !Mutated(Fault::kSkip, "work after clearing the flag");
  }

  void OnLaneEnded(size_t lane) {
    Lock lock(lock_);
    if (!Mutated(Fault::kSkip, "look at the flag before going idle") &&
        wake_pending_.load(kRelaxed)) {
      wake_pending_.store(false, kRelaxed);
      lock.unlock();
      return host_.Resume(lane);
    }
    is_active_.at(lane).Set(0);
    const int active = active_lanes_.load(kRelaxed) - 1;
    active_lanes_.store(active, kRelaxed);
    const bool last =
        active == 0 &&
        (children_.Get() == 0 || Mutated(Fault::kSkip, "look for a child"));
    lock.unlock();
    if (!last) return;
    host_.Finish();
    delete this;
  }

  Host& host_;
  Atomic<bool> wake_pending_{false};
  SpinLock lock_;
  Atomic<int> active_lanes_{0};
  std::array<Cell, kLanes> is_active_;
  Cell children_;
};

// Each lane has a thread, and a third thread ends a child. The first item
// publishes two more, and holds its lane until the other lane has taken each,
// so a lost wake-up is a livelock. The child publishes one item too. The job
// ends once, after all of them, and sees what they wrote.
struct Waking final : Model<Waking, kLanes + 1>, Host {
  static constexpr int kItems = 4;

  void before() {
    Publish();
    core->Wake();
  }

  void thread(unsigned index) {
    if (index == kLanes) return EndChild();
    for (; !ended; YieldThread()) {
      if (queued.at(index).exchange(false, std::memory_order_acquire)) {
        core->RunLane(index);
      }
    }
  }

  void EndChild() {
    while (!has_child.load(std::memory_order_acquire)) YieldThread();
    Publish();
    core->OnChildEnded();
  }

  void Resume(size_t lane) override {
    RL_ASSERT(!queued.at(lane).exchange(true, std::memory_order_release));
  }

  void Work() override {
    for (int item = 0; (item = Take()) != kItems;) {
      results.at(static_cast<size_t>(item)).Set(1);
      if (item == 0) RunFirstItem();
    }
  }

  void RunFirstItem() {
    core->AwaitChild();
    has_child.store(true, std::memory_order_release);
    for (int i = 0; i < 2; ++i) {
      const int item = Publish();
      core->Wake();
      while (taken <= item) YieldThread();
    }
  }

  void Finish() override {
    RL_ASSERT(!std::exchange(ended, true));
    for (const Cell& result : results) RL_ASSERT(result.Get() == 1);
  }

  // Returns the item's number. Without the lock, Wake could see a flag that a
  // lane has already cleared, while that lane misses the item.
  int Publish() {
    std::unique_lock lock(work_lock, std::defer_lock);
    if (!Mutated(Fault::kSkip, "lock around publishing")) lock.lock();
    return published.fetch_add(1, std::memory_order_release);
  }

  // Returns kItems if no item is ready.
  int Take() {
    const std::lock_guard lock(work_lock);
    return published.load(std::memory_order_acquire) > taken ? taken++ : kItems;
  }

  void after() const {
    for (const Atomic<bool>& lane : queued) RL_ASSERT(!lane.latest());
  }

  Core* core = new Core(*this);
  std::array<Atomic<bool>, kLanes> queued;
  Atomic<bool> has_child{false};
  SpinLock work_lock;
  Atomic<int> published{0};
  std::array<Cell, kItems> results;

  // These are outside the memory model, so waiting for them orders nothing.
  int taken = 0;
  bool ended = false;
};

void CheckAll() {
  Check<Waking>("waking lanes",
                {{Fault::kSkip, "lock around publishing"},
                 {Fault::kSkip, "look at the flag before going idle"},
                 {Fault::kSkip, "work after clearing the flag"},
                 {Fault::kSkip, "look for a child"},
                 {Fault::kSkip, "one lock for a child's end and its wake"},
                 {Fault::kRelax, "store", "unlock"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
