// A future with any number of readers.
//
//   drover::SharedFuture<Config> config = pool.Submit(LoadConfig).Share();
//   for (Shard& shard : shards) pool.Execute([config, &shard] { ... });
//
// Each reader gets its own copy of the result, by Get, by co_await, or by
// giving the SharedFuture to a combinator. An error goes to the error handler
// only if no reader has read it, and then once.
//
// Every copy of a SharedFuture is a reader, and so is every wait that is under
// way. Cancelling a reader does not disturb the others. The task behind the
// future is cancelled when no reader is left and at least one was cancelled.
// Nothing waits for it then, so it must not borrow.
//
// The const members are thread-safe.

#ifndef DROVER_RUNTIME_SHARED_FUTURE_H_
#define DROVER_RUNTIME_SHARED_FUTURE_H_

#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/combine.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/deadline.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/coroutine/foreign_coroutine.h"
#include "drover/runtime/internal/future/shared_state.h"

namespace drover {

template <class T>
class WeakSharedFuture;

template <class T>
class SharedFuture {
  static_assert(std::is_void_v<T> || std::is_copy_constructible_v<T>,
                "a SharedFuture gives each reader a copy of the value: share a "
                "std::shared_ptr<const T> instead");

 public:
  using value_type = T;
  using Result = typename Future<T>::Result;

  // A future with no task, as is one that has been moved from or cancelled. It
  // is ready, with kFailedPrecondition.
  SharedFuture() = default;

  explicit SharedFuture(Future<T> future)
      : state_(internal::SharedState::Make<T>(TakeCore(std::move(future)))) {}

  SharedFuture(const SharedFuture& other) : state_(other.state_) {
    // This succeeds, since `other` is a reader.
    if (state_) state_->TryAddReader();
  }
  SharedFuture(SharedFuture&&) noexcept = default;

  SharedFuture& operator=(SharedFuture other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }

  ~SharedFuture() {
    if (state_) state_->DropReader(/*cancelled=*/false);
  }

  // Waits as Future::Get does, and returns a copy of the result.
  Result Get() const { return GetFuture().Get(); }

  bool IsReady() const { return !state_ || state_->IsReady(); }

  // Waits at most `timeout`, running nothing, and returns IsReady().
  bool WaitFor(absl::Duration timeout) const {
    return !state_ || state_->WaitUntil(internal::DeadlineIn(timeout));
  }

  // Starts a new wait. This is the way to call Then or OnReady.
  Future<T> GetFuture() const {
    return state_ ? state_->Read<T>() : Future<T>();
  }

  // Cancels this copy, and not the waits that were started from it.
  void Cancel() {
    if (state_) std::exchange(state_, {})->DropReader(/*cancelled=*/true);
  }

  // For other libraries' coroutines.
  auto operator co_await() const {
    return internal::AwaiterInForeignCoroutine<T>(GetFuture());
  }

 private:
  friend class WeakSharedFuture<T>;

  internal::Ref<internal::SharedState> state_;
};

// Refers to a SharedFuture without being a reader. A cache keeps these, so that
// a fetch is cancelled when all who asked for it are. It does keep the result.
template <class T>
class WeakSharedFuture {
 public:
  WeakSharedFuture() = default;

  // NOLINTNEXTLINE(google-explicit-constructor)
  WeakSharedFuture(const SharedFuture<T>& shared) : state_(shared.state_) {}

  // Returns a new reader, or nothing if the task has been cancelled by its
  // readers or there is none.
  std::optional<SharedFuture<T>> Lock() const {
    if (!state_ || !state_->TryAddReader()) return std::nullopt;
    SharedFuture<T> reader;
    reader.state_ = state_;
    return reader;
  }

 private:
  internal::Ref<internal::SharedState> state_;
};

// --- The combinators of combine.h, for inputs of which some are shared ---

namespace internal {

template <class... Futures>
concept AnyShared = (kIsSharedFuture<std::remove_cvref_t<Futures>> || ...);

template <class T>
Future<T> Unshare(const SharedFuture<T>& shared) {
  return shared.GetFuture();
}

template <class T>
Future<T>&& Unshare(Future<T>&& future) {
  return std::move(future);
}

template <class T>
Future<T>& Unshare(Future<T>& future) {
  return future;
}

template <class T>
std::vector<Future<T>> Unshare(const std::vector<SharedFuture<T>>& shared) {
  std::vector<Future<T>> futures;
  futures.reserve(shared.size());
  for (const SharedFuture<T>& each : shared)
    futures.push_back(each.GetFuture());
  return futures;
}

}  // namespace internal

template <class... Futures>
  requires internal::AnyShared<Futures...>
auto WhenAll(Futures&&... futures) {
  return WhenAll(internal::Unshare(std::forward<Futures>(futures))...);
}

template <class... Futures>
  requires internal::AnyShared<Futures...>
auto Collect(Futures&&... futures) {
  return Collect(internal::Unshare(std::forward<Futures>(futures))...);
}

template <class... Futures>
  requires internal::AnyShared<Futures...>
auto WhenAny(Futures&&... futures) {
  return WhenAny(internal::Unshare(std::forward<Futures>(futures))...);
}

template <class T>
auto WhenAll(const std::vector<SharedFuture<T>>& futures) {
  return WhenAll(internal::Unshare(futures));
}

template <class T>
auto Collect(const std::vector<SharedFuture<T>>& futures) {
  return Collect(internal::Unshare(futures));
}

template <class T>
auto WhenAny(const std::vector<SharedFuture<T>>& futures) {
  return WhenAny(internal::Unshare(futures));
}

template <class T>
auto InCompletionOrder(const std::vector<SharedFuture<T>>& futures) {
  return InCompletionOrder(internal::Unshare(futures));
}

}  // namespace drover

#endif  // DROVER_RUNTIME_SHARED_FUTURE_H_
