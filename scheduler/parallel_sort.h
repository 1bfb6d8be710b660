// Sorts in place, in parallel. parallel_for.h says how it runs and stops.
//
//   absl::Status sorted = drover::ParallelSort(pool, keys);

#ifndef DROVER_SCHEDULER_PARALLEL_SORT_H_
#define DROVER_SCHEDULER_PARALLEL_SORT_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/scheduler/internal/parallel/loop.h"
#include "drover/scheduler/internal/parallel/partition.h"

namespace drover {
namespace internal {

inline constexpr std::ptrdiff_t kSmallPiece = 512;

// Sorts `piece` on this thread. A piece that is still large after `depth` more
// partitions has had bad pivots, so std::sort takes over, as it does for small
// pieces.
template <class Iterator, class Less>
void SortPiece(Loop& loop, Piece<Iterator> piece, Less& less, int depth) {
  if (loop.ShouldStop()) return;
  if (piece.size() <= kSmallPiece || depth == 0) {
    return std::sort(piece.begin, piece.end, std::ref(less));
  }
  for (const Piece<Iterator>& part : Partition(piece, less)) {
    SortPiece(loop, part, less, depth - 1);
  }
}

// Calls `step(i)` for each piece's index, in parallel.
template <class Step>
void ForEachPiece(Loop& loop, size_t count, Step step) {
  loop.ForChunks(count, [&](uint64_t from, uint64_t to) {
    return CatchAsStatus([&] {
      for (; from < to; ++from) step(static_cast<size_t>(from));
    });
  });
}

}  // namespace internal

// Not stable. Takes O(n log n) comparisons at worst, and memory that depends
// only on the number of threads. The first partition is serial, which bounds
// the speed-up at about log2(n) / 2.
//
// A stop request takes effect after the current partition, and the range holds
// the same items in some order. If `less` throws, it is left as std::sort would
// leave it.
template <internal::IndexableRange R, class Less = std::less<>>
absl::Status ParallelSort(const Executor& executor, R&& range, Less less = {},
                          const std::stop_token& stop = {}) {
  using Piece = internal::Piece<std::ranges::iterator_t<R>>;
  using Item = std::ranges::range_reference_t<R>;
  static_assert(std::is_invocable_v<Less&, Item, Item>,
                "ParallelSort() needs a `less` that takes two items");
  static_assert(std::is_lvalue_reference_v<Item>,
                "threads cannot write neighbouring items of this range, as "
                "with std::vector<bool>");
  const auto size = std::ranges::distance(range);
  if (size < 2) return absl::OkStatus();
  return internal::Loop::Run(executor, stop, [&](internal::Loop& loop) {
    // Partition every piece, round by round, until there are many pieces for
    // each thread.
    std::vector<Piece> pieces = {
        {std::ranges::begin(range), std::ranges::begin(range) + size}};
    const size_t enough = 16 * static_cast<size_t>(loop.parallelism());
    while (pieces.size() < enough &&
           size / std::ssize(pieces) > internal::kSmallPiece) {
      std::vector<Piece> parts(2 * pieces.size());
      internal::ForEachPiece(loop, pieces.size(), [&](size_t i) {
        parts[2 * i] = pieces[i];
        parts[2 * i + 1] = {pieces[i].end, pieces[i].end};
        if (pieces[i].size() <= internal::kSmallPiece) return;
        std::ranges::copy(internal::Partition(pieces[i], less), &parts[2 * i]);
      });
      if (loop.failed()) return;
      pieces.swap(parts);
    }
    const int depth = 2 * (64 - std::countl_zero(static_cast<uint64_t>(size)));
    internal::ForEachPiece(loop, pieces.size(), [&](size_t i) {
      internal::SortPiece(loop, pieces[i], less, depth);
    });
  });
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_PARALLEL_SORT_H_
