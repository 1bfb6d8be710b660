// The state of a Channel. It lives until the Channel and all its futures are
// gone.
//
// Invariant: receivers wait only while there is no item and no sender, and
// senders only while the channel is full. It exceeds its capacity only by items
// that were given back.
//
// Senders and receivers have a lock each, so that they do not hold each other
// up. With just its own lock, a call may use its end of the ring, and read the
// rest of the state. Anything else takes both locks.

#ifndef DROVER_SYNC_INTERNAL_CHANNEL_STATE_H_
#define DROVER_SYNC_INTERNAL_CHANNEL_STATE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/extension.h"
#include "drover/runtime/future.h"
#include "drover/runtime/promise.h"
#include "drover/sync/channel_options.h"
#include "drover/sync/internal/describe.h"
#include "drover/sync/internal/item_ring.h"

namespace drover::sync_internal {

// Channel has the same members. Thread-safe.
template <class T>
class ChannelState {
 public:
  ChannelState(int64_t capacity, ChannelOptions<T> options)
      : capacity_(capacity),
        description_(Describe("channel", options.name)),
        on_drop_(std::move(options.on_drop)) {
    if (capacity >= 0) return;
    send_error_ = receive_error_ = absl::InvalidArgumentError(absl::StrCat(
        description_, ": the capacity (", capacity, ") is below zero"));
  }

  Future<void> Send(T& item) {
    Lock lock = PutQuicklyOrLock(item);
    if (!lock) return MakeReadyFuture();
    if (!send_error_.ok()) return MakeFailedFuture<void>(send_error_);
    if (TryPut(item, lock)) return MakeReadyFuture();
    auto* const sender = new Sender(Share(), item);
    senders_.PushBack(*sender);
    lock.unlock();
    return sender->GetFuture();
  }

  absl::Status TrySend(T& item) {
    Lock lock = PutQuicklyOrLock(item);
    if (!lock) return absl::OkStatus();
    if (!send_error_.ok()) return send_error_;
    return TryPut(item, lock) ? absl::OkStatus() : full_error_;
  }

  Future<T> Receive() {
    auto loan = std::make_unique<Loan>();
    const auto lend = [&loan](Entry& entry) {
      loan->ticket = entry.ticket;
      return extension::MakeLentFuture<T>(std::move(entry.item),
                                          std::move(loan));
    };
    std::unique_lock receiving(locks_.receiving);
    loan->channel = Share();
    if (CanTakeQuickly()) {
      Entry entry = ring_.Pop();
      receiving.unlock();
      return lend(entry);
    }
    Lock lock = LockSendingToo(std::move(receiving));
    if (std::optional<Entry> entry = TryTake(lock)) return lend(*entry);
    if (!receive_error_.ok()) {
      return absl::IsOutOfRange(receive_error_)
                 ? extension::MakeEndedFuture<T>(receive_error_)
                 : MakeFailedFuture<T>(receive_error_);
    }
    auto* const receiver = new Receiver(Share(), std::move(loan));
    receivers_.PushBack(*receiver);
    lock.unlock();
    return receiver->GetFuture();
  }

  absl::StatusOr<T> TryReceive() {
    std::unique_lock receiving(locks_.receiving);
    if (CanTakeQuickly()) return ring_.Pop().item;
    Lock lock = LockSendingToo(std::move(receiving));
    if (std::optional<Entry> entry = TryTake(lock)) {
      return std::move(entry->item);
    }
    return receive_error_.ok() ? empty_error_ : receive_error_;
  }

  void Close() {
    const std::string message = description_ + " is closed";
    Refuse(absl::FailedPreconditionError(message),
           absl::OutOfRangeError(message));
  }

  // Does the work of the Channel's destructor, and gives up its ownership.
  void Destroy() {
    const absl::Status error = DestroyedError();
    Refuse(error, error);
    Lock lock(locks_);
    destroyed_ = true;
    while (std::optional<Entry> entry = TryTake(lock)) {
      Drop(std::move(entry->item), error);
      lock.lock();
    }
    const int64_t made = locks_.references_made;
    lock.unlock();
    CountReferences(made + 1);
  }

  int64_t capacity() const { return capacity_; }

  int64_t size() const {
    const Lock lock(locks_);
    return CountItems();
  }

