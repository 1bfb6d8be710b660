// The queues and a channel's ring: delivery, closing, and the reuse of slots
// and blocks.

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

#include "drover/queues/lock_free_queue.h"
#include "drover/queues/mutex_queue.h"
#include "drover/queues/ring_queue.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/sync/internal/item_ring.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

// Two producers, a consumer, and a thread that pops, closes and drains. Every
// accepted item comes out once, and each producer's in order.
template <class Q>
struct Delivery : Model<Delivery<Q>, 4> {
  static constexpr int kEach = 4;

  void thread(unsigned index) {
    if (index < 2) return Produce(static_cast<int>(index) * kEach);
    std::array<int, 2> latest = {-1, -1};
    const auto pop = [&] {
      const std::optional<Cell> item = queue.TryPop();
      if (!item) return false;
      const int value = item->Get();
      RL_ASSERT(std::exchange(latest.at(static_cast<size_t>(value / kEach)),
                              value) < value);
      --outstanding.at(static_cast<size_t>(value));
      return true;
    };
    for (int i = 0; i < 3; ++i) pop();
    if (index == 2) return;
    if constexpr (requires { queue.ReleaseSpare(); }) queue.ReleaseSpare();
    queue.Close();
    while (pop()) {
    }
  }

  void Produce(int first) {
    for (int value = first; value < first + kEach; ++value) {
      if (queue.TryPush(Cell(value)))
        ++outstanding.at(static_cast<size_t>(value));
    }
  }

  void after() {
    for (const int count : outstanding) RL_ASSERT(count == 0);
  }

  Q queue{3};
  std::array<int, size_t{2} * kEach> outstanding = {};
};

// Relacy takes each new Cell for new memory. This item also counts as writing
// to its address, so that reusing a slot too early is a race.
struct Resident {
  struct Address {
    const void* address = nullptr;
    Cell memory;
  };

  Resident() { Write(); }
  Resident(Resident&& /*other*/) noexcept { Write(); }
  ~Resident() { Write(); }

  void Write() {
    Address* place = addresses;
    while (place->address != nullptr && place->address != this) ++place;
    place->address = this;
    place->memory.Set(0);
  }

  static inline Address* addresses = nullptr;
};

// Each thread pushes and then pops, so neither may fail, whatever state the
// other threads are caught in. Every slot and block is used several times.
template <class Q>
struct Exactness : Model<Exactness<Q>, 3> {
  void before() {
    Resident::addresses = addresses.data();
    // The allocator's own synchronisation is not simulated.
    if constexpr (requires { queue.KeepSpare(0); }) queue.KeepSpare(100);
  }

  void thread(unsigned /*index*/) {
    for (int i = 0; i < 3; ++i) {
      RL_ASSERT(queue.TryPush(Resident()));
      RL_ASSERT(!queue.empty());
      RL_ASSERT(queue.TryPop().has_value());
    }
  }

  std::array<Resident::Address, 32> addresses;
  Q queue{3};
};

// Two senders and two receivers use a ring as ChannelState does: each tries
// with its own end's lock, and a sender takes both locks to grow the ring.
// Items come out once each and in order, and never number more than the
// capacity.
struct ChannelRing : Model<ChannelRing, 4> {
  static constexpr size_t kCapacity = 2;

  struct Item {
    explicit Item(int number) : ticket(number) {}

    Cell ticket;
    Resident resident;
  };
  using Ring = sync_internal::ItemRing<Item, internal::Atomic<size_t>>;

  void before() { Resident::addresses = addresses.data(); }

  void thread(unsigned index) {
    for (int i = 0; i < 2; ++i) index < 2 ? TrySend() : TryReceive();
  }

  void TrySend() {
    {
      const std::lock_guard lock(sending);
      if (ring->HasRoom(kCapacity)) return Push();
    }
    const std::lock_guard first(sending);
    const std::lock_guard second(receiving);
    RL_ASSERT(static_cast<int>(ring->size()) == sent.Get() - received.Get());
    RL_ASSERT(ring->size() <= kCapacity);
    if (ring->size() == kCapacity) return;
    ring->Reserve();
    Push();
  }

  void Push() {
    ring->Push(sent.Get());
    sent.Set(sent.Get() + 1);
  }

  void TryReceive() {
    const std::lock_guard lock(receiving);
    if (!ring->HasItem()) return;
    RL_ASSERT(ring->Pop().ticket.Get() == received.Get());
    received.Set(received.Get() + 1);
  }

  void after() {
    for (size_t i = 0; i < kCapacity; ++i) TryReceive();
    RL_ASSERT(received.Get() == sent.Get());
  }

  std::array<Resident::Address, 32> addresses;
  internal::SpinLock sending;
  internal::SpinLock receiving;
  // It is on the heap, since Relacy would not align it as a member.
  std::unique_ptr<Ring> ring = std::make_unique<Ring>();
  Cell sent;      // Needs `sending`.
  Cell received;  // Needs `receiving`.
};

void CheckAll() {
  using Blocks = LockFreeQueue<Cell, 2>;
  Check<Delivery<Blocks>>("LockFreeQueue delivery",
                          {{Fault::kRelax, "store", "TryPush"},
                           {Fault::kRelax, "load", "Take"},
                           {Fault::kReadZero, "load", "Refresh"}});
  Check<Exactness<LockFreeQueue<Resident, 2>>>(
      "LockFreeQueue reclamation",
      {{Fault::kRelax, "store", "Take"}, {Fault::kRelax, "load", "IsDrained"}});
  Check<Delivery<RingQueue<Cell>>>("RingQueue delivery",
                                   {{Fault::kRelax, "store", "TryPush"},
                                    {Fault::kSkipCompare, "rmw", "TryPush"}});
  Check<Exactness<RingQueue<Resident>>>(
      "RingQueue reuse", {{Fault::kRelax, "store", "TakeAndRelease"},
                          {Fault::kRelax, "load", "TryPush"}});
  Check<Delivery<MutexQueue<Cell>>>("MutexQueue delivery",
                                    {{Fault::kSkip, "lock"}});
  Check<ChannelRing>("ItemRing with two SpinLocks",
                     {{Fault::kRelax, "store", "Push"},
                      {Fault::kRelax, "load", "HasItem"},
                      {Fault::kRelax, "store", "Pop"},
                      {Fault::kRelax, "load", "HasRoom"},
                      {Fault::kRelax, "rmw", "try_lock"},
                      {Fault::kRelax, "store", "unlock"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}
