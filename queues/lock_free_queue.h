// A Queue (queue.h) in a list of blocks, which grows and shrinks with its
// contents. This is the default queue of every pool.
//
// It takes no lock, but is not lock-free in the formal sense: a thread that is
// suspended between claiming a slot and filling it holds up the consumer of
// that slot, and one suspended while changing blocks holds up the other threads
// at its end of the queue.
//
// Each end of the queue is a word with a position, and a pointer to the block
// that the position lies in. A thread reads both and claims the position by
// advancing the word. Claiming a block's last slot clears kHasBlock, and the
// next thread to come moves the pointer on, holding kBusy meanwhile. The word
// never repeats with another pointer, so a successful claim proves that the
// pointer was the right one.
//
// Invariant: a thread touches a block only while it has an unfinished claim on
// one of its slots, or holds kBusy.
//
// That is all that reclamation needs. A consumer's last act is to mark its slot
// as taken, and a block whose slots are all marked is reused or freed.

#ifndef DROVER_QUEUES_LOCK_FREE_QUEUE_H_
#define DROVER_QUEUES_LOCK_FREE_QUEUE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <utility>

#include "drover/queues/internal/slot.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/unbounded.h"  // IWYU pragma: export

namespace drover {

// An idle queue keeps a block, so large items get fewer to a block. Fewer than
// 128 would slow a pool down by a tenth.
template <class T, size_t kBlockSize = (sizeof(T) > 32 ? 128 : 256)>
class LockFreeQueue {
 public:
  using value_type = T;
  static constexpr bool kGrows = true;
  static constexpr bool kFifo = true;

  // `capacity` is exact, or kUnbounded. Nothing is allocated yet.
  explicit LockFreeQueue(int64_t capacity) : capacity_(capacity) {}

  LockFreeQueue(const LockFreeQueue&) = delete;
  LockFreeQueue& operator=(const LockFreeQueue&) = delete;

  ~LockFreeQueue() {
    while (TryPop()) {
    }
    // The tail is one block ahead of the head if the queue was closed just as a
    // producer appended a block.
    Block* const last = tail_.block.load(std::memory_order_relaxed);
    Block* const current = head_.block.load(std::memory_order_relaxed);
    if (last != current) delete last;
    delete current;
    Free(draining_);
    ReleaseSpare();
  }

  [[nodiscard]] bool TryPush(T&& item) {
    const Claim claim = ClaimToPush();
    if (claim.block == nullptr) return false;
    internal::Slot<T>& slot = claim.block->slots[claim.position % kBlockSize];
    slot.Put(std::move(item));
    // Release: publishes the item to the acquire in Take.
    slot.sequence().store(claim.position + 1, std::memory_order_release);
    return true;
  }

  std::optional<T> TryPop() {
    const Claim claim = ClaimToPop();
    if (claim.block == nullptr) return std::nullopt;
    return Take(*claim.block, claim.position);
  }

  bool empty() const {
    return IsEmptyAt(head_.word.load(std::memory_order_seq_cst) / kStep);
  }

  // Only an estimate while other threads use the queue.
  int64_t size() const {
    const uint64_t head = head_.word.load(std::memory_order_relaxed) / kStep;
    const uint64_t tail = tail_.word.load(std::memory_order_relaxed) / kStep;
    return tail > head ? static_cast<int64_t>(tail - head) : 0;
  }

  void Close() { tail_.word.fetch_or(kClosed, std::memory_order_seq_cst); }

  bool closed() const {
    return (tail_.word.load(std::memory_order_seq_cst) & kClosed) != 0;
  }

  // Keeps emptied blocks with room for up to `items`, so that a backlog of that
  // size can come and go without allocating. By default it keeps two blocks.
  void KeepSpare(int64_t items) {
    spare_limit_.store(items / static_cast<int64_t>(kBlockSize) + kMinSpare,
                       std::memory_order_relaxed);
  }

  // Whether the queue holds more emptied blocks than it would by default.
  bool has_extra_spare() const {
    return spare_count_.load(std::memory_order_relaxed) > kMinSpare;
  }

  // For how many items the emptied blocks have room.
  int64_t spare_items() const {
    return spare_count_.load(std::memory_order_relaxed) *
           static_cast<int64_t>(kBlockSize);
  }

  // Frees the emptied blocks that the queue holds now.
  void ReleaseSpare() {
    for (internal::Backoff backoff;
         !TryHold(tail_, tail_.word.load(std::memory_order_relaxed));) {
      backoff.Wait();
    }
    Block* const spare = spare_.exchange(nullptr, std::memory_order_acquire);
    tail_.word.fetch_sub(kBusy, std::memory_order_seq_cst);
    spare_count_.fetch_sub(Free(spare), std::memory_order_relaxed);
  }

