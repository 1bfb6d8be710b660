// The algorithm of ParallelStableSort: sorting runs, and merging them in pairs.
// Every step works in place, so that the loop may stop after any of them.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_MERGE_SORT_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_MERGE_SORT_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <vector>

#include "drover/scheduler/internal/parallel/loop.h"
#include "drover/scheduler/internal/parallel/partition.h"
#include "drover/scheduler/internal/parallel/sort_steps.h"

namespace drover::internal {

// Two sorted runs that lie side by side.
template <class Iterator>
struct Merge {
  Iterator begin;
  Iterator middle;
  Iterator end;
};

// Turns one merge into two that are independent. It cuts the longer run in half
// and the other at the same value, and exchanges the two inner parts. Items
// that equal that value stay in order, since those of the second run go to the
// right of those of the first.
template <class Iterator, class Less>
std::array<Merge<Iterator>, 2> SplitMerge(Merge<Iterator> merge, Less& less) {
  const auto [begin, middle, end] = merge;
  Iterator first_cut = begin + (middle - begin) / 2;
  Iterator second_cut = middle + (end - middle) / 2;
  if (middle - begin > end - middle) {
    second_cut = std::lower_bound(middle, end, *first_cut, std::ref(less));
  } else if (second_cut != end) {
    first_cut = std::upper_bound(begin, middle, *second_cut, std::ref(less));
  }
  const Iterator boundary = std::rotate(first_cut, middle, second_cut);
  return {{{begin, first_cut, boundary}, {boundary, second_cut, end}}};
}

template <class Iterator, class Less>
void MergeSort(Loop& loop, Piece<Iterator> all, Less& less) {
  const size_t runs = std::bit_floor(
      std::min(4 * static_cast<size_t>(loop.parallelism()),
               static_cast<size_t>(all.size() / kSmallPiece + 1)));
  ForEachPiece(loop, runs, [&](size_t i) {
    const Piece<Iterator> run = PartOf(all, i, runs);
    std::stable_sort(run.begin, run.end, std::ref(less));
  });

  for (size_t width = 1; width < runs && !loop.failed(); width *= 2) {
    std::vector<Merge<Iterator>> merges;
    for (size_t i = 0; i < runs; i += 2 * width) {
      merges.push_back({PartOf(all, i, runs).begin,
                        PartOf(all, i + width, runs).begin,
                        PartOf(all, i + 2 * width - 1, runs).end});
    }
    while (merges.size() < runs / 4 && !loop.failed()) {
      std::vector<Merge<Iterator>> halves(2 * merges.size());
      ForEachPiece(loop, merges.size(), [&](size_t i) {
        std::ranges::copy(SplitMerge(merges[i], less), &halves[2 * i]);
      });
      merges.swap(halves);
    }
    ForEachPiece(loop, merges.size(), [&](size_t i) {
      std::inplace_merge(merges[i].begin, merges[i].middle, merges[i].end,
                         std::ref(less));
    });
  }
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_MERGE_SORT_H_
