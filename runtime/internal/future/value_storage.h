// Where a future's value lives.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_VALUE_STORAGE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_VALUE_STORAGE_H_

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/os/compiler.h"

namespace drover::internal {

template <class T>
using ResultOf =
    std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

// The argument for ErrorSink::GiveBack.
template <class T>
void* AddressOf(T& value) {
  return const_cast<void*>(static_cast<const void*>(std::addressof(value)));
}

// Adds storage for a `T` to `Base`, which is FutureCore or derives from it.
template <class Base, class T>
class WithValueStorage : public Base {
 public:
  void* value() final { return &value_; }

 protected:
  template <class... Args>
  explicit WithValueStorage(Args&&... args)
      : Base(std::forward<Args>(args)...) {}

  struct NoValue {};
  DROVER_NO_UNIQUE_ADDRESS
  std::conditional_t<std::is_void_v<T>, NoValue, std::optional<T>> value_;

 private:
  void DestroyValue([[maybe_unused]] ErrorSink* lender) final {
    if constexpr (!std::is_void_v<T>) {
      if (lender != nullptr && value_) lender->GiveBack(AddressOf(*value_));
      value_.reset();
    }
  }
};

template <class T, class Core>
std::optional<T>& ValueIn(Core& future) {
  return *static_cast<std::optional<T>*>(future.value());
}

// Returns an OK StatusOr that holds `value`, even if `T` could be made from a
// Status. It calls emplace because no spelling of the in-place tag works with
// every release of Abseil.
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

// The result of `future`, which is ready with `status`. Moves the value out.
template <class T>
ResultOf<T> MakeResult(absl::Status status,
                       [[maybe_unused]] FutureCore& future) {
  if constexpr (!std::is_void_v<T>) {
    if (status.ok()) return Success<T>(*std::move(ValueIn<T>(future)));
  }
  return status;
}

// Calls `store`, which stores a future's value. Returns `outcome`, or else what
// `store` threw.
template <class Store>
Outcome StoreOrCatch(Store store, Outcome outcome = {}) {
  absl::Status thrown = CatchAsStatus(store);
  if (thrown.ok()) return outcome;
  outcome.ReportUnread();
  return {std::move(thrown), SinkFor(nullptr)};
}

// Moves the value of `from`, which is ready, to `to`, and returns the outcome.
// If `T` is void, a value that `from` has is dropped.
template <class T>
Outcome MoveResult(FutureCore& from, [[maybe_unused]] FutureCore& to) {
  if (!from.status().ok()) return from.TakeOutcome();
  if constexpr (std::is_void_v<T>) {
    from.DiscardResult();
    return {};
  } else if constexpr (std::is_nothrow_move_constructible_v<T>) {
    ValueIn<T>(to).emplace(*std::move(ValueIn<T>(from)));
    return from.TakeOutcome();
  } else {
    return StoreOrCatch(
        [&] { ValueIn<T>(to).emplace(*std::move(ValueIn<T>(from))); },
        from.TakeOutcome());
  }
}

// Stores `result` in `future`, which the caller has claimed.
template <class T>
void SettleWith(FutureCore& future, ResultOf<T>&& result) {
  const auto fail = [&future](absl::Status error) {
    // A kCancelled error from a future that was cancelled is expected, so it
    // gets no sink and is never reported.
    const bool asked_for =
        absl::IsCancelled(error) && future.word().Load().cancelled();
    future.Settle(
        {std::move(error), asked_for ? Ref<ErrorSink>() : SinkFor(nullptr)});
  };
  if constexpr (std::is_void_v<T>) {
    result.ok() ? future.Settle({}) : fail(std::move(result));
  } else if (result.ok()) {
    future.Settle(
        StoreOrCatch([&] { ValueIn<T>(future).emplace(*std::move(result)); }));
  } else {
    fail(std::move(result).status());
  }
}

template <class T>
struct ReadyState final : WithValueStorage<FutureCore, T> {};

// Makes a future that is ready with `result`, and returns the reader's
// reference to it.
template <class T>
FutureCore* NewReady(ResultOf<T> result) {
  auto* const state = new ReadyState<T>;
  SettleWith<T>(*state, std::move(result));
  state->word().InitReady();
  return state;
}

// A quicker NewReady for a value, or for no argument if `T` is void.
template <class T, class... Value>
FutureCore* NewSucceeded(Value&&... value) {
  if constexpr ((std::is_nothrow_constructible_v<T, Value> && ...)) {
    auto* const state = new ReadyState<T>;
    (ValueIn<T>(*state).emplace(std::forward<Value>(value)), ...);
    state->word().InitReady();
    return state;
  } else {
    return NewReady<T>(Success<T>(std::forward<Value>(value)...));
  }
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_VALUE_STORAGE_H_
