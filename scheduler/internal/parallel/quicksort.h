// The algorithm of ParallelSort.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_QUICKSORT_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_QUICKSORT_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <utility>
#include <vector>

#include "drover/scheduler/internal/parallel/loop.h"
#include "drover/scheduler/internal/parallel/partition.h"
#include "drover/scheduler/internal/parallel/sort_steps.h"
#include "drover/scheduler/internal/parallel/string_sort.h"

namespace drover::internal {

// PartitionBy on all threads. Each partitions a part. The items that are then
// on the wrong side of the boundary lie in runs, which are paired off and
// swapped.
template <class Iterator, class Predicate>
Iterator PartitionTogether(Loop& loop, Piece<Iterator> piece,
                           Predicate goes_left) {
  const size_t parts = 4 * static_cast<size_t>(loop.parallelism());
  std::vector<Iterator> splits(parts);
  ForEachPiece(loop, parts, [&](size_t i) {
    const Piece<Iterator> part = PartOf(piece, i, parts);
    splits[i] = PartitionBy(part.begin, part.end, goes_left);
  });
  if (loop.failed()) return piece.begin;

  Iterator boundary = piece.begin;
  for (size_t i = 0; i < parts; ++i) {
    boundary += splits[i] - PartOf(piece, i, parts).begin;
  }
  std::vector<Piece<Iterator>> too_early;
  std::vector<Piece<Iterator>> too_late;
  for (size_t i = 0; i < parts; ++i) {
    const Piece<Iterator> part = PartOf(piece, i, parts);
    const Piece<Iterator> early = {splits[i], std::min(part.end, boundary)};
    const Piece<Iterator> late = {std::max(part.begin, boundary), splits[i]};
    if (early.size() > 0) too_early.push_back(early);
    if (late.size() > 0) too_late.push_back(late);
  }
  std::vector<std::pair<Piece<Iterator>, Iterator>> swaps;
  while (!too_early.empty()) {
    Piece<Iterator>& early = too_early.back();
    Piece<Iterator>& late = too_late.back();
    const auto size = std::min(early.size(), late.size());
    swaps.push_back({{early.begin, early.begin + size}, late.begin});
    if ((early.begin += size) == early.end) too_early.pop_back();
    if ((late.begin += size) == late.end) too_late.pop_back();
  }
  ForEachPiece(loop, swaps.size(), [&](size_t i) {
    std::swap_ranges(swaps[i].first.begin, swaps[i].first.end, swaps[i].second);
  });
  return boundary;
}

template <class Iterator>
void SortStrings(Loop& loop, Piece<Iterator> piece, int depth);

// Sorts `piece` on this thread. A piece that is still large after `depth` more
// partitions has had bad pivots, so std::sort takes over, as it does for small
// pieces.
template <class Iterator, class Less>
void SortPiece(Loop& loop, Piece<Iterator> piece, Less& less, int depth) {
  constexpr int kLeaf = 12;
  if (piece.size() > kSmallPiece && loop.ShouldStop()) return;
  if (piece.size() <= kLeaf || depth == 0) {
    return std::sort(piece.begin, piece.end, std::ref(less));
  }
  if constexpr (SortsBytes<Iterator, Less>) {
    if (piece.size() <= kMostStringKeys) return SortStrings(loop, piece, depth);
  }
  for (const Piece<Iterator>& part : Partition(piece, less, kPartitionAlone)) {
    SortPiece(loop, part, less, depth - 1);
  }
}

template <class Iterator>
void SortStrings(Loop& loop, Piece<Iterator> piece, int depth) {
  std::vector<StringKey> keys = KeysOf(piece);
  const auto less = [items = piece.begin](const StringKey& a,
                                          const StringKey& b) {
    if (a.bytes != b.bytes) [[likely]] {
      return a.bytes < b.bytes;
    }
    return items[static_cast<int>(a.index)] < items[static_cast<int>(b.index)];
  };
  SortPiece<StringKey*>(loop, {keys.data(), keys.data() + keys.size()}, less,
                        depth);
  ArrangeBy(keys, piece.begin);
}

// Partitions every piece, round by round, until there are many for each thread,
// and then sorts them.
template <class Iterator, class Less>
void Quicksort(Loop& loop, Piece<Iterator> all, Less& less) {
  const auto threads = static_cast<size_t>(loop.parallelism());
  const auto together = [&loop](Iterator begin, Iterator end, auto goes_left) {
    return PartitionTogether<Iterator>(loop, {begin, end}, goes_left);
  };
  std::vector<Piece<Iterator>> pieces = {all};
  while (pieces.size() < 16 * threads &&
         all.size() / std::ssize(pieces) > kSmallPiece) {
    std::vector<Piece<Iterator>> parts(2 * pieces.size());
    const auto split = [&](size_t i, auto partition_by) {
      parts[2 * i] = pieces[i];
      parts[2 * i + 1] = {pieces[i].end, pieces[i].end};
      if (pieces[i].size() <= kSmallPiece) return;
      std::ranges::copy(Partition(pieces[i], less, partition_by),
                        &parts[2 * i]);
    };
    if (pieces.size() < threads &&
        all.size() / std::ssize(pieces) > 64 * kSmallPiece) {
      for (size_t i = 0; i < pieces.size(); ++i) split(i, together);
    } else {
      ForEachPiece(loop, pieces.size(),
                   [&](size_t i) { split(i, kPartitionAlone); });
    }
    if (loop.failed()) return;
    pieces.swap(parts);
  }
  const int depth =
      2 * (64 - std::countl_zero(static_cast<uint64_t>(all.size())));
  ForEachPiece(loop, pieces.size(),
               [&](size_t i) { SortPiece(loop, pieces[i], less, depth); });
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_QUICKSORT_H_
