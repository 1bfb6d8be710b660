#include "drover/runtime/internal/base/block_cache.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <new>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/os/processor.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// The blocks of one class that are between threads. A thread that finds it
// locked goes to the global allocator instead. So nobody ever waits here, not
// even in the child of a fork().
class alignas(kCacheLine) BlockCache::Depot {
 public:
  bool TryPut(void* const* batch) {
    if (count_.load(std::memory_order_relaxed) == kCapacity) return false;
    const std::unique_lock lock(lock_, std::try_to_lock);
    const size_t count = count_.load(std::memory_order_relaxed);
    if (!lock || count == kCapacity) return false;
    std::copy_n(batch, kBatch, &blocks_[count]);
    count_.store(count + kBatch, std::memory_order_relaxed);
    return true;
  }

  bool empty() const { return count_.load(std::memory_order_relaxed) == 0; }

  bool TryTake(void** batch) {
    if (empty()) return false;
    const std::unique_lock lock(lock_, std::try_to_lock);
    const size_t count = count_.load(std::memory_order_relaxed);
    if (!lock || count == 0) return false;
    std::copy_n(&blocks_[count - kBatch], kBatch, batch);
    count_.store(count - kBatch, std::memory_order_relaxed);
    return true;
  }

 private:
  static constexpr size_t kCapacity = size_t{32} * kBatch;

  SpinLock lock_;
  Atomic<size_t> count_{0};  // Written under the lock.
  std::array<void*, kCapacity> blocks_ = {};
};

constinit std::array<BlockCache::Depot, BlockCache::kClasses>
    BlockCache::depots_;

namespace {

// Whether any depot may have blocks. It spares a worker that sleeps often a
// look at each.
constinit Atomic<bool> depots_in_use{false};

constinit thread_local bool is_worker = false;

}  // namespace

BlockCache::BlockCache()
    : ThreadExitHook{[](ThreadExitHook& hook) {
        delete &static_cast<BlockCache&>(hook);
      }} {
  AddThreadExitHook(*this);
  this_free_lists.limit = kMostKept;
}

BlockCache::~BlockCache() {
  Clear();
  this_free_lists = {};
}

BlockCache* BlockCache::OfThisThread() {
  // A sanitizer could not see the use of a block that is free but cached.
  if (DROVER_HAS_SANITIZER) return nullptr;
  if (this_free_lists.cache == nullptr)
    this_free_lists.cache = new (std::nothrow) BlockCache;
  return this_free_lists.cache;
}

void* BlockCache::AllocateSlowly(size_t index) {
  // A thread that is no worker has no time at which to empty its cache. So it
  // gets one only if tasks pass quickly enough to fill a depot.
  BlockCache* const cache = depots_[index].empty() ? nullptr : OfThisThread();
  if (cache == nullptr ||
      !depots_[index].TryTake(cache->blocks_[index].data())) {
    return ::operator new(SizeOf(index));
  }
  // Another core has written to these last.
  for (size_t i = kBatch; i-- > 0;) {
    PrefetchAll(cache->blocks_[index][i], SizeOf(index));
  }
  this_free_lists.counts[index] = kBatch - 1;
  return cache->blocks_[index][kBatch - 1];
}

void BlockCache::FreeSlowly(void* block, size_t index) {
  BlockCache* const cache = is_worker ? OfThisThread() : nullptr;
  if (cache == nullptr || (this_free_lists.counts[index] == kMostKept &&
                           !cache->TryMakeRoom(index))) {
    return ::operator delete(block);
  }
  cache->blocks_[index][this_free_lists.counts[index]++] = block;
}

bool BlockCache::TryMakeRoom(size_t index) {
  if (!depots_[index].TryPut(&blocks_[index][kBatch])) return false;
  if (!depots_in_use) depots_in_use = true;
  this_free_lists.counts[index] = kBatch;
  return true;
}

void BlockCache::OnWorkerStart() { is_worker = true; }

void BlockCache::OnWorkerExit() {
  is_worker = false;
  OnWorkerSleep(/*is_last=*/true);
}

void BlockCache::OnWorkerSleep(bool is_last) {
  if (this_free_lists.cache != nullptr) this_free_lists.cache->Clear();
  if (!is_last || !depots_in_use || !depots_in_use.exchange(false)) return;
  for (Depot& depot : depots_) {
    for (std::array<void*, kBatch> batch; depot.TryTake(batch.data());) {
      for (void* const block : batch) ::operator delete(block);
    }
    if (!depot.empty()) depots_in_use = true;  // Another thread had its lock.
  }
}

void BlockCache::Clear() {
  for (size_t index = 0; index < kClasses; ++index) {
    while (this_free_lists.counts[index] > 0)
      ::operator delete(blocks_[index][--this_free_lists.counts[index]]);
  }
}

}  // namespace drover::internal
