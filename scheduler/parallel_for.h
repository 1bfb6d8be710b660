// Parallel loops, with no grain size to choose.
//
//   drover::ParallelFor(pool, 0, height, [&](int64_t y) { Blur(image, y); });
//   drover::ParallelFor(pool, particles, [](Particle& p) { p.Step(); });
//   drover::ParallelTransform(pool, paths, sizes, FileSize);
//
// What is said here holds for ParallelReduce and ParallelSort too.
//
// The algorithms work on any executor, from inside or outside it, and are
// fastest on a WorkStealingPool. The callables are shared by all its threads.
// The caller works on its own loop, even from outside a pool, and the workers
// that are free join in. So a full pool makes a loop slower and does not refuse
// it. On a strand, a single-thread executor or a ManualExecutor, the loop is
// one task.
//
// They return when no callable is running any more, with the first error or
// exception of one, or with kCancelled if `stop` or ShutdownNow kept some work
// from being done. Any later error, other than kCancelled, goes to the error
// handler. An error or a stop ends the call within microseconds, plus
// the time that the chunks already started take. A chunk is sized by the items
// before it, and is at most 1/64 of a loop on two threads. If the last loop of
// the same call site was very short, it may be a quarter.

#ifndef DROVER_SCHEDULER_PARALLEL_FOR_H_
#define DROVER_SCHEDULER_PARALLEL_FOR_H_

#include <cstdint>
#include <functional>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/scheduler/internal/parallel/loop.h"

namespace drover {

// Calls `f(i)` for each i in [begin, end), which is empty if reversed. `f` may
// return a Status. If it returns a Future, its thread waits for that.
//
// An `f` that takes two indices is instead called as `f(from, to)`, for pieces
// that cover the range and do not overlap. That suits a body with some set-up
// to share between items, or with a loop of its own. The pieces start small,
// and grow until each takes some microseconds.
template <class F>
absl::Status ParallelFor(const Executor& executor, int64_t begin, int64_t end,
                         F&& f, const std::stop_token& stop = {}) {
  constexpr bool kTakesRange = !std::is_invocable_v<F&, int64_t>;
  static_assert(
      std::conditional_t<kTakesRange, std::is_invocable<F&, int64_t, int64_t>,
                         std::true_type>::value,
      "ParallelFor() needs a callable that takes an index, or the two "
      "ends of a range");
  if (begin >= end) return absl::OkStatus();
  const auto chunk = [&f, begin](uint64_t from, uint64_t to) {
    return internal::CatchAsStatus([&] {
      const int64_t first = internal::IndexAt(begin, from);
      const int64_t last = internal::IndexAt(begin, to);
      if constexpr (kTakesRange) {
        return internal::CallBody(f, first, last);
      } else {
        // This is a plain loop, so that the compiler can vectorise it.
        for (int64_t i = first; i < last; ++i) {
          absl::Status status = internal::CallBody(f, i);
          if (!status.ok()) return status;
        }
        return absl::OkStatus();
      }
    });
  };
  // Each lambda has a type of its own, so this is nearly always one call
  // site's.
  static constinit internal::ItemCost cost;
  return internal::Loop::Run(executor, stop, [&](internal::Loop& loop) {
    loop.ForChunks(internal::CountOf(begin, end), chunk, &cost);
  });
}

// Calls `f(item)` for each item of a random-access range.
template <internal::IndexableRange R, class F>
absl::Status ParallelFor(const Executor& executor, R&& range, F&& f,
                         const std::stop_token& stop = {}) {
  static_assert(std::is_invocable_v<F&, std::ranges::range_reference_t<R>>,
                "ParallelFor() needs a callable that takes an item");
  static_assert(!internal::WritableBits<R> ||
                    internal::DeclaresParameter<std::decay_t<F>, bool>,
                "threads cannot write neighbouring items of a "
                "std::vector<bool>: use a std::vector<char>, or to only read "
                "it, take each item as a bool");
  return ParallelFor(
      executor, 0, internal::SizeOf(range),
      [&f, item = internal::Indexer(range)](int64_t i) {
        return std::invoke(f, item(i));
      },
      stop);
}

// Sets each item of `output` to `f` of that item of `input`. They must be of
// one size, and may be the same range. `f` may return a StatusOr.
template <internal::IndexableRange In, internal::IndexableRange Out, class F>
absl::Status ParallelTransform(const Executor& executor, In&& input,
                               Out&& output, F&& f,
                               const std::stop_token& stop = {}) {
  using Item = std::ranges::range_reference_t<In>;
  static_assert(std::is_invocable_v<F&, Item>,
                "ParallelTransform() needs a callable that takes an item");
  static_assert(!std::is_void_v<internal::ValueOf<F, Item>>,
                "ParallelTransform() needs a callable that returns a value");
  static_assert(std::is_lvalue_reference_v<std::ranges::range_reference_t<Out>>,
                "threads cannot write neighbouring items of this output, as "
                "with std::vector<bool>");
  const int64_t size = internal::SizeOf(input);
  if (size != internal::SizeOf(output)) {
    return absl::InvalidArgumentError(
        absl::StrCat("ParallelTransform(): the input has ", size,
                     " items and the output ", internal::SizeOf(output)));
  }
  return ParallelFor(
      executor, 0, size,
      [&f, in = internal::Indexer(input),
       out = internal::Indexer(output)](int64_t i) {
        return internal::CallAndKeep(
            f,
            [&](auto&& value) {
              out(i) = std::forward<decltype(value)>(value);
            },
            in(i));
      },
      stop);
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_PARALLEL_FOR_H_
