// The part of a pipeline that knows its types: checking them, and calling.

#ifndef DROVER_FLOW_INTERNAL_TYPED_PIPELINE_H_
#define DROVER_FLOW_INTERNAL_TYPED_PIPELINE_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/flow/internal/pipeline_run.h"
#include "drover/runtime/parallel_job.h"

namespace drover::flow_internal {

template <class F>
struct Stage {
  using Body = F;

  F body;
  Order order;
  std::string name;
};

template <class T>
inline constexpr bool kIsStage = false;
template <class F>
inline constexpr bool kIsStage<Stage<F>> = true;

// The item that a stage passes on if it gives a `Value`.
template <class Value>
struct ItemIn : std::type_identity<Value> {};
template <class T>
struct ItemIn<std::optional<T>> : std::type_identity<T> {};

// An item is moved into its stage, unless that takes only an lvalue.
template <class F, class Item>
using ArgumentFor =
    std::conditional_t<extension::TaskBody<F, Item&&>, Item&&, Item&>;

template <class F, class Item>
using OutputOf =
    typename ItemIn<extension::BodyValue<F, ArgumentFor<F, Item>>>::type;

// These two return false after a static_assert has failed, so that the caller
// can spare the user the errors that would follow.

template <class Item, class First, class... Rest>
constexpr bool CheckStages() {
  using F = typename First::Body;
  constexpr bool kFits = extension::TaskBody<F, ArgumentFor<F, Item>>;
  static_assert(kFits,
                "a stage must take the item that the one before it gives");
  if constexpr (kFits) {
    constexpr bool kLast = sizeof...(Rest) == 0;
    constexpr bool kGivesItem = !std::is_void_v<OutputOf<F, Item>>;
    static_assert(kLast || kGivesItem,
                  "a stage must give an item to the next one");
    static_assert(!kLast || !kGivesItem,
                  "the last stage must give no item, since it would be lost");
    if constexpr (!kLast && kGivesItem) {
      return CheckStages<OutputOf<F, Item>, Rest...>();
    }
    return kLast && !kGivesItem;
  }
  return false;
}

template <class Source>
concept GivesOptional =
    extension::TaskBody<Source> &&
    !std::is_same_v<typename ItemIn<extension::BodyValue<Source>>::type,
                    extension::BodyValue<Source>>;

template <class Source, class... Stages>
constexpr bool CheckPipeline() {
  constexpr bool kWrapped = sizeof...(Stages) > 0 && (kIsStage<Stages> && ...);
  static_assert(
      kWrapped,
      "a pipeline needs stages, each wrapped in Parallel(), InOrder() "
      "or Serial()");
  static_assert(
      GivesOptional<Source>,
      "a pipeline's source must take nothing or a std::stop_token, and "
      "give a std::optional<T>");
  if constexpr (kWrapped && GivesOptional<Source>) {
    return CheckStages<typename extension::BodyValue<Source>::value_type,
                       Stages...>();
  }
  return false;
}

// A tuple with a std::optional for the input of each stage.
template <class Item, class First, class... Rest>
struct Inputs {
  using Tuple = decltype(std::tuple_cat(
      std::declval<std::tuple<std::optional<Item>>>(),
      std::declval<typename Inputs<OutputOf<typename First::Body, Item>,
                                   Rest...>::Tuple>()));
};
template <class Item, class Last>
struct Inputs<Item, Last> {
  using Tuple = std::tuple<std::optional<Item>>;
};

// Stores what a stage gives, which is an item or a std::optional of one.
template <class Item>
struct StoreIn {
  template <class Value>
  void operator()(Value&& value) const {
    if constexpr (std::is_same_v<std::remove_cvref_t<Value>,
                                 std::optional<Item>>) {
      if (value) output->emplace(*std::forward<Value>(value));
    } else {
      output->emplace(std::forward<Value>(value));
    }
  }

  std::optional<Item>* output;
};

template <class Source, class... Stages>
class TypedPipeline final : public PipelineRun {
 public:
  explicit TypedPipeline(Source source, Stages... stages)
      : source_(std::move(source)), stages_(std::move(stages)...) {
    AddStage({Order::kInOrder, {}});
    AddStages(std::make_index_sequence<kStages>());
  }

  ~TypedPipeline() override { DestroySlots(); }

 private:
  // Here the stages count from 0, and the source is not among them.
  static constexpr size_t kStages = sizeof...(Stages);

  using InputTuple =
      typename Inputs<typename extension::BodyValue<Source>::value_type,
                      Stages...>::Tuple;
  template <size_t kIndex>
  using ItemAt = typename std::tuple_element_t<kIndex, InputTuple>::value_type;
  template <size_t kIndex>
  using BodyAt =
      typename std::tuple_element_t<kIndex, std::tuple<Stages...>>::Body;
  template <size_t kIndex>
  using ArgumentAt = ArgumentFor<BodyAt<kIndex>, ItemAt<kIndex>>;

  struct TypedSlot final : Slot {
    InputTuple inputs;
  };

  template <size_t kIndex>
  static auto& InputAt(Slot& slot) {
    return std::get<kIndex>(static_cast<TypedSlot&>(slot).inputs);
  }

  // Returns what stores the input of that stage. There is none after the last.
  template <size_t kIndex>
  static auto KeeperFor([[maybe_unused]] Slot& slot) {
    if constexpr (kIndex < kStages) {
      return StoreIn<ItemAt<kIndex>>{&InputAt<kIndex>(slot)};
    } else {
      return Discard();
    }
  }

  template <size_t... kIndex>
  void AddStages(std::index_sequence<kIndex...> /*indices*/) {
    (AddStage(
         {std::get<kIndex>(stages_).order, std::get<kIndex>(stages_).name}),
     ...);
  }

  std::unique_ptr<Slot> NewSlot() override {
    return std::make_unique<TypedSlot>();
  }

  std::optional<absl::Status> CallStage(Slot& slot) override {
    if (slot.stage > 0) return CallFrom<0>(slot);
    return Call(source_, KeeperFor<0>(slot), EndedLater{this, &slot});
  }

  bool TakeOutput(Slot& slot) override { return TakeOutputFrom<0>(slot); }

  // These two search for the slot's stage, from `kIndex` on.

  template <size_t kIndex>
  std::optional<absl::Status> CallFrom(Slot& slot) {
    if constexpr (kIndex + 1 < kStages) {
      if (slot.stage != kIndex + 1) return CallFrom<kIndex + 1>(slot);
    }
    return Call(std::get<kIndex>(stages_).body, KeeperFor<kIndex + 1>(slot),
                EndedLater{this, &slot},
                static_cast<ArgumentAt<kIndex>>(*InputAt<kIndex>(slot)));
  }

  template <size_t kIndex>
  static bool TakeOutputFrom(Slot& slot) {
    if constexpr (kIndex < kStages) {
      if (slot.stage == kIndex) return InputAt<kIndex>(slot).has_value();
      InputAt<kIndex>(slot).reset();
      return TakeOutputFrom<kIndex + 1>(slot);
    } else {
      return false;
    }
  }

  Source source_;
  std::tuple<Stages...> stages_;
};

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_TYPED_PIPELINE_H_
