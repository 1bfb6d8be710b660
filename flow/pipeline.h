// A stream of items that pass through a series of stages, several at a time.
//
//   drover::Future<void> zipped = drover::RunPipeline(
//       pool, {.max_in_flight = 8},
//       [&]() -> std::optional<Block> { return Read(in); },
//       drover::Parallel([](Block block) { return Compress(block); }),
//       drover::InOrder([&](Packed packed) { return Write(out, packed); }));
//
// The source gives a std::optional<T>, and is called, one call at a time, until
// that is empty. Each stage takes what the one before it gives, and the last
// one gives nothing. A stage that gives a std::optional<T> passes on a T, or
// drops the item if it is empty. Items need only be movable.
//
// Like any task, the source and the stages may return a Status or a StatusOr,
// throw, take a std::stop_token last, or return a Future. In the last case the
// call lasts until the future is ready, and its item is kept until then.

#ifndef DROVER_FLOW_PIPELINE_H_
#define DROVER_FLOW_PIPELINE_H_

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "drover/flow/internal/pipeline_run.h"
#include "drover/flow/internal/typed_pipeline.h"
#include "drover/flow/pipeline_options.h"  // IWYU pragma: export
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"

namespace drover {

// These three make a stage. Its name appears in errors and in the report.

// Takes any number of items at once, so `f` must be thread-safe.
template <class F>
flow_internal::Stage<F> Parallel(F f, std::string name = {}) {
  return {std::move(f), flow_internal::Order::kParallel, std::move(name)};
}

// Takes one item at a time, in the order in which the source gave them.
template <class F>
flow_internal::Stage<F> InOrder(F f, std::string name = {}) {
  return {std::move(f), flow_internal::Order::kInOrder, std::move(name)};
}

// Takes one item at a time, in any order.
template <class F>
flow_internal::Stage<F> Serial(F f, std::string name = {}) {
  return {std::move(f), flow_internal::Order::kSerial, std::move(name)};
}

// Runs the pipeline as one job of `executor`. The first error or a cancellation
// stops the source and the stages. The error is the result, with the stage's
// name before its message, and later ones go to the executor's error handler.
// The future is ready once every call has ended and every item has been
// destroyed.
template <class Source, class... Stages>
Future<void> RunPipeline(const Executor& executor, PipelineOptions options,
                         Source source, Stages... stages) {
  if constexpr (flow_internal::CheckPipeline<Source, Stages...>()) {
    return flow_internal::PipelineRun::Submit(
        executor, std::move(options),
        std::make_unique<flow_internal::TypedPipeline<Source, Stages...>>(
            std::move(source), std::move(stages)...));
  } else {
    return {};  // A static_assert has failed.
  }
}

}  // namespace drover

#endif  // DROVER_FLOW_PIPELINE_H_
