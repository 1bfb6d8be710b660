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
// though not the same as that of a serial loop. (-ffast-math gives that up.)

#ifndef DROVER_SCHEDULER_PARALLEL_REDUCE_H_
#define DROVER_SCHEDULER_PARALLEL_REDUCE_H_

#include <cstdint>
#include <functional>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/scheduler/internal/parallel/loop.h"
#include "drover/scheduler/internal/parallel/reduction.h"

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

  absl::Status status =
      internal::Loop::Run(executor, stop, [&](internal::Loop& loop) {
        internal::Reduction<T, std::remove_reference_t<Combine>,
                            std::remove_reference_t<Map>>(loop, begin, count,
                                                          combine, map)
            .AddTo(init);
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