  bool closed() const {
    const Lock lock(locks_);
    return !send_error_.ok();
  }

 private:
  struct BothLocks {
    void lock() {
      sending.lock();
      receiving.lock();
    }
    void unlock() {
      receiving.unlock();
      sending.unlock();
    }

    alignas(extension::kCacheLine) extension::SpinLock sending;
    uint64_t next_ticket = 0;  // It needs only `sending`.
    alignas(extension::kCacheLine) extension::SpinLock receiving;

    // Each item that is received needs a reference to the state. Making one is
    // a plain increment under `receiving`, and Destroy adds that sum to
    // `references`. Until then `references` only falls, and never reaches zero.
    int64_t references_made = 0;
    extension::Atomic<int64_t> references{-1};
  };
  using Lock = std::unique_lock<BothLocks>;

  struct DropReference {
    void operator()(ChannelState* state) const { state->CountReferences(-1); }
  };
  using Reference = std::unique_ptr<ChannelState, DropReference>;

  struct Entry {
    Entry(T&& sent, uint64_t number) : item(std::move(sent)), ticket(number) {}

    T item;
    uint64_t ticket;  // Counts the items in the order in which they were sent.
  };

  // Travels with an item until code has read it, and otherwise brings it back.
  struct Loan final : extension::Lender<T> {
    void TakeBack(T&& item) override {
      channel->PutBack({std::move(item), ticket});
    }

    Reference channel;
    uint64_t ticket = 0;
  };

  class Receiver final : public extension::Waiter<T> {
   public:
    Receiver(Reference channel, std::unique_ptr<Loan> loan)
        : channel_(std::move(channel)), loan_(std::move(loan)) {}

    void Deliver(Entry entry) {
      loan_->ticket = entry.ticket;
      this->Lend(std::move(entry.item), std::move(loan_));
    }

   private:
    void OnWithdrawn() override {
      const Lock lock(channel_->locks_);
      channel_->receivers_.Remove(*this);
    }

    std::string reason() const override {
      return "an item from " + channel_->description_;
    }

    const Reference channel_;
    std::unique_ptr<Loan> loan_;
  };

  class Sender final : public extension::Waiter<void> {
   public:
    Sender(Reference channel, T& item)
        : channel_(std::move(channel)), item_(std::move(item)) {}

    T TakeItem() { return *std::exchange(item_, std::nullopt); }

   private:
    void OnWithdrawn() override {
      {
        const Lock lock(channel_->locks_);
        channel_->senders_.Remove(*this);
      }
      channel_->Drop(TakeItem(), absl::CancelledError());
    }

    bool is_withdrawn_if_dropped() const override { return false; }
    std::string reason() const override {
      return "room in " + channel_->description_;
    }

    const Reference channel_;
    std::optional<T> item_;
  };

  // It needs `receiving`, and the Channel must still exist.
  Reference Share() {
    ++locks_.references_made;
    return Reference(this);
  }

  // Adds `references` to the count, and deletes the state if that is then zero.
  void CountReferences(int64_t references) {
    // Acquire-release: the thread that deletes sees what all the others wrote.
    if (locks_.references.fetch_add(references, std::memory_order_acq_rel) ==
        -references) {
      delete this;
    }
  }

  // Sends `item` if the ring alone decides the outcome, and then returns no
  // lock. Otherwise returns both.
  Lock PutQuicklyOrLock(T& item) {
    std::unique_lock sending(locks_.sending);
    if (!send_error_.ok() || !senders_.empty() || !receivers_.empty() ||
        !given_back_.empty() ||
        !ring_.HasRoom(static_cast<uint64_t>(capacity_))) {
      locks_.receiving.lock();
      sending.release();
      return Lock(locks_, std::adopt_lock);
    }
    ring_.Push(std::move(item), locks_.next_ticket++);
    return {};
  }

  // The order of the locks forbids waiting for `sending` with `receiving`.
  Lock LockSendingToo(std::unique_lock<extension::SpinLock> receiving) {
    if (!locks_.sending.try_lock()) {
      receiving.unlock();
      return Lock(locks_);
    }
    receiving.release();
    return Lock(locks_, std::adopt_lock);
  }

