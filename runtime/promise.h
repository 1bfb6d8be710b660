// Futures whose results come from somewhere other than a task.
//
//   drover::Future<Reply> Call(Request request) {
//     drover::Promise<Reply> promise;
//     drover::Future<Reply> future = promise.GetFuture();
//     client.Send(request, [done = std::move(promise)](Reply reply) mutable {
//       done.Set(std::move(reply));
//     });
//     return future;
//   }

#ifndef DROVER_RUNTIME_PROMISE_H_
#define DROVER_RUNTIME_PROMISE_H_

#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/value_storage.h"

namespace drover {

// The writing end of a future. Like a Future, it is for one thread at a time.
// One that is destroyed without a result gives its future kCancelled.
template <class T>
class Promise {
 public:
  Promise() : state_(internal::Ref<State>::Adopt(new State)) {
    future_ = internal::FutureAccess::Adopt<T>(state_.get());
  }

  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise other) noexcept {
    std::swap(state_, other.state_);
    std::swap(future_, other.future_);
    return *this;
  }

  ~Promise() {
    if (!state_ || state_->IsReady() || !Claim()) return;
    state_.release()->Fail(
        {absl::CancelledError("the promise was destroyed without a result")});
  }

  // A second call gives a future with no task.
  Future<T> GetFuture() { return std::move(future_); }

  // Says that the work has started, and cannot simply be abandoned: it may
  // write to the reader's buffer, say. From now on the future is like that of a
  // running task. Cancelling it only sends a stop request, and it is not ready
  // before Set. Returns false if it was cancelled or has a result already.
  bool MarkRunning() {
    if (!state_) return false;
    return state_->running = state_->running || state_->word().Claim();
  }

  // Makes the future ready with a value or an error. Returns false, and does
  // nothing, if it is ready already, as it is once it has been cancelled.
  bool Set(typename Future<T>::Result result) {
    if (!state_ || !Claim()) return false;
    internal::Ref<State> state = state_;  // A listener may destroy `*this`.
    internal::SettleWith<T>(*state, std::move(result));
    state.release()->Publish();
    return true;
  }

  bool Set()
    requires std::is_void_v<T>
  {
    return Set(absl::OkStatus());
  }

  // Gets a request when the future is cancelled.
  std::stop_token stop_token() const {
    return state_ ? state_->stop.get_token() : std::stop_token();
  }

 private:
  struct State final : internal::WithValueStorage<internal::FutureCore, T> {
    bool is_promise() const override { return true; }
    void RequestStop() override { stop.request_stop(); }
    std::stop_source stop;
    bool running = false;  // Whether MarkRunning has claimed it for Set.
  };

  bool Claim() {
    return std::exchange(state_->running, false) || state_->word().Claim();
  }

  internal::Ref<State> state_;
  Future<T> future_;
};

// As with Submit, a Status or a StatusOr<T> gives a Future<void> or a
// Future<T>.
template <class T>
auto MakeReadyFuture(T&& value) {
  using Value = typename internal::Flatten<std::decay_t<T>>::Value;
  if constexpr (internal::IsResult<std::decay_t<T>>) {
    return internal::FutureAccess::Adopt<Value>(
        internal::NewReady<Value>(std::forward<T>(value)));
  } else {
    return internal::FutureAccess::Adopt<Value>(
        internal::NewSucceeded<Value>(std::forward<T>(value)));
  }
}

inline Future<void> MakeReadyFuture() {
  return internal::FutureAccess::Adopt<void>(internal::NewSucceeded<void>());
}

// An `error` that is OK becomes kInvalidArgument.
template <class T>
Future<T> MakeFailedFuture(absl::Status error) {
  if (error.ok()) error = absl::InvalidArgumentError("MakeFailedFuture(OK)");
  return internal::FutureAccess::Adopt<T>(
      internal::NewReady<T>(std::move(error)));
}

}  // namespace drover

#endif  // DROVER_RUNTIME_PROMISE_H_
