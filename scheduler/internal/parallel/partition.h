// One step of quicksort.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_PARTITION_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_PARTITION_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "drover/runtime/internal/os/processor.h"

namespace drover::internal {

template <class Iterator>
struct Piece {
  std::iter_difference_t<Iterator> size() const { return end - begin; }

  Iterator begin;
  Iterator end;
};

template <class T>
concept IsString =
    std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>;

// Like std::partition, for items that are dear to move. It judges a block of
// items at each end, noting which are misplaced, and then swaps those in pairs.
// So no branch depends on a comparison, and the comparisons' cache misses
// overlap.
template <class Iterator, class Predicate>
Iterator PartitionByBlocks(Iterator begin, Iterator end, Predicate goes_left) {
  using Distance = std::iter_difference_t<Iterator>;
  struct Block {
    Distance size = 0;
    // Bit i is set if the i-th item from the outer end is on the wrong side.
    uint32_t misplaced = 0;
  };
  const auto judge = [&](Iterator first, Distance size, bool is_left) {
    Block block = {std::min<Distance>(size, 32)};
    if constexpr (IsString<std::iter_value_t<Iterator>>) {
      for (Distance i = 0; i < block.size; ++i) {
        PrefetchToRead(first[is_left ? i : -i].data());
      }
    }
    for (Distance i = 0; i < block.size; ++i) {
      const bool left = goes_left(first[is_left ? i : -i]);
      block.misplaced |= uint32_t{left != is_left} << i;
    }
    return block;
  };
  Block left;
  Block right;
  while (const Distance rest = end - begin - left.size - right.size) {
    if (left.size == 0) {
      left = judge(begin, right.size == 0 ? rest / 2 : rest, /*is_left=*/true);
    }
    if (right.size == 0) {
      right = judge(end - 1, end - begin - left.size, /*is_left=*/false);
    }
    while (left.misplaced != 0 && right.misplaced != 0) {
      std::iter_swap(begin + std::countr_zero(left.misplaced),
                     end - 1 - std::countr_zero(right.misplaced));
      left.misplaced &= left.misplaced - 1;
      right.misplaced &= right.misplaced - 1;
    }
    if (left.misplaced == 0) begin += std::exchange(left.size, 0);
    if (right.misplaced == 0) end -= std::exchange(right.size, 0);
  }
  // What remains is at most one block. Its misplaced items go to its inner end.
  for (uint32_t bits = left.misplaced | right.misplaced; bits != 0;) {
    const int i = 31 - std::countl_zero(bits);
    bits ^= uint32_t{1} << i;
    const Iterator item = left.size > 0 ? begin + i : end - 1 - i;
    const Iterator place = left.size > 0 ? --end : begin++;
    if (item != place) std::iter_swap(item, place);
  }
  return left.size > 0 ? end : begin;
}

// Like std::partition. Small items are moved whether or not they need to be,
// which costs less than a branch that is mispredicted half of the time.
template <class Iterator, class Predicate>
Iterator PartitionBy(Iterator begin, Iterator end, Predicate goes_left) {
  using T = std::iter_value_t<Iterator>;
  if constexpr (std::is_trivially_copyable_v<T> && sizeof(T) <= 16) {
    Iterator boundary = begin;
    for (; begin != end; ++begin) {
      const bool left = goes_left(*begin);
      std::iter_swap(begin, boundary);
      boundary += left;
    }
    return boundary;
  } else {
    return PartitionByBlocks(begin, end, std::move(goes_left));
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
