// The combinators behind combine.h.

#ifndef DROVER_RUNTIME_INTERNAL_FUTURE_COMBINATORS_H_
#define DROVER_RUNTIME_INTERNAL_FUTURE_COMBINATORS_H_

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/future/combinator.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/gather_core.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover {

template <class T>
struct Completion;

namespace internal {

// Takes the result of `input`, to be stored inside an output's value. Adds to
// `unread` what must be reported or given back if that value is never read.
template <class T>
ResultOf<T> TakeInnerResult(FutureCore& input, InnerOutcomes& unread) {
  Outcome outcome = input.TakeOutcome();
  unread.Add(outcome);
  return MakeResult<T>(std::move(outcome.status), input);
}

// Returns a function that gives the next of `inputs` at each call.
inline auto InTurn(const FutureCore::Inputs& inputs) {
  return [next = inputs.begin()]() mutable -> FutureCore& { return **next++; };
}

inline void DiscardResults(const FutureCore::Inputs& inputs) {
  for (const Ref<FutureCore>& input : inputs) input->DiscardResult();
}

// Gives one part of a combinator's value back to `sink`.
struct PartReturner {
  template <class T>
  void operator()(std::vector<T>& parts) const {
    // This is a copy if `parts` is a std::vector<bool>.
    std::conditional_t<std::is_same_v<T, bool>, T, T&> part = parts[index];
    GiveBack(part);
  }
  template <class... T>
  void operator()(std::tuple<T...>& parts) const {
    size_t i = 0;
    std::apply(
        [&](T&... part) { ((i++ == index ? GiveBack(part) : void()), ...); },
        parts);
  }
  template <class T>
  void operator()(Completion<T>& completion) const {
    GiveBack(completion.result);
  }

  template <class T>
  void GiveBack(T& value) const {
    sink.GiveBack(AddressOf(value));
  }
  template <class T>
  void GiveBack(absl::StatusOr<T>& result) const {
    if (result.ok()) sink.GiveBack(AddressOf(*result));
  }
  static void GiveBack(absl::Status& /*result*/) {}

  size_t index;
  ErrorSink& sink;
};

// Settles `output` with the value that `make(unread)` returns.
template <class T, class Make>
void PublishResults(FutureCore& output, Make make) {
  InnerOutcomes unread;
  Outcome outcome =
      StoreOrCatch([&] { ValueIn<T>(output).emplace(make(unread)); });
  Ref<ErrorSink> sink =
      std::move(unread).ToSink([](void* whole, size_t index, ErrorSink& part) {
        PartReturner{index, part}(*static_cast<T*>(whole));
      });
  if (outcome.status.ok()) {
    outcome.sink = std::move(sink);
  } else {
    Outcome{{}, std::move(sink)}.ReportUnread();
  }
  output.Settle(std::move(outcome));
  output.Publish();
}

// PublishResults with the value that `gather(inputs, unread)` returns. What
// that leaves of the inputs' results goes before `output` is ready.
template <class T, class Gather>
void PublishGathered(FutureCore& output, const FutureCore::Inputs& inputs,
                     Gather& gather) {
  PublishResults<T>(output, [&](InnerOutcomes& unread) {
    const absl::Cleanup discard = [&] { DiscardResults(inputs); };
    return gather(inputs, unread);
  });
}

// Makes and starts a `State`, which is one of the two GatherCores below.
template <template <class, class> class State, class T, class Gather>
Future<T> StartGathering(FutureCore::Inputs inputs, Gather gather) {
  auto* const state = new State<T, Gather>(std::move(inputs), gather);
  state->Start();
  return FutureAccess::AdoptStarted<T>(state);
}

// The future of WhenAll. Once every input is ready, `gather(inputs, unread)`
// makes its value, which is a `Results`.
template <class Results, class Gather>
class WhenAllState final : public WithValueStorage<GatherCore, Results> {
 public:
  WhenAllState(FutureCore::Inputs&& inputs, Gather gather)
      : WithValueStorage<GatherCore, Results>(std::move(inputs)),
        gather_(gather) {
    this->word().InitWaiting();
  }

  Description Describe() override { return {"WhenAll"}; }

 private:
  void OnAllReady(const FutureCore::Inputs& inputs) override {
    const FutureWord::Snapshot before = this->word().StopWaiting(true);
    if (!before.cancelled()) {
      return PublishGathered<Results>(*this, inputs, gather_);
    }
    // This comes first, so that whoever waits finds the errors reported.
    DiscardResults(inputs);
    before.claimed() ? this->DropRef() : this->Fail({CancelledBeforeStart()});
  }

  DROVER_NO_UNIQUE_ADDRESS Gather gather_;
};

// The value of a Future<T> inside the result of Collect.
template <class T>
using Collected = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

// TakeInnerResult for an input that has succeeded.
template <class T>
Collected<T> TakeInnerValue(FutureCore& input, InnerOutcomes& unread) {
  if constexpr (std::is_void_v<T>) {
    unread.Add({});
    return {};
  } else {
    return *TakeInnerResult<T>(input, unread);
  }
}

// The future of Collect. If every input succeeds, `gather(inputs, unread)`
// makes its value, which is a `Values`. It is not called if that is void.
//
// It is claimed from the start, like a running task's future, so cancelling it
// cancels the inputs and still waits for them.
template <class Values, class Gather>
class CollectState final : public WithValueStorage<GatherCore, Values> {
 public:
  CollectState(FutureCore::Inputs&& inputs, Gather gather)
      : WithValueStorage<GatherCore, Values>(std::move(inputs)),
        gather_(gather) {
    this->word().InitClaimed();
  }

  Description Describe() override { return {"Collect"}; }

 private:
  void OnFailure(FutureCore& input) override {
    if (failed_.exchange(true)) return;
    first_error_ = input.TakeOutcome();
    this->CancelInputs();
  }

  void OnAllReady(const FutureCore::Inputs& inputs) override {
    if constexpr (!std::is_void_v<Values>) {
      if (!failed_) return PublishGathered<Values>(*this, inputs, gather_);
    }
    for (const Ref<FutureCore>& each : inputs) {
      if (each->status().ok()) continue;
      Outcome later_error = each->TakeOutcome();
      Attribute(later_error, host_.get(), nullptr);
      later_error.ReportUnread();
    }
    DiscardResults(inputs);
    this->Settle(std::move(first_error_));
    this->Publish();
  }

  Atomic<bool> failed_{false};
  Outcome first_error_;
  DROVER_NO_UNIQUE_ADDRESS Gather gather_;
  // Hears of the later errors that have no executor of their own.
  const Ref<ExecutorCore> host_ =
      Ref<ExecutorCore>::Share(RunScope::CurrentExecutor());
};

template <class T>
class AnyCombinator final : public Combinator {
 public:
  explicit AnyCombinator(size_t size)
      : Combinator("WhenAny", OnCancel::kGiveUp, size),
        yet_to_fail_(size),
        pending_(size) {}

 private:
  void OnInput(size_t /*index*/, Ref<FutureCore> ready) override {
    FutureCore& input = *ready;
    const bool succeeded = input.status().ok();
    if (!succeeded && !any_failed_.exchange(true)) {
      first_error_ = input.TakeOutcome();
    } else if (!succeeded) {
      // This is reported before the count below lets the output be settled.
      input.DiscardResult();
    }
    const bool all_failed = !succeeded && --yet_to_fail_ == 0;
    FutureCore* const output = succeeded || all_failed ? Claim(0) : nullptr;
    if (output != nullptr) {
      CancelInputs();
      output->Settle(succeeded ? MoveResult<T>(input, *output)
                               : std::exchange(first_error_, {}));
    } else if (succeeded) {
      input.DiscardResult();
    }
    // Only after the last input is it sure that the first error is no result.
    if (--pending_ == 0) std::exchange(first_error_, {}).ReportUnread();
    if (output != nullptr) output->Publish();
  }

  Atomic<size_t> yet_to_fail_;
  Atomic<size_t> pending_;
  Atomic<bool> any_failed_{false};
  Outcome first_error_;
};

template <class T>
class OrderCombinator final : public Combinator {
 public:
  explicit OrderCombinator(size_t size)
      : Combinator("InCompletionOrder", OnCancel::kMayWait, size) {}

 private:
  void OnInput(size_t index, Ref<FutureCore> ready) override {
    FutureCore& input = *ready;
    FutureCore* const output = ClaimNext();
    CancelInputsIfUnwanted();
    if (output == nullptr) return input.DiscardResult();
    PublishResults<Completion<T>>(*output, [&](auto& unread) {
      return Completion<T>{index, TakeInnerResult<T>(input, unread)};
    });
  }
};

}  // namespace internal
}  // namespace drover

#endif  // DROVER_RUNTIME_INTERNAL_FUTURE_COMBINATORS_H_
