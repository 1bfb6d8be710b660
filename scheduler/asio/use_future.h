// A completion token that makes an Asio operation return a Future.
//
//   absl::StatusOr<size_t> size =
//       co_await socket.async_read_some(buffer, drover::kUseFuture);
//
// The operation starts at once. If its handler's first argument is an error
// code or an exception_ptr, that becomes the future's error. The other
// arguments are its value: nothing, the one argument, or a std::tuple of
// several. To get the value beside an error, use
// boost::asio::as_tuple(drover::kUseFuture).
//
// Cancelling the future cancels the operation, inside that call, as the I/O
// object's own cancel() would. So the object must still exist then. The future
// is ready only once the operation has ended, so a cancelled coroutine's socket
// and buffers stay valid for it.

#ifndef DROVER_SCHEDULER_ASIO_USE_FUTURE_H_
#define DROVER_SCHEDULER_ASIO_USE_FUTURE_H_

#include <exception>
#include <memory>
#include <stop_token>
#include <tuple>
#include <type_traits>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/error.hpp>
#include <boost/system/error_code.hpp>
#include <boost/system/system_error.hpp>

#include "absl/status/status.h"
#include "drover/runtime/exception.h"
#include "drover/runtime/future.h"
#include "drover/runtime/promise.h"
#include "drover/scheduler/asio/cancellation.h"

namespace drover {

struct UseFuture {};
inline constexpr UseFuture kUseFuture;

// An operation that was cancelled gives kCancelled, and the end of a stream
// kOutOfRange. An error of the system gets the code that Abseil gives its
// errno, and any other is kUnknown.
inline absl::Status StatusFromAsio(const boost::system::error_code& error) {
  if (!error) return absl::OkStatus();
  const boost::system::error_condition general =
      error.default_error_condition();
  absl::StatusCode code = absl::StatusCode::kUnknown;
  if (error == boost::asio::error::operation_aborted) {
    code = absl::StatusCode::kCancelled;
  } else if (error == boost::asio::error::eof) {
    code = absl::StatusCode::kOutOfRange;
  } else if (general.category() == boost::system::generic_category()) {
    code = absl::ErrnoToStatusCode(general.value());
  }
  return {code, error.message()};
}

namespace asio_internal {

inline absl::Status ToStatus(boost::system::error_code error) {
  return StatusFromAsio(error);
}

#ifdef __cpp_exceptions
// An Asio coroutine passes an operation's error on by throwing it.
inline absl::Status ToStatus(std::exception_ptr exception) {
  try {
    if (exception) std::rethrow_exception(std::move(exception));
    return absl::OkStatus();
  } catch (const boost::system::system_error& error) {
    return StatusFromAsio(error.code());
  } catch (...) {
    return StatusFromException(std::current_exception());
  }
}
#endif

template <class T>
concept Error = std::is_same_v<T, boost::system::error_code> ||
                std::is_same_v<T, std::exception_ptr>;

// How a handler's arguments make a future's result.
template <class... Args>
struct Arguments {
  using Value = std::tuple<Args...>;
  static void Set(Promise<Value>& promise, Args... args) {
    promise.Set(Value(std::move(args)...));
  }
};

template <>
struct Arguments<> {
  using Value = void;
  static void Set(Promise<void>& promise) { promise.Set(); }
};

template <class T>
  requires(!Error<T>)
struct Arguments<T> {
  using Value = T;
  static void Set(Promise<T>& promise, T value) {
    promise.Set(std::move(value));
  }
};

template <Error E, class... Rest>
struct Arguments<E, Rest...> {
  using Value = typename Arguments<Rest...>::Value;
  static void Set(Promise<Value>& promise, E error, Rest... rest) {
    if (error) {
      promise.Set(ToStatus(std::move(error)));
    } else {
      Arguments<Rest...>::Set(promise, std::move(rest)...);
    }
  }
};

// The handler of an operation that cannot be cancelled.
template <class... Args>
class FutureHandler {
 public:
  using Value = typename Arguments<Args...>::Value;

  explicit FutureHandler(Promise<Value> promise)
      : promise_(std::move(promise)) {}

  void operator()(Args... args) {
    Arguments<Args...>::Set(promise_, std::move(args)...);
  }

 private:
  Promise<Value> promise_;
};

// The handler of an operation that a stop request of the promise cancels.
template <class... Args>
class CancellableHandler {
 public:
  using Value = typename Arguments<Args...>::Value;
  using executor_type = StepExecutor;
  using cancellation_slot_type = boost::asio::cancellation_slot;

  CancellableHandler(Promise<Value> promise,
                     boost::asio::any_io_executor executor)
      : executor_(std::move(executor)),
        on_stop_(std::make_unique<std::stop_callback<Emit>>(
            promise.stop_token(), Emit{cancellation_})),
        handler_(std::move(promise)) {}
  CancellableHandler(CancellableHandler&&) noexcept = default;
  ~CancellableHandler() { End(); }

  executor_type get_executor() const noexcept {
    return {executor_, cancellation_};
  }
  cancellation_slot_type get_cancellation_slot() const noexcept {
    return cancellation_->slot();
  }

  void operator()(Args... args) {
    End();
    handler_(std::move(args)...);
  }

 private:
  struct Emit {
    // The copy is needed, since the operation may end inside this call.
    void operator()() const { std::shared_ptr(cancellation)->Emit(); }

    std::shared_ptr<Cancellation> cancellation;
  };

  // The lock must be free before the stop callback is destroyed, since that
  // waits for a call which may be waiting for the lock.
  void End() {
    if (on_stop_ == nullptr) return;
    cancellation_->End();
    on_stop_.reset();
  }

  boost::asio::any_io_executor executor_;
  std::shared_ptr<Cancellation> cancellation_ =
      std::make_shared<Cancellation>();
  std::unique_ptr<std::stop_callback<Emit>> on_stop_;
  FutureHandler<Args...> handler_;
};

}  // namespace asio_internal
}  // namespace drover

template <class... Args>
class boost::asio::async_result<drover::UseFuture, void(Args...)> {
  using Value =
      typename drover::asio_internal::Arguments<std::decay_t<Args>...>::Value;

 public:
  using return_type = drover::Future<Value>;

  template <class Initiation, class... InitiationArgs>
  static return_type initiate(Initiation&& initiation,
                              drover::UseFuture /*token*/,
                              InitiationArgs&&... args) {
    drover::Promise<Value> promise;
    promise.MarkRunning();
    return_type future = promise.GetFuture();
    const auto make_handler = [&] {
      if constexpr (requires { any_io_executor(initiation.get_executor()); }) {
        return drover::asio_internal::CancellableHandler<std::decay_t<Args>...>(
            std::move(promise), initiation.get_executor());
      } else {
        return drover::asio_internal::FutureHandler<std::decay_t<Args>...>(
            std::move(promise));
      }
    };
    std::forward<Initiation>(initiation)(make_handler(),
                                         std::forward<InitiationArgs>(args)...);
    return future;
  }
};

#endif  // DROVER_SCHEDULER_ASIO_USE_FUTURE_H_
