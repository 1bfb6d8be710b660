// The channels and locks that all the threads of a program share, and the
// counts of their items and permits. A node's `count` says which it uses.

#ifndef DROVER_TESTS_RANDOM_SYNC_OBJECTS_H_
#define DROVER_TESTS_RANDOM_SYNC_OBJECTS_H_

#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <thread>

#include "drover/drover.h"
#include "tests/random/arena.h"
#include "tests/random/program.h"
#include "tests/random/value.h"

namespace drover::random_test {

// Returns a channel with a capacity of zero, for one node alone. An item that
// goes to its on_drop meets `fate`.
std::unique_ptr<Channel<Value>> NewOwnChannel(Item::Fate fate);

// The shared channels, which have different capacities.
class Channels {
 public:
  explicit Channels(const Program& program);

  Channel<Value>& of(const Node& node) {
    return channels_.at(static_cast<size_t>(node.count));
  }

  Item& NewItem(const Node& sender);

  Future<Value> Receive(const Node& node);

  // These return whether they moved an item.
  bool TrySend(const Node& node, Channel<Value>& channel);
  static bool TryReceive(const Node& node, Channel<Value>& channel);

  // Ends the waits that are left, once no body can start another.
  void Close();

  // Destroys the channels, and checks what became of each item. No other thread
  // may be left.
  void Finish();

 private:
  // Only items that were given back may take a channel over its capacity.
  void CheckSize(const Channel<Value>& channel) const;

  Arena<Item> items_;
  Relaxed<Item::Fate> fate_of_dropped_ = Item::kDropped;
  // The calls of Receive so far, each of which may give an item back.
  Relaxed<int> receives_ = 0;
  std::deque<Channel<Value>> channels_;
  // A program's sends and receives need not match, so this thread now and then
  // takes an item from each channel, or gives it one if it is empty.
  std::jthread partner_;
};

// The shared locks. The first two are semaphores, and the others are mutexes.
class Locks {
 public:
  // Counts a permit as held. It must be destroyed before the permit is
  // released.
  class Holding {
   public:
    Holding(Locks& locks, const Node& node);
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;
    ~Holding();

   private:
    Locks& locks_;
    const size_t lock_;
  };

  explicit Locks(const Program& program);

  Future<Permit> Acquire(const Node& node);
  std::optional<Permit> TryAcquire(const Node& node);

  // Resizes the first semaphore. It never leaves it without permits.
  void Resize(const Node& node);

  // Checks that every permit is back.
  void Finish();

 private:
  static constexpr size_t kSemaphores = 2;

  Semaphore& semaphore(size_t lock) {
    return lock == 1 && adaptive_ ? *adaptive_ : semaphores_[lock];
  }

  std::array<Semaphore, kSemaphores> semaphores_ = {Semaphore(1), Semaphore(2)};
  std::optional<ScheduledPool<>> tuning_timers_;
  std::optional<AdaptiveSemaphore> adaptive_;  // In place of the second.
  std::array<AsyncMutex, kObjects - kSemaphores> mutexes_;
  std::array<Relaxed<int>, kObjects> held_ = {};
  // The sizes that the first semaphore has had. A permit may have been given
  // out under any of them, however late its holder learns of it.
  std::array<Relaxed<bool>, kObjects> had_size_ = {};
  // These are not atomic, so that ThreadSanitizer sees a mutex that does not
  // order its holders.
  std::array<int, kObjects - kSemaphores> guarded_ = {};
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_SYNC_OBJECTS_H_
