// Keeps a pool alive for the last few instructions of a submission.
//
// Once a task is in the queue it may run, and lead to the pool's destruction,
// while its submitter has yet to check for a sleeping worker. Taking a
// reference would double the atomic operations of a submission. Instead each
// thread has a hazard pointer: it publishes which pool it is submitting to,
// with plain stores to a cache line of its own, and the pool's destructor waits
// until no thread names that pool.
//
// The destructor cannot miss a guard, because the guard begins before the push
// and the push happens before anything that the task causes. A nested guard
// overwrites the outer one's pointer while it lasts. So a path that calls
// users' code, which may submit to another pool, takes a reference to the pool
// instead.

#ifndef DROVER_SCHEDULER_INTERNAL_POOL_SUBMIT_GUARD_H_
#define DROVER_SCHEDULER_INTERNAL_POOL_SUBMIT_GUARD_H_

#include <atomic>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// DROVER_VISIBLE makes all the shared objects in a process use one list of
// records.
class DROVER_VISIBLE SubmitGuard {
 public:
  explicit SubmitGuard(const void* pool)
      : record_(own_record_ != nullptr ? *own_record_ : Register()),
        outer_(record_.pool.load(std::memory_order_relaxed)) {
    record_.pool.store(pool, std::memory_order_release);
  }
  SubmitGuard(const SubmitGuard&) = delete;
  SubmitGuard& operator=(const SubmitGuard&) = delete;

  // Release: pairs with the acquire in AwaitOthers.
  ~SubmitGuard() { record_.pool.store(outer_, std::memory_order_release); }

  // Returns once no other thread has a guard for `pool`.
  static void AwaitOthers(const void* pool);

 private:
  // Records form a list that only grows, and pass from dead threads to new
  // ones.
  struct alignas(kFalseSharingRange) Record : ThreadExitHook {
    Atomic<const void*> pool{nullptr};
    Atomic<bool> taken{true};
    Record* next = nullptr;
  };

  static Record& Register();

  static inline constinit Atomic<Record*> records_{nullptr};
  static inline constinit thread_local Record* own_record_ = nullptr;

  Record& record_;
  const void* const outer_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_POOL_SUBMIT_GUARD_H_
