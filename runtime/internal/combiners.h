// The fans behind combine.h.

#ifndef DROVER_RUNTIME_INTERNAL_COMBINERS_H_
#define DROVER_RUNTIME_INTERNAL_COMBINERS_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "drover/runtime/future.h"
#include "drover/runtime/internal/fan.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/holder.h"
#include "drover/runtime/internal/sync.h"

namespace drover {

template <class T>
struct Completion;

namespace internal {

template <class T>
FutureCore::Inputs TakeCores(std::vector<Future<T>>& futures) {
  FutureCore::Inputs cores;
  cores.reserve(futures.size());
  for (Future<T>& future : futures)
    cores.push_back(TakeCore(std::move(future)));
  return cores;
}

// `gather(inputs)` makes the value, a `Results`, once all are ready.
template <class Results, class Gather>
class AllFan final : public Fan {
 public:
  static Future<Results> Make(const FutureCore::Inputs& inputs, Gather gather) {
    auto* const fan = new AllFan(inputs.size(), gather);
    Future<Results> output = fan->template NewOutput<Results>();
    fan->Start(inputs);
    return output;
  }

 private:
  AllFan(size_t size, Gather gather)
      : ready_(size), left_(size), gather_(gather) {}

  FutureCore* OnInput(size_t index, FutureCore& input) override {
    ready_[index] = Ref<FutureCore>::Share(&input);
    if (--left_ > 0) return nullptr;
    const FutureCore::Inputs inputs = std::move(ready_);
    FutureCore* const output = Claim(0);
    for (const Ref<FutureCore>& ready : inputs) {
      if (ready->status().ok()) continue;
      errors_.push_back(ready->TakeOutcome());
      ready->status() = errors_.back().status;
    }
    if (output == nullptr) {
      ReportErrors();
    } else {
      output->Settle(
          Storing([&] { ValueIn<Results>(*output).emplace(gather_(inputs)); }));
    }
    return output;
  }

  void OnUnread(FutureCore& /*output*/) override { ReportErrors(); }

  void ReportErrors() {
    for (const Outcome& error : errors_) error.ReportUnread();
  }

  FutureCore::Inputs ready_;
  Atomic<size_t> left_;
  std::vector<Outcome> errors_;
  Gather gather_;
};

template <class T>
class AnyFan final : public Fan {
 public:
  explicit AnyFan(size_t size) : left_(size) {}

 private:
  FutureCore* OnInput(size_t /*index*/, FutureCore& input) override {
    const bool succeeded = input.status().ok();
    if (!succeeded && !any_failed_.exchange(true))
      first_error_ = input.TakeOutcome();
    if (!succeeded && --left_ > 0) return nullptr;
    FutureCore* const output = Claim(0);
    if (output == nullptr) return nullptr;
    CancelInputs();
    output->Settle(succeeded ? MoveResult<T>(input, *output)
                             : std::move(first_error_));
    return output;
  }

  Atomic<size_t> left_;  // To fail.
  Atomic<bool> any_failed_{false};
  Outcome first_error_;
};

template <class T>
class OrderFan final : public Fan {
 public:
  explicit OrderFan(size_t size) : outcomes_(size) {}

 private:
  FutureCore* OnInput(size_t index, FutureCore& input) override {
    FutureCore* const output = ClaimNext();
    if (output == nullptr) {
      input.OnUnread();
      return nullptr;
    }
    outcomes_[index] = input.TakeOutcome();
    input.status() = outcomes_[index].status;
    output->Settle(Storing([&] {
      ValueIn<Completion<T>>(*output).emplace(
          Completion<T>{index, TakeResult<T>(input)});
    }));
    if (AllOutputsClosed()) CancelInputs();
    return output;
  }

  void OnUnread(FutureCore& output) override {
    outcomes_[ValueIn<Completion<T>>(output)->index].ReportUnread();
  }

  std::vector<Outcome> outcomes_;
};

}  // namespace internal
}  // namespace drover

#endif  // DROVER_RUNTIME_INTERNAL_COMBINERS_H_
