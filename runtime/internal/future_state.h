// The one allocation behind a task's future. `Base` is FutureCore or a kind of
// it, and `Argument` is what a Continuation passes to the callable, if
// anything.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_STATE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_STATE_H_

#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/holder.h"
#include "drover/runtime/internal/input_slot.h"
#include "drover/runtime/internal/invoke.h"

namespace drover {
template <class T>
class Future;
}  // namespace drover

namespace drover::internal {

// Holds the callable `F`, and gives what it returns to `Derived::Keep`.
template <class Derived, class Base, class T, class F, class... Argument>
class CallableState : public Holder<Base, T> {
 public:
  using Value = T;

  template <class Callable, class... BaseArgs>
  explicit CallableState(std::in_place_t /*tag*/, Callable&& callable,
                         BaseArgs&&... base_args)
      : Holder<Base, T>(std::forward<BaseArgs>(base_args)...),
        callable_(std::forward<Callable>(callable)) {}

  // Whoever claims the future destroys the callable, and somebody always does.
  ~CallableState() override {}  // NOLINT(modernize-use-equals-default)

 private:
  static constexpr bool kStoppable = TakesToken<F, Argument...>;

  struct NoStopSource {};

  absl::Status Call(ExecutorCore* host) final {
    const auto invoke = [this](auto token) {
      return InvokeBody(
          callable_, token,
          [this](auto&& value) {
            static_cast<Derived*>(this)->Keep(
                std::forward<decltype(value)>(value));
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

  void DestroyCallable() final { callable_.~F(); }

  void RequestStop() final {
    if constexpr (kStoppable) stop_.request_stop();
  }

  [[no_unique_address]] std::conditional_t<kStoppable, std::stop_source,
                                           NoStopSource> stop_;
  union {
    F callable_;
  };
};

// For a callable that returns its value. If `T` is void, that is dropped at
// once.
template <class Base, class T, class F, class... Argument>
class PlainState final
    : public CallableState<PlainState<Base, T, F, Argument...>, Base, T, F,
                           Argument...> {
 public:
  using PlainState::CallableState::CallableState;

  template <class U>
  void Keep([[maybe_unused]] U&& value) {
    if constexpr (!std::is_void_v<T>)
      this->value_.emplace(std::forward<U>(value));
  }
};

// For a callable that returns a Future<T>. Its thread is free at once, but the
// run lasts until that future is ready. So does the callable, whose captures a
// coroutine goes on using.
template <class Base, class T, class F, class... Argument>
class NestedState final
    : public CallableState<NestedState<Base, T, F, Argument...>, Base, T, F,
                           Argument...> {
 public:
  using NestedState::CallableState::CallableState;

  template <class U>
  void Keep(Future<U> future) {
    returned_ = TakeCore(std::move(future));
  }

  bool Run(ExecutorCore* host) override {
    Outcome outcome = this->CallInScope(host);
    if (returned_) return true;
    this->EndRun(std::move(outcome));
    return false;
  }

  void Complete() override {
    const Ref<FutureCore> inner = std::move(returned_);
    if (inner && this->ListenTo(inner, inner_, listener_)) return;
    if (inner ? listener_.OnReady(*inner) != nullptr : this->AfterRun()) {
      this->Publish();
    }
  }

  void CollectInputs(FutureCore::Inputs& inputs,
                     FutureCore::Purpose purpose) override {
    Base::CollectInputs(inputs, purpose);
    inner_.AddTo(inputs);
  }

 private:
  struct InnerListener final : Listener {
    explicit InnerListener(NestedState& owner) : state(owner) {}

    FutureCore* OnReady(FutureCore& inner) override {
      state.inner_.Take();
      state.EndRun(MoveResult<T>(inner, state));
      NestedState* const settled = &state;  // AfterRun may give it away.
      return settled->AfterRun() ? settled : nullptr;
    }

    NestedState& state;
  };

  Ref<FutureCore> returned_;  // From Run to Complete.
  InputSlot inner_;
  InnerListener listener_{*this};
};

template <class Returned>
struct ValueFor : std::type_identity<Returned> {};

template <class T>
struct ValueFor<Future<T>> : std::type_identity<T> {};

template <class Returned>
concept IsFuture = !std::is_same_v<typename ValueFor<Returned>::type, Returned>;

template <class Base, class T, class F, class... Argument>
using StateWith = std::conditional_t<IsFuture<ValueOf<F, Argument...>>,
                                     NestedState<Base, T, F, Argument...>,
                                     PlainState<Base, T, F, Argument...>>;

template <class Base, class F, class... Argument>
using FutureState =
    StateWith<Base, typename ValueFor<ValueOf<F, Argument...>>::type, F,
              Argument...>;

// For a future that nobody can take a value from.
template <class Base, class F>
using VoidState = StateWith<Base, void, F>;

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_STATE_H_
