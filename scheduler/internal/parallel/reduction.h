// One call of ParallelReduce.
//
// The items are cut into blocks by their number alone. Each block is folded
// from the left, and then so are the blocks' results. Which thread takes a
// block, and where it pauses, depends on timing, so neither may change a bit.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_REDUCTION_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_REDUCTION_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/scheduler/internal/parallel/loop.h"

namespace drover::internal {

template <class T, class Combine, class Map>
class Reduction {
 public:
  // `count` must not be zero. There are enough blocks to share out dear items,
  // and few enough that cheap ones are not outweighed by them.
  Reduction(Loop& loop, int64_t begin, uint64_t count, Combine& combine,
            Map& map)
      : loop_(loop),
        combine_(combine),
        map_(map),
        begin_(begin),
        sums_(static_cast<size_t>(
            std::min(count, std::clamp<uint64_t>(count / 256, 128, 1024)))),
        block_size_(count / sums_.size()),
        longer_blocks_(count % sums_.size()) {}

  // Folds all the items into `total`, unless the loop fails.
  void AddTo(T& total) {
    const auto chunk = [this](uint64_t from, uint64_t to) {
      return CatchAsStatus([&] {
        return FoldBlocks(static_cast<size_t>(from), static_cast<size_t>(to));
      });
    };
    loop_.ForChunks(sums_.size(), chunk, &cost_, block_size_);
    if (loop_.failed()) return;
    for (std::optional<T>& sum : sums_) {
      total = combine_(std::move(total), *std::move(sum));
    }
  }

 private:
  int64_t StartOf(uint64_t block) const {
    return IndexAt(begin_,
                   block * block_size_ + std::min(block, longer_blocks_));
  }

  // Maps item `i`, and gives its value to `keep`.
  template <class Keep>
  absl::Status Visit(int64_t i, Keep keep) const {
    return CallAndKeep(
        map_,
        [&](auto&& value) {
          keep(static_cast<T>(std::forward<decltype(value)>(value)));
        },
        int64_t{i});
  }

  absl::Status Add(T& sum, int64_t i) const {
    return Visit(i, [&](T&& value) {
      sum = combine_(std::move(sum), std::move(value));
    });
  }

  absl::Status FoldBlocks(size_t from, size_t to) {
    // The loop gives several blocks at once only if they are short.
    constexpr Nanos kShortBlock = 1'000;
    if (to - from == 1 &&
        (block_size_ > 256 || cost_.Predict(block_size_) > kShortBlock)) {
      return FoldWithPauses(from);
    }
    absl::Status status;
    // Only integers come out the same from a second copy of the code. With one
    // thread, `map` is called in order, so that a test repeats exactly.
    if constexpr (std::is_integral_v<T>) {
      constexpr size_t kWays = 4;
      for (; to - from >= kWays && loop_.parallelism() > 1 && status.ok();
           from += kWays) {
        status = FoldInterleaved(from, std::make_index_sequence<kWays>());
      }
    }
    for (; from < to && status.ok(); ++from) {
      status = Fold(sums_[from], StartOf(from), StartOf(from + 1));
    }
    return status;
  }

  // Folds a block that may be long, and sees now and then whether to stop.
  absl::Status FoldWithPauses(size_t block) {
    int64_t i = StartOf(block);
    const int64_t last = StartOf(block + 1);
    absl::Status status;
    for (ChunkSizer sizer; i < last && status.ok() && !loop_.ShouldStop();) {
      const uint64_t items = std::min(sizer.size(), CountOf(i, last));
      const int64_t pause = IndexAt(i, items);
      status = Fold(sums_[block], std::exchange(i, pause), pause);
      sizer.Record(items);
    }
    return status;
  }

  // Folds the items of [from, to), at least one, into `sum`. A compiler may
  // round each copy of an expression differently, so there is only this one.
  DROVER_NOINLINE absl::Status Fold(std::optional<T>& sum, int64_t from,
                                    int64_t to) const {
    if (!sum.has_value()) {
      absl::Status status =
          Visit(from++, [&](T&& value) { sum.emplace(std::move(value)); });
      if (!status.ok()) return status;
    }
    // In a local variable, the sum can stay in a register.
    T local = std::move(*sum);
    for (int64_t i = from; i < to; ++i) {
      if constexpr (!std::is_integral_v<T>) DROVER_ROUND_ITERATIONS_ALIKE();
      if (absl::Status status = Add(local, i); !status.ok()) return status;
    }
    *sum = std::move(local);
    return absl::OkStatus();
  }

  // Folds the blocks `block + k` in one loop. Their sums do not depend on each
  // other, so the processor overlaps them, and they share the loop's overhead.
  template <size_t... k>
  absl::Status FoldInterleaved(size_t block,
                               std::index_sequence<k...> /*ways*/) {
    const std::array<int64_t, sizeof...(k)> first = {StartOf(block + k)...};
    const auto size = static_cast<int64_t>(block_size_);
    std::array<T, sizeof...(k)> sum = {};
    absl::Status status;
    const auto ok = [&status](absl::Status result) {
      return (status = std::move(result)).ok();
    };
    if (!(ok(Visit(first[k], [&](T value) { sum[k] = value; })) && ...)) {
      return status;
    }
    for (int64_t i = 1; i < size; ++i) {
      if (!(ok(Add(sum[k], first[k] + i)) && ...)) return status;
    }
    if (((block + k >= longer_blocks_ || ok(Add(sum[k], first[k] + size))) &&
         ...)) {
      (sums_[block + k].emplace(sum[k]), ...);
    }
    return status;
  }

  // Each call site has a `Map` of its own, and so a cost of its own.
  static inline constinit ItemCost cost_;

  Loop& loop_;
  Combine& combine_;
  Map& map_;
  const int64_t begin_;
  std::vector<std::optional<T>> sums_;  // By block.
  const uint64_t block_size_;
  const uint64_t longer_blocks_;  // The first so many have one item more.
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_REDUCTION_H_