 private:
  static constexpr uint64_t kHasBlock = 1;
  static constexpr uint64_t kBusy = 2;
  static constexpr uint64_t kClosed = 4;
  static constexpr uint64_t kStep = 8;
  static constexpr int64_t kMinSpare = 2;

  struct Block {
    // A full slot's sequence is its position plus one. Positions never repeat,
    // so consumers need not write to slots, whose cache lines are the
    // producers'.
    internal::Slot<T> slots[kBlockSize];
    internal::Atomic<bool> taken[kBlockSize] = {};
    // The next block in the queue, or in a list of emptied blocks.
    Block* next = nullptr;
  };

  struct End {
    internal::Atomic<uint64_t> word{0};
    internal::Atomic<Block*> block{nullptr};
    // A position that the other end has reached. It saves reading that end's
    // cache line until this one has caught up.
    mutable internal::Atomic<uint64_t> other{0};
  };

  struct Claim {
    Block* block = nullptr;  // Null if nothing was claimed.
    uint64_t position = 0;
  };

  // These two make one attempt inline, and leave any retries to a function that
  // is not inlined.
  Claim ClaimToPush() {
    const uint64_t word = tail_.word.load(std::memory_order_seq_cst);
    if (word % kStep != kHasBlock || IsFullAt(word / kStep)) [[unlikely]] {
      return KeepClaimingToPush(/*lost=*/false);
    }
    const Claim claim = TryClaim(tail_, word);
    return claim.block != nullptr ? claim : KeepClaimingToPush(/*lost=*/true);
  }

  Claim ClaimToPop() {
    const uint64_t word = head_.word.load(std::memory_order_seq_cst);
    if (IsEmptyAt(word / kStep)) return {};
    if (word % kStep != kHasBlock) [[unlikely]] {
      return KeepClaimingToPop(/*lost=*/false);
    }
    const Claim claim = TryClaim(head_, word);
    return claim.block != nullptr ? claim : KeepClaimingToPop(/*lost=*/true);
  }

  // A thread that has lost a race has the cache line, so it tries again at
  // once. If it paused first, it would have to fetch the line twice more, and
  // among dozens of threads nearly every try would be out of date when the line
  // came.
  DROVER_NOINLINE Claim KeepClaimingToPush(bool lost) {
    for (internal::Backoff backoff;;) {
      const uint64_t word = tail_.word.load(std::memory_order_seq_cst);
      if ((word & kClosed) != 0 || IsFullAt(word / kStep)) return {};
      if (word % kStep == kHasBlock) {
        const Claim claim = TryClaim(tail_, word);
        if (claim.block != nullptr) return claim;
        if (std::exchange(lost, !lost)) backoff.Contended();
      } else if (!TryHold(tail_, word)) {
        backoff.Wait();
      } else if (!AppendBlock()) {
        return {};
      }
    }
  }

  // A consumer pauses even if that second try succeeds, so that the other one
  // gets through some items while it has the line.
  DROVER_NOINLINE Claim KeepClaimingToPop(bool lost) {
    for (internal::Backoff backoff;;) {
      const uint64_t word = head_.word.load(std::memory_order_seq_cst);
      if (IsEmptyAt(word / kStep)) return {};
      if (word % kStep == kHasBlock) {
        const Claim claim = TryClaim(head_, word);
        if (lost) backoff.Contended();
        if (claim.block != nullptr) return claim;
        lost = !lost;
      } else if (TryHold(head_, word)) {
        LeaveBlock();
      } else {
        backoff.Wait();
      }
    }
  }

  static uint64_t Refresh(const End& end, const End& other) {
    const uint64_t position =
        other.word.load(std::memory_order_seq_cst) / kStep;
    // Release: pairs with the acquires in IsEmptyAt and IsFullAt, so a thread
    // that relies on the position also sees the blocks up to it. An unchanged
    // position is not stored, so that polling does not dirty the cache line.
    if (position != end.other.load(std::memory_order_relaxed)) {
      end.other.store(position, std::memory_order_release);
    }
    return position;
  }

  bool IsEmptyAt(uint64_t head) const {
    return head >= head_.other.load(std::memory_order_acquire) &&
           head >= Refresh(head_, tail_);
  }

  bool IsFullAt(uint64_t tail) const {
    const auto fills = [&](uint64_t head) {
      return static_cast<int64_t>(tail - head) >= capacity_;
    };
    return fills(tail_.other.load(std::memory_order_acquire)) &&
           fills(Refresh(tail_, head_));
  }

