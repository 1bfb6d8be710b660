// A bounded queue between any number of senders and receivers, which hold no
// thread while they wait.
//
//   drover::Future<void> Consume(drover::Channel<Job>& jobs) {
//     for (;;) {
//       absl::StatusOr<Job> job = co_await jobs.Receive();
//       if (!job.ok()) co_return;  // It is closed and empty.
//       co_await Process(*std::move(job));
//     }
//   }
//
// Items come out in the order in which they went in, and senders and receivers
// are served in the order in which they began to wait. Each item is received
// once, or stays with its sender, or goes to ChannelOptions::on_drop. Every
// member is thread-safe.

#ifndef DROVER_SYNC_CHANNEL_H_
#define DROVER_SYNC_CHANNEL_H_

#include <cstdint>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/future.h"
#include "drover/sync/channel_options.h"  // IWYU pragma: export
#include "drover/sync/internal/channel_state.h"

namespace drover {

// Items are moved, and what the moves leave is destroyed, under the channel's
// lock, so neither may call into the channel.
template <class T>
class Channel {
  static_assert(std::is_nothrow_move_constructible_v<T>,
                "a Channel would lose an item whose move throws: mark the move "
                "constructor noexcept, or send a std::unique_ptr<T>");

 public:
  // With a capacity of zero, each item passes straight from a sender to a
  // receiver. With one below zero, every call gives kInvalidArgument.
  explicit Channel(int64_t capacity, ChannelOptions<T> options = {})
      : state_(
            new sync_internal::ChannelState<T>(capacity, std::move(options))) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // Whoever is still waiting gets kFailedPrecondition.
  ~Channel() { state_->Destroy(); }

  // The future is ready once the item is in the channel, or a receiver has it.
  // On a closed channel it is kFailedPrecondition, and `item` is not moved
  // from.
  //
  // Dropping the future does not stop the send, but cancelling it does. Under
  // WithTimeout, the item has been sent if and only if the result is OK.
  Future<void> Send(T&& item) { return state_->Send(item); }
  Future<void> Send(const T& item) { return Send(T(item)); }

  // Like Send, but gives kResourceExhausted instead of waiting. It moves from
  // `item` only if it succeeds.
  absl::Status TrySend(T&& item) { return state_->TrySend(item); }
  absl::Status TrySend(const T& item) { return TrySend(T(item)); }

  // The future gets the next item, or kOutOfRange once the channel is closed
  // and empty.
  //
  // If no code gets the item, because of a time-out, a cancellation or a lost
  // WhenAny, or because the future is dropped, the item goes back to the front
  // of the channel, even if that is full or closed.
  [[nodiscard]] Future<T> Receive() { return state_->Receive(); }

  // Like Receive, but gives kUnavailable instead of waiting.
  absl::StatusOr<T> TryReceive() { return state_->TryReceive(); }

  // Fails the senders that are waiting, and all later ones. The items that are
  // in the channel can still be received. A second call does nothing.
  void Close() { state_->Close(); }

  int64_t capacity() const { return state_->capacity(); }
  int64_t size() const { return state_->size(); }
  bool closed() const { return state_->closed(); }

 private:
  sync_internal::ChannelState<T>* const state_;
};

}  // namespace drover

#endif  // DROVER_SYNC_CHANNEL_H_
