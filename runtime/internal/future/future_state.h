// The one allocation behind a task's future. `Base` is FutureCore or a class
// derived from it, and `Argument` is what a Continuation passes to the
// callable, if anything.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_STATE_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_STATE_H_

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/job_list.h"

namespace drover {
template <class T>
class Future;
}  // namespace drover

namespace drover::internal {

// Holds the callable `F`, and gives what it returns to `Derived::Keep`.
template <class Derived, class Base, class T, class F, class... Argument>
class CallableState : public WithValueStorage<Base, T> {
 public:
  using Value = T;

  template <class Callable, class... BaseArgs>
  explicit CallableState(std::in_place_t /*tag*/, Callable&& callable,
                         BaseArgs&&... base_args)
      : WithValueStorage<Base, T>(std::forward<BaseArgs>(base_args)...),
        callable_(std::forward<Callable>(callable)) {}

  // This does not destroy `callable_`. Every future is claimed sooner or later,
  // and the thread that claims it calls DestroyCallable.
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

  DROVER_NO_UNIQUE_ADDRESS
  std::conditional_t<kStoppable, std::stop_source, NoStopSource> stop_;
  union {
    F callable_;
  };
};

// The state of a task whose callable returns a plain value. If `T` is void,
// that value is dropped at once.
template <class Base, class T, class F, class... Argument>
class PlainState final
    : public CallableState<PlainState<Base, T, F, Argument...>, Base, T, F,
                           Argument...> {
 public:
  using PlainState::CallableState::CallableState;
  DROVER_FLATTEN ~PlainState() override = default;

  template <class U>
  void Keep([[maybe_unused]] U&& value) {
    if constexpr (!std::is_void_v<T>) {
      this->value_.emplace(std::forward<U>(value));
    }
  }
};

// The state of a task whose callable returns a Future<T>. The task's thread is
// free as soon as the callable returns, but the job lasts until the returned
// future is ready. The callable is kept until then too, since a coroutine goes
// on using its captures.
template <class Base, class T, class F, class... Argument>
class JobState final : public CallableState<JobState<Base, T, F, Argument...>,
                                            Base, T, F, Argument...> {
 public:
  using JobState::CallableState::CallableState;

  template <class U>
  void Keep(Future<U> future) {
    returned_ = TakeCore(std::move(future));
  }

  RunResult Run(ExecutorCore* host, bool counted) override {
    Outcome outcome = this->CallInScope(host, RunScope::Kind::kJob);
    host_ = host;
    if (!returned_) return EndWith(std::move(outcome));
    // A context hook may throw after the call. The job must still be waited
    // for.
    outcome.ReportUnread();
    if (returned_->IsReady()) {
      Outcome result = TakeResultOf(*std::exchange(returned_, {}));
      return EndWith(std::move(result));
    }
    // This fails only if the executor can no longer take a job, as in the child
    // of a fork().
    if (host != nullptr && !job_.Register(*host, counted).ok()) host_ = nullptr;
    return RunResult::kNotCounted;
  }

  void Complete() override {
    if (!returned_) return CompleteAsFuture();
    FutureCore& returned = *returned_;
    if (!this->ListenTo(std::move(returned_), input_, listener_))
      EndJob(returned);
  }

  bool ListDependencies(FutureCore::Dependencies& dependencies,
                        uint64_t& cursor) override {
    input_.AddTo(dependencies);
    return Base::ListDependencies(dependencies, cursor);
  }

  void ListInputsToCancel(FutureCore::Inputs& inputs,
                          CancelMode mode) override {
    Base::ListInputsToCancel(inputs, mode);
    input_.AddTo(inputs);
  }

  Description Describe() override {
    return input_.Peek() ? Description() : Base::Describe();
  }

 private:
  // JobState cannot derive from Listener, since `Base` may already do so.
  struct ReturnedListener final : Listener {
    explicit ReturnedListener(JobState& owner) : state(owner) {}
    void OnReady(FutureCore& returned) override { state.EndJob(returned); }

    JobState& state;
  };

  Outcome TakeResultOf(FutureCore& returned) {
    Outcome outcome = MoveResult<T>(returned, *this);
    if (outcome.sink) Attribute(outcome, host_, this->metadata());
    return outcome;
  }

  RunResult EndWith(Outcome&& outcome) {
    const bool succeeded = outcome.status.ok();
    this->EndRun(std::move(outcome));
    return succeeded ? RunResult::kSucceeded : RunResult::kFailed;
  }

  void EndJob(const FutureCore& returned) {
    JobEnd end(job_);
    if (this_thread.completing == &returned) this_thread.completing = this;
    Outcome outcome = TakeResultOf(*input_.Take());
    end.CountCompleted(EndWith(std::move(outcome)) == RunResult::kSucceeded);
    CompleteAsFuture();
  }

  // NOLINTNEXTLINE(bugprone-parent-virtual-call): Base's is for plain tasks.
  void CompleteAsFuture() { FutureCore::Complete(); }

  // The future that the callable returned is in `returned_` from Run until
  // Complete, and then in `input_` until it is ready.
  Ref<FutureCore> returned_;
  InputSlot input_;
  ExecutorCore* host_ = nullptr;
  JobRecord job_{*this};
  ReturnedListener listener_{*this};
};

// The base of a task that needs a future although nobody is given one.
class UnreadFuture : public FutureCore {
 public:
  bool has_reader() const final { return false; }

  // Drops the reader's reference to a new future. Returns the future, which
  // then has only the producer's reference.
  FutureCore* DropReader() {
    word().InitAbandoned();
    return this;
  }
};

template <class Returned>
struct ValueFor : std::type_identity<Returned> {};

template <class T>
struct ValueFor<Future<T>> : std::type_identity<T> {};

template <class Returned>
concept IsFuture = !std::is_same_v<typename ValueFor<Returned>::type, Returned>;

template <class Base, class T, class F, class... Argument>
using StateWith = std::conditional_t<IsFuture<ValueOf<F, Argument...>>,
                                     JobState<Base, T, F, Argument...>,
                                     PlainState<Base, T, F, Argument...>>;

template <class Base, class F, class... Argument>
using FutureState =
    StateWith<Base, typename ValueFor<ValueOf<F, Argument...>>::type, F,
              Argument...>;

// The state of a task whose value, if it returns one, nobody can read.
template <class Base, class F>
using VoidState = StateWith<Base, void, F>;

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_FUTURE_STATE_H_
