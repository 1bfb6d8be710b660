// Where a future's value lives.

#ifndef DROVER_RUNTIME_INTERNAL_HOLDER_H_
#define DROVER_RUNTIME_INTERNAL_HOLDER_H_

#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/invoke.h"

namespace drover::internal {

template <class T>
using ResultOf =
    std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

// `Base`, which is FutureCore or a kind of it, with room for a `T`.
template <class Base, class T>
class Holder : public Base {
 public:
  void* value() final { return &value_; }

 protected:
  template <class... Args>
  explicit Holder(Args&&... args) : Base(std::forward<Args>(args)...) {}

  struct NoValue {};
  [[no_unique_address]] std::conditional_t<std::is_void_v<T>, NoValue,
                                           std::optional<T>> value_;
};

template <class T>
std::optional<T>& ValueIn(FutureCore& future) {
  return *static_cast<std::optional<T>*>(future.value());
}

// The tag for constructing in place has no spelling that suits every Abseil.
template <class T, class U>
absl::StatusOr<T> Success(U&& value) {
  if constexpr (std::is_constructible_v<T, absl::Status>) {
    absl::StatusOr<T> result;
    result.emplace(std::forward<U>(value));
    return result;
  } else {
    return absl::StatusOr<T>(std::forward<U>(value));
  }
}

// Moves the result out of a future that is ready.
template <class T>
ResultOf<T> TakeResult(FutureCore& future) {
  if constexpr (!std::is_void_v<T>) {
    if (future.status().ok()) {
      return Success<T>(*std::move(ValueIn<T>(future)));
    }
  }
  return std::move(future.status());
}

// Calls `store`, which stores a future's value, and returns how that went.
template <class Store>
Outcome Storing(Store store) {
  absl::Status thrown = Catching(store);
  const IfUnread if_unread =
      thrown.ok() ? IfUnread::kIgnore : IfUnread::kReport;
  return {std::move(thrown), if_unread};
}

// Moves the value of `from`, which is ready, to `to`, and returns the outcome.
template <class T>
Outcome MoveResult(FutureCore& from, [[maybe_unused]] FutureCore& to) {
  if constexpr (!std::is_void_v<T>) {
    if (from.status().ok()) {
      return Storing(
          [&] { ValueIn<T>(to).emplace(*std::move(ValueIn<T>(from))); });
    }
  }
  return from.TakeOutcome();
}

// Stores `result` in `future`, which the caller has claimed.
template <class T>
void SettleWith(FutureCore& future, ResultOf<T>&& result) {
  if constexpr (std::is_void_v<T>) {
    future.Settle({std::move(result), IfUnread::kReport});
  } else if (result.ok()) {
    future.Settle(
        Storing([&] { ValueIn<T>(future).emplace(*std::move(result)); }));
  } else {
    future.Settle({std::move(result).status(), IfUnread::kReport});
  }
}

// The reader's reference to a future that is ready with `result`.
template <class T>
FutureCore* NewReady(ResultOf<T> result) {
  struct State final : Holder<FutureCore, T> {};
  auto* const state = new State;
  state->word().Claim();
  SettleWith<T>(*state, std::move(result));
  state->Publish();
  return state;
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_HOLDER_H_