  // Claims the position in `word`, unless `word` is out of date.
  static Claim TryClaim(End& end, uint64_t word) {
    // Acquire: pairs with the release in MoveTo. That store comes after a
    // change to the word, so if this load sees a later block, the exchange
    // below fails.
    const Claim claim = {end.block.load(std::memory_order_acquire),
                         word / kStep};
    const bool last = claim.position % kBlockSize == kBlockSize - 1;
    return end.word.compare_exchange_strong(
               word, word + kStep - (last ? kHasBlock : 0),
               std::memory_order_seq_cst)
               ? claim
               : Claim();
  }

  static bool TryHold(End& end, uint64_t word) {
    return (word & kBusy) == 0 &&
           end.word.compare_exchange_strong(word, word | kBusy,
                                            std::memory_order_seq_cst);
  }

  static void MoveTo(End& end, Block* block) {
    end.block.store(block, std::memory_order_release);
    end.word.fetch_sub(kBusy - kHasBlock, std::memory_order_seq_cst);
  }

  static std::optional<T> Take(Block& block, uint64_t position) {
    internal::Slot<T>& slot = block.slots[position % kBlockSize];
    for (internal::Backoff backoff;
         slot.sequence().load(std::memory_order_acquire) != position + 1;) {
      backoff.Wait();
    }
    std::optional<T> item = slot.Take();
    // Release: pairs with the acquire in IsDrained.
    block.taken[position % kBlockSize].store(true, std::memory_order_release);
    return item;
  }

  // Moves the tail to a new block. The caller holds the tail's kBusy, which
  // this releases. Returns false if out of memory.
  bool AppendBlock() {
    Block* block = PopSpare();
    if (block == nullptr) block = new (std::nothrow) Block;
    if (block == nullptr) {
      tail_.word.fetch_sub(kBusy, std::memory_order_seq_cst);
      return false;
    }
    // Consumers follow this link only to a position that has been claimed.
    Block* const last = tail_.block.load(std::memory_order_relaxed);
    (last != nullptr ? last->next : first_) = block;
    MoveTo(tail_, block);
    return true;
  }

  // Moves the head to the next block. The caller holds the head's kBusy, which
  // this releases.
  void LeaveBlock() {
    Block* const left = head_.block.load(std::memory_order_relaxed);
    if (left == nullptr) return MoveTo(head_, first_);
    Block* const next = std::exchange(left->next, draining_);
    draining_ = left;
    // A block that a slow consumer is still reading stays in `draining_` until
    // a later call.
    Block* unwanted = nullptr;
    for (Block** link = &draining_; *link != nullptr;) {
      Block* const block = *link;
      if (!IsDrained(*block)) {
        link = &block->next;
        continue;
      }
      *link = block->next;
      if (!TryPushSpare(block)) block->next = std::exchange(unwanted, block);
    }
    MoveTo(head_, next);
    Free(unwanted);
  }

  static bool IsDrained(const Block& block) {
    for (const internal::Atomic<bool>& taken : block.taken) {
      if (!taken.load(std::memory_order_acquire)) return false;
    }
    return true;
  }

  bool TryPushSpare(Block* block) {
    if (spare_count_.load(std::memory_order_relaxed) >=
        spare_limit_.load(std::memory_order_relaxed)) {
      return false;
    }
    spare_count_.fetch_add(1, std::memory_order_relaxed);
    for (internal::Atomic<bool>& taken : block->taken) {
      taken.store(false, std::memory_order_relaxed);
    }
    Block* top = spare_.load(std::memory_order_relaxed);
    do {
      block->next = top;
      // Release: pairs with the acquires in PopSpare and ReleaseSpare.
    } while (
        !spare_.compare_exchange_weak(top, block, std::memory_order_release));
    return true;
  }

  // Only the thread that holds the tail's kBusy pops, so the top block cannot
  // be popped and pushed again during the exchange (the ABA problem).
  Block* PopSpare() {
    Block* top = spare_.load(std::memory_order_acquire);
    while (top != nullptr && !spare_.compare_exchange_weak(
                                 top, top->next, std::memory_order_acquire)) {
    }
    if (top != nullptr) spare_count_.fetch_sub(1, std::memory_order_relaxed);
    return top;
  }

  static int64_t Free(Block* list) {
    int64_t count = 0;
    for (; list != nullptr; ++count) delete std::exchange(list, list->next);
    return count;
  }

  alignas(internal::kFalseSharingRange) End tail_;
  const int64_t capacity_;

  alignas(internal::kFalseSharingRange) End head_;
  // Blocks that the head has left but that consumers may still be reading.
  // Guarded by the head's kBusy.
  Block* draining_ = nullptr;

  alignas(internal::kFalseSharingRange) internal::Atomic<Block*> spare_{
      nullptr};
  internal::Atomic<int64_t> spare_count_{0};
  internal::Atomic<int64_t> spare_limit_{kMinSpare};
  Block* first_ = nullptr;
};

}  // namespace drover

#endif  // DROVER_QUEUES_LOCK_FREE_QUEUE_H_
