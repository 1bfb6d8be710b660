// Calling users' code: what it may take, return and throw.

#ifndef DROVER_RUNTIME_INTERNAL_BASE_INVOKE_H_
#define DROVER_RUNTIME_INTERNAL_BASE_INVOKE_H_

#include "drover/runtime/internal/base/standard.h"

#include <exception>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/internal/base/stop_token.h"

namespace drover::internal {

// Returns the exception being handled as a Status, from which ExceptionOf can
// recover it.
absl::Status CurrentExceptionAsStatus(const char* what);

// Returns `body()`, or the exception that it threw as a Status. This template
// is compiled with the user's callable, so it catches exceptions whenever the
// user's code has them enabled.
template <class Body>
absl::Status CatchAsStatus(Body&& body) {
#ifdef __cpp_exceptions
  try {
    return body();
  } catch (const std::exception& exception) {
    return CurrentExceptionAsStatus(exception.what());
  } catch (...) {
    return CurrentExceptionAsStatus("not a std::exception");
  }
#else
  return body();
#endif
}

// CatchAsStatus for a `body` that returns void.
template <class Body>
  requires std::is_void_v<std::invoke_result_t<Body&>>
absl::Status CatchAsStatus(Body&& body) {
  return CatchAsStatus([&] {
    body();
    return absl::OkStatus();
  });
}

// Calls `body`, and returns false if it ran out of memory.
template <class Body>
bool TryAllocate(Body&& body) {
#ifdef __cpp_exceptions
  try {
    body();
  } catch (const std::bad_alloc&) {
    return false;
  }
#else
  body();
#endif
  return true;
}

// Whether `F` is passed a stop token after `Args`. A callable that can be
// called with or without one, such as the result of std::bind, is not passed
// one.
template <class F, class... Args>
concept TakesToken = !std::is_invocable_v<F&, Args...> &&
                     std::is_invocable_v<F&, Args..., std::stop_token>;

template <class F, class... Args>
concept TaskBody = std::is_invocable_v<F&, Args...> || TakesToken<F, Args...>;

template <class F, class... Args>
using ReturnOf = std::remove_cvref_t<typename std::conditional_t<
    TakesToken<F, Args...>, std::invoke_result<F&, Args..., std::stop_token>,
    std::invoke_result<F&, Args...>>::type>;

// Splits what a callable returns into a value and a status.
template <class Return>
struct Flatten {
  using Value = Return;

  template <class Call, class Keep>
  static absl::Status Apply(Call call, Keep keep) {
    if constexpr (std::is_void_v<Return>) {
      call();
    } else {
      keep(call());
    }
    return absl::OkStatus();
  }
};

template <>
struct Flatten<absl::Status> {
  using Value = void;

  template <class Call, class Keep>
  static absl::Status Apply(Call call, Keep /*keep*/) {
    return call();
  }
};

template <class T>
struct Flatten<absl::StatusOr<T>> {
  using Value = T;

  template <class Call, class Keep>
  static absl::Status Apply(Call call, Keep keep) {
    absl::StatusOr<T> result = call();
    if (!result.ok()) return std::move(result).status();
    keep(*std::move(result));
    return absl::OkStatus();
  }
};

// Whether `T` is a Status or a StatusOr.
template <class T>
concept IsResult = !std::is_same_v<typename Flatten<T>::Value, T>;

template <class Return, class First, class... Rest>
First FirstParameterOf(Return (*)(First, Rest...));
template <class Return, class Class, class First, class... Rest>
First FirstParameterOf(Return (Class::*)(First, Rest...));
template <class Return, class Class, class First, class... Rest>
First FirstParameterOf(Return (Class::*)(First, Rest...) const);
template <class F>
auto FirstParameterOf(const F&) -> decltype(FirstParameterOf(&F::operator()));

// Whether `F` has one signature, whose first parameter is a `T` or a reference
// to one. It is false for a generic lambda, whose body is left uninstantiated.
template <class F, class T>
concept DeclaresParameter = std::is_same_v<
    std::remove_cvref_t<decltype(FirstParameterOf(std::declval<F>()))>, T>;

// What a call of `F` with `Args` gives, if it succeeds.
template <class F, class... Args>
using ValueOf = typename Flatten<ReturnOf<std::decay_t<F>, Args...>>::Value;

// Calls `f(args...)`, hands its value, if any, to `keep`, and returns its
// error.
template <class F, class Keep, class... Args>
absl::Status CallAndKeep(F& f, Keep keep, Args&&... args) {
  return Flatten<ReturnOf<F, Args...>>::Apply(
      [&]() -> decltype(auto) {
        return std::invoke(f, std::forward<Args>(args)...);
      },
      keep);
}

// Like CallAndKeep, but appends `token()` to the arguments if `f` takes a stop
// token, and returns an exception from `f` as a Status.
template <class F, class Token, class Keep, class... Args>
absl::Status InvokeBody(F& f, [[maybe_unused]] Token token, Keep keep,
                        Args&&... args) {
  return CatchAsStatus([&] {
    if constexpr (TakesToken<F, Args...>) {
      return CallAndKeep(f, keep, std::forward<Args>(args)..., token());
    } else {
      return CallAndKeep(f, keep, std::forward<Args>(args)...);
    }
  });
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_INVOKE_H_
