// Futures of several futures.
//
//   auto [user, cart] = *drover::WhenAll(LoadUser(id), LoadCart(id)).Get();
//   absl::StatusOr<Reply> fastest = drover::WhenAny(std::move(replicas)).Get();
//
// None of these functions holds a thread or needs an executor. Cancelling the
// result cancels the inputs, and makes it ready without waiting for those that
// are running. Only Collect always waits.

#ifndef DROVER_RUNTIME_COMBINE_H_
#define DROVER_RUNTIME_COMBINE_H_

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/future/combinators.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/promise.h"

namespace drover {

// The result of one of several futures, and which of them it was.
template <class T>
struct Completion {
  size_t index;
  typename Future<T>::Result result;
};

// Returns a future that is ready when all of `futures` are, with each one's
// value or error in the order given. A failure affects no other input. If the
// result is never read, the errors in it go to the error handler.
template <class T>
auto WhenAll(std::vector<Future<T>> futures) {
  using Results = std::vector<typename Future<T>::Result>;
  if (futures.empty()) return MakeReadyFuture(Results());
  const auto gather = [](const internal::FutureCore::Inputs& inputs,
                         internal::InnerOutcomes& unread) {
    Results results;
    results.reserve(inputs.size());
    for (const auto& input : inputs) {
      results.push_back(internal::TakeInnerResult<T>(*input, unread));
    }
    return results;
  };
  return internal::StartGathering<internal::WhenAllState, Results>(
      internal::TakeCores(futures), gather);
}

// Like the WhenAll above, for futures of different types. The results are in a
// std::tuple.
template <class... T>
  requires(sizeof...(T) > 0)
auto WhenAll(Future<T>... futures) {
  using Results = std::tuple<typename Future<T>::Result...>;
  const auto gather = [](const internal::FutureCore::Inputs& inputs,
                         internal::InnerOutcomes& unread) {
    auto next = internal::InTurn(inputs);
    return Results{internal::TakeInnerResult<T>(next(), unread)...};
  };
  return internal::StartGathering<internal::WhenAllState, Results>(
      internal::TakeCores(std::move(futures)...), gather);
}

// Gives all the values in the order of the inputs, or else the first error.
// That error cancels the other inputs, and any error of theirs but a
// cancellation goes to the error handler. Even after an error or a
// cancellation, the result is ready only once every input is, so their tasks
// may borrow from whoever waits for it.
//
// For futures of void the result is a Future<void>.
template <class T>
auto Collect(std::vector<Future<T>> futures) {
  using Items = std::vector<internal::Collected<T>>;
  using Values = std::conditional_t<std::is_void_v<T>, void, Items>;
  if constexpr (std::is_void_v<T>) {
    if (futures.empty()) return MakeReadyFuture();
  } else {
    if (futures.empty()) return MakeReadyFuture(Items());
  }
  const auto gather = [](const internal::FutureCore::Inputs& inputs,
                         internal::InnerOutcomes& unread) {
    Items values;
    values.reserve(inputs.size());
    for (const auto& input : inputs) {
      values.push_back(internal::TakeInnerValue<T>(*input, unread));
    }
    return values;
  };
  return internal::StartGathering<internal::CollectState, Values>(
      internal::TakeCores(futures), gather);
}

// Collect for futures of different types. The value is a std::tuple, with
// std::monostate for void. Like co_await, it uses up a named future too.
template <class... Futures>
  requires(sizeof...(Futures) > 0 &&
           (internal::IsFuture<std::remove_reference_t<Futures>> && ...))
auto Collect(Futures&&... futures) {
  using Values = std::tuple<internal::Collected<
      typename std::remove_reference_t<Futures>::value_type>...>;
  const auto gather = [](const internal::FutureCore::Inputs& inputs,
                         internal::InnerOutcomes& unread) {
    auto next = internal::InTurn(inputs);
    return Values{internal::TakeInnerValue<
        typename std::remove_reference_t<Futures>::value_type>(next(),
                                                               unread)...};
  };
  // NOLINTNEXTLINE(bugprone-move-forwarding-reference): see above.
  return internal::StartGathering<internal::CollectState, Values>(
      internal::TakeCores(std::move(futures)...), gather);
}

// Returns a future for the first value that any input produces, and then
// cancels the other inputs. If all fail, the result is the first error. Every
// other error goes to the error handler. With no inputs the result is
// kInvalidArgument.
template <class T>
Future<T> WhenAny(std::vector<Future<T>> futures) {
  if (futures.empty()) {
    return MakeFailedFuture<T>(
        absl::InvalidArgumentError("WhenAny() of no futures"));
  }
  return (new internal::AnyCombinator<T>(futures.size()))
      ->template Start<T>(internal::TakeCores(futures));
}

template <class T, std::same_as<Future<T>>... More>
Future<T> WhenAny(Future<T> first, More... more) {
  std::vector<Future<T>> futures;
  futures.push_back(std::move(first));
  (futures.push_back(std::move(more)), ...);
  return WhenAny(std::move(futures));
}

// Returns as many futures as it is given. The first gets the result of
// whichever input finishes first, and so on. A returned future that is
// cancelled is skipped. Once every returned future is ready or cancelled, the
// remaining inputs are cancelled.
template <class T>
std::vector<Future<Completion<T>>> InCompletionOrder(
    std::vector<Future<T>> futures) {
  return (new internal::OrderCombinator<T>(futures.size()))
      ->template Start<Completion<T>>(internal::TakeCores(futures),
                                      futures.size());
}

}  // namespace drover

#endif  // DROVER_RUNTIME_COMBINE_H_
