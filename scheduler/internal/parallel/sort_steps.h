// The steps that the two parallel sorts share. Each only swaps items, so a loop
// that stops between two of them leaves a permutation.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_SORT_STEPS_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_SORT_STEPS_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/scheduler/internal/parallel/loop.h"
#include "drover/scheduler/internal/parallel/partition.h"

namespace drover::internal {

// A piece of up to this size is not worth sharing between threads.
inline constexpr std::ptrdiff_t kSmallPiece = 512;

// Calls `step(i)` for each piece's index, in parallel.
template <class Step>
void ForEachPiece(Loop& loop, size_t count, Step step) {
  loop.ForChunks(count, [&](uint64_t from, uint64_t to) {
    return CatchAsStatus([&] {
      for (; from < to; ++from) step(static_cast<size_t>(from));
    });
  });
}

// Returns that one of `count` nearly equal parts of `piece`.
template <class Iterator>
Piece<Iterator> PartOf(Piece<Iterator> piece, size_t index, size_t count) {
  const auto size = static_cast<size_t>(piece.size());
  const auto start_of = [&](size_t part) {
    return piece.begin +
           static_cast<std::iter_difference_t<Iterator>>(
               part * (size / count) + std::min(part, size % count));
  };
  return {start_of(index), start_of(index + 1)};
}

// It looks at the first items alone, since most input that is not sorted shows
// it there.
template <class Iterator, class Less>
bool IsSorted(Loop& loop, Piece<Iterator> piece, Less& less) {
  const Iterator rest =
      piece.begin +
      std::min<std::iter_difference_t<Iterator>>(piece.size(), kSmallPiece);
  if (!std::is_sorted(piece.begin, rest, std::ref(less))) return false;
  if (rest == piece.end) return true;

  // Each part overlaps the one before it by an item.
  const auto parts = static_cast<size_t>(piece.size() / (16 * kSmallPiece) + 1);
  Atomic<bool> sorted{true};
  ForEachPiece(loop, parts, [&](size_t index) {
    if (!sorted.load(std::memory_order_relaxed)) return;
    const Piece<Iterator> part =
        PartOf<Iterator>({rest, piece.end}, index, parts);
    if (!std::is_sorted(part.begin - 1, part.end, std::ref(less))) {
      sorted.store(false, std::memory_order_relaxed);
    }
  });
  return sorted.load(std::memory_order_relaxed);
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_SORT_STEPS_H_
