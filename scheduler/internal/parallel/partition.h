// One step of quicksort.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_PARTITION_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_PARTITION_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <iterator>
#include <type_traits>

namespace drover::internal {

template <class Iterator>
struct Piece {
  std::iter_difference_t<Iterator> size() const { return end - begin; }

  Iterator begin;
  Iterator end;
};

template <class T>
inline constexpr bool kIsCheapToMove =
    std::is_trivially_copyable_v<T> && sizeof(T) <= 16;

// Like std::partition, for items that are dear to move. It judges a block of
// items at each end, noting which are misplaced, and then swaps those in pairs.
// So no branch depends on a comparison, and the comparisons' cache misses
// overlap.
template <class Iterator, class Predicate>
Iterator PartitionByBlocks(Iterator begin, Iterator end, Predicate goes_left) {
  constexpr int kBlock = 32;
  // Bit i is set if the i-th item from that end is on the wrong side.
  const auto misplaced = [&](Iterator first, int step, bool wanted) {
    uint32_t bits = 0;
    for (int i = 0; i < kBlock; ++i) {
      bits |= uint32_t{static_cast<bool>(goes_left(first[i * step])) != wanted}
              << i;
    }
    return bits;
  };
  uint32_t left = 0;
  uint32_t right = 0;
  while (end - begin >= 2 * kBlock) {
    if (left == 0) left = misplaced(begin, 1, /*wanted=*/true);
    if (right == 0) right = misplaced(end - 1, -1, /*wanted=*/false);
    for (; left != 0 && right != 0; left &= left - 1, right &= right - 1) {
      std::iter_swap(begin + std::countr_zero(left),
                     end - 1 - std::countr_zero(right));
    }
    if (left == 0) begin += kBlock;
    if (right == 0) end -= kBlock;
  }
  return std::partition(begin, end, goes_left);
}

// Like std::partition. Small items are moved whether or not they need to be,
// which costs less than a branch that is mispredicted half of the time.
template <class Iterator, class Predicate>
Iterator PartitionBy(Iterator begin, Iterator end, Predicate goes_left) {
  if constexpr (kIsCheapToMove<std::iter_value_t<Iterator>>) {
    Iterator boundary = begin;
    for (; begin != end; ++begin) {
      const bool left = goes_left(*begin);
      std::iter_swap(begin, boundary);
      boundary += left;
    }
    return boundary;
  } else {
    return PartitionByBlocks(begin, end, goes_left);
  }
}

inline constexpr auto kPartitionAlone = [](auto begin, auto end,
                                           auto goes_left) {
  return PartitionBy(begin, end, goes_left);
};

// Returns the two parts of `piece` that are left to sort; what lies between
// them is in its final place. `piece` has at least three items.
// `partition_by` has the signature of PartitionBy.
template <class Iterator, class Less, class Partitioner>
std::array<Piece<Iterator>, 2> Partition(Piece<Iterator> piece, Less& less,
                                         Partitioner partition_by) {
  const Iterator begin = piece.begin;
  const Iterator end = piece.end;
  const int samples = piece.size() > 2'048 ? 31 : piece.size() > 128 ? 7 : 3;
  const auto stride = piece.size() / samples;
  for (int i = 1; i < samples; ++i) {
    std::iter_swap(begin + i, begin + i * stride);
  }
  std::sort(begin, begin + samples, std::ref(less));
  const Iterator median = begin + samples / 2;
  const bool repeats =
      !less(median[0], median[1]) || !less(median[-1], median[0]);
  std::iter_swap(begin, median);

  const Iterator pivot =
      partition_by(begin + 1, end,
                   [&](auto& item) { return less(item, *begin); }) -
      1;
  if (pivot != begin) std::iter_swap(begin, pivot);
  // If the pivot's value is common, gather all the items equal to it beside it,
  // so that they are not partitioned again.
  const Iterator greater =
      repeats ? partition_by(pivot + 1, end,
                             [&](auto& item) { return !less(*pivot, item); })
              : pivot + 1;
  return {{{begin, pivot}, {greater, end}}};
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_PARTITION_H_
