#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_STATE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_STATE_H_

#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/invoke.h"

namespace drover::internal {

// The one allocation behind a future: `Base`, which is FutureCore or a kind of
// it, with the callable and its value. `Argument` is the value of the future
// that a Continuation follows, if it has one.
template <class Base, class F, class... Argument>
class FutureState final : public Base {
 public:
  using Value = ValueOf<F, Argument...>;

  template <class Callable, class... BaseArgs>
  explicit FutureState(std::in_place_t /*tag*/, Callable&& callable,
                       BaseArgs&&... base_args)
      : Base(std::forward<BaseArgs>(base_args)...),
        callable_(std::forward<Callable>(callable)) {}

  // Whoever claims the future destroys the callable, and somebody always does.
  ~FutureState() override {}  // NOLINT(modernize-use-equals-default)

  void* value() override {
    if constexpr (std::is_void_v<Value>) {
      return nullptr;
    } else {
      return &value_;
    }
  }

 private:
  static constexpr bool kStoppable = TakesToken<F, Argument...>;

  struct NoValue {};
  struct NoStopSource {};

  absl::Status Call(ExecutorCore* host) override {
    const auto invoke = [this](auto token) {
      return InvokeBody(
          callable_, token,
          [&]([[maybe_unused]] auto&& value) {
            if constexpr (!std::is_void_v<Value>) {
              value_.emplace(std::forward<decltype(value)>(value));
            }
          },
          *std::move(
              *static_cast<std::optional<Argument>*>(this->argument()))...);
    };
    if constexpr (kStoppable) {
      const std::stop_callback on_shutdown(
          host != nullptr ? host->stop_token() : std::stop_token(),
          [this] { RequestStop(); });
      return invoke([this] { return stop_.get_token(); });
    } else {
      return invoke(nullptr);
    }
  }

  void DestroyCallable() override { callable_.~F(); }

  void RequestStop() override {
    if constexpr (kStoppable) stop_.request_stop();
  }

  [[no_unique_address]] std::conditional_t<std::is_void_v<Value>, NoValue,
                                           std::optional<Value>> value_;
  [[no_unique_address]] std::conditional_t<kStoppable, std::stop_source,
                                           NoStopSource> stop_;
  union {
    F callable_;
  };
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_STATE_H_
