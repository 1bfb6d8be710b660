// An executor's ContextHooks. They live until the executor is gone and so is
// each reference to them, since a task that is handed back may outlive it.
//
// Submitters add a reference for each task, and workers drop it. With a single
// count, the two would fight for its cache line. So the references that the
// executor hands out are counted apart, and join the rest when it is destroyed.
//
// Invariant: until then `count_` includes kOwnerWeight, and so is not zero.

#ifndef DROVER_RUNTIME_INTERNAL_TASK_SHARED_HOOKS_H_
#define DROVER_RUNTIME_INTERNAL_TASK_SHARED_HOOKS_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "drover/runtime/context_hooks.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Thread-safe.
class SharedHooks final : public ContextHooks {
 public:
  struct OwnerDeleter {
    void operator()(SharedHooks* hooks) const {
      // Relaxed: each call of NewReference happens before the owner's end.
      hooks->Subtract(kOwnerWeight -
                      hooks->handed_out_.load(std::memory_order_relaxed));
    }
  };
  using Owner = std::unique_ptr<SharedHooks, OwnerDeleter>;

  static Owner Make(const ContextHooks& hooks) {
    return Owner(new SharedHooks(hooks));
  }

  // The caller must keep the Owner alive during the call.
  Ref<SharedHooks> NewReference() {
    handed_out_.fetch_add(1, std::memory_order_relaxed);
    return Ref<SharedHooks>::Adopt(this);
  }

  // These two are for Ref.
  void AddRef() { count_.fetch_add(1, std::memory_order_relaxed); }
  void DropRef() { Subtract(1); }

 private:
  // A billion tasks a second would take over a century to use this up.
  static constexpr int64_t kOwnerWeight = int64_t{1} << 62;

  explicit SharedHooks(const ContextHooks& hooks) : ContextHooks(hooks) {}
  ~SharedHooks() = default;

  void Subtract(int64_t weight) {
    // Acquire-release: pairs with the other calls, so the thread that deletes
    // the hooks comes after every use of them.
    if (count_.fetch_sub(weight, std::memory_order_acq_rel) == weight) {
      delete this;
    }
  }

  alignas(kFalseSharingRange) Atomic<int64_t> handed_out_{0};
  alignas(kFalseSharingRange) Atomic<int64_t> count_{kOwnerWeight};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_SHARED_HOOKS_H_
