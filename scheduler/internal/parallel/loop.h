// The engine of the parallel algorithms: covering [0, count) with chunks.
//
// On a stealing pool the range is halved with Join down to the size of a chunk,
// so all of it but the chunk in hand can be stolen. Elsewhere it is cut into a
// stripe for each thread, and a task takes chunks from its worker's stripe and
// then from the others. So loops over the same data find it in the same caches.
//
// The user gives no grain size. Each thread starts with chunks of one item and
// times them, and sizes the next so that it takes some microseconds.
//
// Each call site remembers what its items cost last time. If by that the whole
// loop is short, it takes a few large chunks. If it is shorter than it takes to
// bring in another thread, the caller starts alone. The first chunks are still
// small and timed, so a wrong guess is usually noticed after a few items, and
// at worst after a quarter of them.

#ifndef DROVER_SCHEDULER_INTERNAL_PARALLEL_LOOP_H_
#define DROVER_SCHEDULER_INTERNAL_PARALLEL_LOOP_H_

#include <atomic>
#include <cstdint>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/dependency_waiter.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

template <class R>
concept IndexableRange =
    std::ranges::random_access_range<R> && std::ranges::sized_range<R>;

// Whether the items of `R` are proxies for bits that share words.
template <class R>
concept WritableBits =
    std::is_same_v<std::ranges::range_value_t<R>, bool> &&
    std::is_class_v<std::ranges::range_reference_t<R>> &&
    std::is_assignable_v<std::ranges::range_reference_t<R>, bool>;

template <IndexableRange R>
int64_t SizeOf(R& range) {
  return static_cast<int64_t>(std::ranges::size(range));
}

// A function from an index to that item of `range`.
template <IndexableRange R>
auto Indexer(R& range) {
  return [first = std::ranges::begin(range)](int64_t i) -> decltype(auto) {
    return first[static_cast<std::ranges::range_difference_t<R>>(i)];
  };
}

// The number of items in [begin, end), which may exceed any int64_t.
constexpr uint64_t CountOf(int64_t begin, int64_t end) {
  return begin < end ? static_cast<uint64_t>(end) - static_cast<uint64_t>(begin)
                     : 0;
}

constexpr int64_t IndexAt(int64_t begin, uint64_t offset) {
  return static_cast<int64_t>(static_cast<uint64_t>(begin) + offset);
}

// Waits until `future` is ready. Unlike Get it never gives up, since the
// future's task uses the caller's locals.
template <class T>
void AwaitBorrower(const Future<T>& future) {
  if (future.IsReady()) return;
  WaitUntilReady(*FutureAccess::Peek(future), OnSerialOrder::kOvertake)
      .IgnoreError();
}

// Calls the body of a loop. If it returns a future, waits for that too.
template <class F, class... Index>
absl::Status CallBody(F& f, Index... index) {
  if constexpr (IsFuture<ValueOf<F, Index...>>) {
    ValueOf<F, Index...> future;
    const auto keep = [&](auto&& returned) {
      future = std::forward<decltype(returned)>(returned);
    };
    if (absl::Status status = CallAndKeep(f, keep, int64_t{index}...);
        !status.ok()) {
      return status;
    }
    AwaitBorrower(future);
    const Ref<FutureCore> ready = TakeCore(std::move(future));
    return MoveResult<void>(*ready, *ready).status;
  } else {
    return CallAndKeep(f, [](auto&& /*value*/) {}, int64_t{index}...);
  }
}

// What an item cost in the latest loop of one call site. Thread-safe.
class ItemCost {
 public:
  // Returns how long that many items should take, or kNever if that is unknown.
  Nanos Predict(uint64_t items) const;
  void Record(Nanos time, uint64_t items);

 private:
  Atomic<uint32_t> picoseconds_{0};  // Zero if unknown, or too many.
};

// Chooses one thread's chunk size.
class ChunkSizer {
 public:
  static constexpr uint64_t kLargest = 1 << 16;

  // Each chunk after the `first` is at most `growth` times the size of the one
  // before.
  explicit ChunkSizer(uint64_t limit = kLargest, uint64_t growth = 4,
                      uint64_t first = 1)
      : limit_(limit), growth_(growth), size_(first) {}

  uint64_t size() const { return size_; }

  // Called after each chunk with its number of items. Sizes the next chunk by
  // the time that this one took.
  void Record(uint64_t items);

  // Tells `cost` about the chunks so far. The first is left out, since its time
  // may include waking other threads.
  void AddTo(ItemCost& cost, uint64_t weight) const {
    if (timed_items_ > 0)
      cost.Record(last_ - first_end_, timed_items_ * weight);
  }

 private:
  const uint64_t limit_;
  const uint64_t growth_;
  uint64_t size_;
  uint64_t timed_items_ = 0;
  Nanos first_end_ = kNever;
  Nanos last_ = Now();
};

// One call of a parallel algorithm.
class Loop {
 public:
  using Chunk = absl::FunctionRef<absl::Status(uint64_t begin, uint64_t end)>;

  // Calls `algorithm`, on this thread if `executor` allows, and returns the
  // first error of anything that it does with the Loop.
  static absl::Status Run(const Executor& executor, const std::stop_token& stop,
                          absl::FunctionRef<void(Loop&)> algorithm);

  // Calls `chunk` on disjoint pieces of [0, count), in parallel, until they
  // cover it or the loop stops. `chunk` must not throw. `cost`, unless it is
  // null, is that of the call site, and each index stands for `weight` of its
  // items.
  void ForChunks(uint64_t count, Chunk chunk, ItemCost* cost = nullptr,
                 uint64_t weight = 1);

  // Stops the loop if `status` is an error. A later error is reported.
  void Update(absl::Status status);

  // Whether to give up on work that remains. If so, Run will fail.
  bool ShouldStop();

  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  int parallelism() const { return parallelism_; }

 private:
  struct Pass;
  struct Stripe;

  Loop(ExecutorCore& executor, const std::stop_token& stop);

  uint64_t RunAlone(const Pass& pass, Nanos limit);
  void SplitWithJoin(const Pass& pass, uint64_t begin, uint64_t end,
                     ChunkSizer& sizer);
  void SplitIntoStripes(const Pass& pass, uint64_t begin);
  void Drain(const Pass& pass, Stripe& stripe, bool record_cost);

  ExecutorCore& executor_;
  const TaskMetadata* const callers_metadata_;  // It names the later errors.
  const int parallelism_;
  const std::stop_token& stop_;
  const std::stop_token& shutdown_;
  Atomic<bool> failed_{false};
  absl::Status error_;  // Written by whoever sets `failed_`.
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_PARALLEL_LOOP_H_
