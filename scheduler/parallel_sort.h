// Sorts in place, in parallel. parallel_for.h says how they run and stop.
//
//   absl::Status sorted = drover::ParallelSort(pool, keys);
//
// A range that is sorted already takes one comparison for each item.
//
// A stop request takes effect after the current steps, and the range holds the
// same items in some order. If `less` throws, the range is left as the standard
// library's sorts would leave it.

#ifndef DROVER_SCHEDULER_PARALLEL_SORT_H_
#define DROVER_SCHEDULER_PARALLEL_SORT_H_

#include <functional>
#include <ranges>
#include <stop_token>
#include <type_traits>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/scheduler/internal/parallel/loop.h"
#include "drover/scheduler/internal/parallel/merge_sort.h"
#include "drover/scheduler/internal/parallel/partition.h"
#include "drover/scheduler/internal/parallel/quicksort.h"
#include "drover/scheduler/internal/parallel/sort_steps.h"

namespace drover {
namespace internal {

template <bool kStable, class R, class Less>
absl::Status Sort(const Executor& executor, R& range, Less& less,
                  const std::stop_token& stop) {
  using Item = std::ranges::range_reference_t<R>;
  static_assert(std::is_invocable_v<Less&, Item, Item>,
                "ParallelSort() needs a `less` that takes two items");
  static_assert(std::is_lvalue_reference_v<Item>,
                "threads cannot write neighbouring items of this range, as "
                "with std::vector<bool>");
  const Piece<std::ranges::iterator_t<R>> all = {
      std::ranges::begin(range),
      std::ranges::begin(range) + std::ranges::distance(range)};
  if (all.size() < 2) return absl::OkStatus();
  return Loop::Run(executor, stop, [&](Loop& loop) {
    if (loop.ShouldStop() || IsSorted(loop, all, less)) return;
    if constexpr (kStable) {
      MergeSort(loop, all, less);
    } else {
      Quicksort(loop, all, less);
    }
  });
}

}  // namespace internal

// Not stable. Takes O(n log n) comparisons at worst, and memory that depends
// only on the number of threads.
template <internal::IndexableRange R, class Less = std::less<>>
absl::Status ParallelSort(const Executor& executor, R&& range, Less less = {},
                          const std::stop_token& stop = {}) {
  return internal::Sort</*kStable=*/false>(executor, range, less, stop);
}

// Keeps equal items in their order. It takes the time and the memory of
// std::stable_sort, shared among the threads.
template <internal::IndexableRange R, class Less = std::less<>>
absl::Status ParallelStableSort(const Executor& executor, R&& range,
                                Less less = {},
                                const std::stop_token& stop = {}) {
  return internal::Sort</*kStable=*/true>(executor, range, less, stop);
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_PARALLEL_SORT_H_
