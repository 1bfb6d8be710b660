// One step of quicksort.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_PARTITION_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_PARTITION_H_

#include <algorithm>
#include <array>
#include <cstddef>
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
    return std::partition(begin, end, goes_left);
  }
}

inline constexpr auto kPartitionAlone = [](auto begin, auto end,
                                           auto goes_left) {
  return PartitionBy(begin, end, goes_left);
};

inline constexpr std::ptrdiff_t kPivotSamples = 31;

// Returns the two parts of `piece` that are left to sort; what lies between
// them is in its final place. `piece` has at least kPivotSamples items.
// `partition_by` has the signature of PartitionBy.
template <class Iterator, class Less, class Partitioner>
std::array<Piece<Iterator>, 2> Partition(Piece<Iterator> piece, Less& less,
                                         Partitioner partition_by) {
  const Iterator begin = piece.begin;
  const Iterator end = piece.end;
  const auto stride = piece.size() / kPivotSamples;
  for (std::ptrdiff_t i = 1; i < kPivotSamples; ++i) {
    std::iter_swap(begin + i, begin + i * stride);
  }
  std::sort(begin, begin + kPivotSamples, std::ref(less));
  const Iterator median = begin + kPivotSamples / 2;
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
