// Sorting a piece of strings that fits in the cache.
//
// Comparing two strings takes a call and two trips to wherever their characters
// lie. So each string is read once, for a number that holds the first bytes at
// which the strings differ. Those numbers settle nearly every comparison.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_STRING_SORT_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_STRING_SORT_H_

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "drover/runtime/internal/os/processor.h"
#include "drover/scheduler/internal/parallel/partition.h"

namespace drover::internal {

// Whether `Less` puts the items in the order of their bytes.
template <class Iterator, class Less, class T = std::iter_value_t<Iterator>>
concept SortsBytes = IsString<T> && (std::same_as<Less, std::less<>> ||
                                     std::same_as<Less, std::less<T>> ||
                                     std::same_as<Less, std::ranges::less>);

inline constexpr std::ptrdiff_t kMostStringKeys = 1 << 15;

struct StringKey {
  uint64_t bytes;  // The first is the highest. Zeros follow a short string.
  uint32_t index;  // The string's place in its piece.
};

template <class Iterator>
std::vector<StringKey> KeysOf(Piece<Iterator> piece) {
  std::string_view common = *piece.begin;
  for (Iterator item = piece.begin; item != piece.end && !common.empty();
       ++item) {
    const auto differs = std::ranges::mismatch(common, *item).in1;
    common = common.substr(0, static_cast<size_t>(differs - common.begin()));
  }
  std::vector<StringKey> keys(static_cast<size_t>(piece.size()));
  for (uint32_t i = 0; i < keys.size(); ++i) {
    constexpr int kAhead = 16;
    const Iterator item = piece.begin + static_cast<int>(i);
    if (piece.end - item > kAhead) PrefetchToRead(item[kAhead].data());
    const std::string_view text = *item;
    uint64_t bytes = 0;
    for (size_t at = common.size(); at < common.size() + sizeof(bytes); ++at) {
      bytes =
          bytes << 8 | (at < text.size() ? static_cast<uint8_t>(text[at]) : 0U);
    }
    keys[i] = {bytes, i};
  }
  return keys;
}

// Moves each item to where its key is, by following the cycles.
template <class Iterator>
void ArrangeBy(std::vector<StringKey>& keys, Iterator items) {
  const auto item = [items](uint32_t i) -> auto& {
    return items[static_cast<int>(i)];
  };
  for (uint32_t start = 0; start < keys.size(); ++start) {
    if (keys[start].index == start) continue;
    auto first = std::move(item(start));
    uint32_t hole = start;
    for (uint32_t from = 0;
         (from = std::exchange(keys[hole].index, hole)) != start;) {
      item(std::exchange(hole, from)) = std::move(item(from));
    }
    item(hole) = std::move(first);
  }
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_STRING_SORT_H_
