// Parallel folds. parallel_for.h says how they run and stop.
//
//   absl::StatusOr<double> total =
//       drover::ParallelReduce(pool, prices, 0.0, std::plus<>());
//
// `combine(T, T)` must be associative. It need not be commutative, as items
// keep their order, and `init` is used once, on the left.
//
// How the items are grouped depends on their number alone. So a floating-point
// result is the same to the last bit on every executor, at any thread count,
// though not the same as that of a serial loop.

#ifndef DROVER_SCHEDULER_PARALLEL_REDUCE_H_
#define DROVER_SCHEDULER_PARALLEL_REDUCE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/scheduler/internal/parallel/loop.h"

namespace drover {

// Folds `map(i)` over [begin, end). `map` may return a StatusOr.
template <class T, class Combine, class Map>
absl::StatusOr<T> ParallelReduce(const Executor& executor, int64_t begin,
                                 int64_t end, T init, Combine&& combine,
                                 Map&& map, const std::stop_token& stop = {}) {
  static_assert(std::is_invocable_v<Map&, int64_t>,
                "ParallelReduce() needs a `map` that takes an index");
  static_assert(!std::is_void_v<internal::ValueOf<Map, int64_t>>,
                "ParallelReduce() needs a `map` that returns a value");
  static_assert(std::is_invocable_r_v<T, Combine&, T, T>,
                "ParallelReduce() needs a `combine` that takes two values of "
                "the type of `init` and returns one");
  const uint64_t count = internal::CountOf(begin, end);
  if (count == 0) return init;

  // There are enough blocks to share out dear items, and few enough that cheap
  // ones are not outweighed by them.
  const uint64_t blocks =
      std::min(count, std::clamp<uint64_t>(count / 256, 128, 1024));
  const uint64_t block_size = count / blocks;
  const auto start_of = [=, longer = count % blocks](uint64_t block) {
    return internal::IndexAt(begin,
                             block * block_size + std::min(block, longer));
  };
  const auto visit = [&map](int64_t i, auto keep) {
    return internal::CallAndKeep(
        map,
        [&](auto&& value) {
          keep(static_cast<T>(std::forward<decltype(value)>(value)));
        },
        int64_t{i});
  };

  const auto fold = [&](T& sum, int64_t from, int64_t to) {
    // In a local variable, the sum can stay in a register.
    T local = std::move(sum);
    for (int64_t i = from; i < to; ++i) {
      absl::Status status = visit(i, [&](T&& value) {
        local = combine(std::move(local), std::move(value));
      });
      if (!status.ok()) return status;
    }
    sum = std::move(local);
    return absl::OkStatus();
  };

  // Folds a block from the left. If it `may_be_long`, this pauses now and then
  // to see whether to stop.
  const auto fold_block = [&](internal::Loop& loop, uint64_t block,
                              bool may_be_long, std::optional<T>& sum) {
    int64_t i = start_of(block);
    const int64_t last = start_of(block + 1);
    absl::Status status =
        visit(i++, [&](T&& value) { sum.emplace(std::move(value)); });
    if (!status.ok()) return status;
    if (!may_be_long) return fold(*sum, i, last);
    for (internal::ChunkSizer sizer;
         i < last && status.ok() && !loop.ShouldStop();) {
      const uint64_t items = std::min(sizer.size(), internal::CountOf(i, last));
      const int64_t pause = internal::IndexAt(i, items);
      status = fold(*sum, std::exchange(i, pause), pause);
      sizer.Record(items);
    }
    return status;
  };

  static constinit internal::ItemCost cost;
  absl::Status status =
      internal::Loop::Run(executor, stop, [&](internal::Loop& loop) {
        std::vector<std::optional<T>> results(static_cast<size_t>(blocks));
        const auto chunk = [&](uint64_t from, uint64_t to) {
          // The loop gives several blocks at once only if they are short.
          constexpr internal::Nanos kShortBlock = 1'000;
          const bool may_be_long =
              to - from == 1 &&
              (block_size > 256 || cost.Predict(block_size) > kShortBlock);
          return internal::CatchAsStatus([&] {
            absl::Status folded;
            for (; from < to && folded.ok(); ++from) {
              folded = fold_block(loop, from, may_be_long,
                                  results[static_cast<size_t>(from)]);
            }
            return folded;
          });
        };
        loop.ForChunks(blocks, chunk, &cost, block_size);
        if (loop.failed()) return;
        for (std::optional<T>& result : results) {
          init = combine(std::move(init), *std::move(result));
        }
      });
  if (!status.ok()) return status;
  return init;
}

// Folds `map(item)`, or the items themselves, over a random-access range.
template <internal::IndexableRange R, class T, class Combine,
          class Map = std::identity>
absl::StatusOr<T> ParallelReduce(const Executor& executor, R&& range, T init,
                                 Combine&& combine, Map&& map = {},
                                 const std::stop_token& stop = {}) {
  static_assert(std::is_invocable_v<Map&, std::ranges::range_reference_t<R>>,
                "ParallelReduce() needs a `map` that takes an item");
  return ParallelReduce(
      executor, 0, internal::SizeOf(range), std::move(init), combine,
      [&map, item = internal::Indexer(range)](int64_t i) {
        return std::invoke(map, item(i));
      },
      stop);
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_PARALLEL_REDUCE_H_