  // Whether the ring alone decides what a receiver gets. It needs `receiving`.
  bool CanTakeQuickly() {
    return senders_.empty() && given_back_.empty() && ring_.HasItem();
  }

  // If these two succeed, they unlock `lock`, and may then wake a waiter that
  // destroys the channel.

  bool TryPut(T& item, Lock& lock) {
    if (Receiver* const receiver = receivers_.ClaimFront()) {
      const uint64_t ticket = locks_.next_ticket++;
      lock.unlock();
      receiver->Deliver({std::move(item), ticket});
      return true;
    }
    if (CountItems() >= capacity_) return false;
    ring_.Reserve();
    ring_.Push(std::move(item), locks_.next_ticket++);
    lock.unlock();
    return true;
  }

  std::optional<Entry> TryTake(Lock& lock) {
    // The first sender's item gets the room that this call is about to free.
    // Once the channel is closed, the senders are left for Refuse to fail.
    Sender* sender = nullptr;
    if (!senders_.empty() && CountItems() <= capacity_ && send_error_.ok()) {
      ring_.Reserve();
      sender = senders_.ClaimFront();
    }
    if (sender != nullptr) ring_.Push(sender->TakeItem(), locks_.next_ticket++);
    std::optional<Entry> entry = PopOldest();
    if (!entry) {
      ring_.Trim();
      return std::nullopt;
    }
    lock.unlock();
    if (sender != nullptr) sender->Set(absl::OkStatus());
    return entry;
  }

  // These two need both locks.
  int64_t CountItems() const {
    return static_cast<int64_t>(given_back_.size() + ring_.size());
  }

  std::optional<Entry> PopOldest() {
    if (!given_back_.empty()) {
      auto node = given_back_.extract(given_back_.begin());
      return Entry(std::move(node.mapped()), node.key());
    }
    if (!ring_.HasItem()) return std::nullopt;
    return ring_.Pop();
  }

  void PutBack(Entry entry) {
    Lock lock(locks_);
    if (Receiver* const receiver = receivers_.ClaimFront()) {
      lock.unlock();
      receiver->Deliver(std::move(entry));
    } else if (destroyed_) {
      lock.unlock();
      Drop(std::move(entry.item), DestroyedError());
    } else {
      given_back_.emplace(entry.ticket, std::move(entry.item));
    }
  }

  // Fails all waiters and later calls, unless the channel already does.
  void Refuse(const absl::Status& send_error,
              const absl::Status& receive_error) {
    // A waiter that is woken below may destroy the channel.
    Reference keep_alive;
    Lock lock(locks_);
    keep_alive = Share();
    if (!send_error_.ok()) return;
    send_error_ = send_error;
    receive_error_ = receive_error;
    while (Sender* const sender = senders_.ClaimFront()) {
      lock.unlock();
      Drop(sender->TakeItem(), send_error);
      sender->Set(send_error);
      lock.lock();
    }
    while (Receiver* const receiver = receivers_.ClaimFront()) {
      lock.unlock();
      absl::IsOutOfRange(receive_error) ? receiver->End(receive_error)
                                        : receiver->Set(receive_error);
      lock.lock();
    }
  }

  void Drop(T item, const absl::Status& reason) const {
    if (on_drop_) on_drop_(std::move(item), reason);
  }

  absl::Status DestroyedError() const {
    return absl::FailedPreconditionError(description_ + " was destroyed");
  }

  const int64_t capacity_;
  const std::string description_;
  const std::function<void(T, const absl::Status&)> on_drop_;
  // These are made once, since a program may poll.
  const absl::Status full_error_ =
      absl::ResourceExhaustedError(description_ + " is full");
  const absl::Status empty_error_ =
      absl::UnavailableError(description_ + " is empty");

  mutable BothLocks locks_;
  ItemRing<Entry, extension::Atomic<size_t>> ring_;
  std::map<uint64_t, T> given_back_;  // By ticket. These come before `ring_`.
  extension::WaiterQueue<Sender> senders_;
  extension::WaiterQueue<Receiver> receivers_;
  // These are OK until the channel is closed.
  absl::Status send_error_;
  absl::Status receive_error_;
  bool destroyed_ = false;
};

}  // namespace drover::sync_internal

#endif  // DROVER_SYNC_INTERNAL_CHANNEL_STATE_H_
