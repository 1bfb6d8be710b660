#include "drover/scheduler/internal/pool/submit_guard.h"

#include <atomic>

#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/sync/backoff.h"

namespace drover::internal {

void SubmitGuard::AwaitOthers(const void* pool) {
  for (const Record* record = records_.load(std::memory_order_acquire);
       record != nullptr; record = record->next) {
    for (Backoff backoff;
         record != own_record_ &&
         record->pool.load(std::memory_order_acquire) == pool;) {
      backoff.Wait();
    }
  }
}

SubmitGuard::Record& SubmitGuard::Register() {
  Record* record = records_.load(std::memory_order_acquire);
  while (record != nullptr &&
         (record->taken.load(std::memory_order_relaxed) ||
          record->taken.exchange(true, std::memory_order_acquire))) {
    record = record->next;
  }
  if (record == nullptr) {
    record = new Record;
    record->run = [](ThreadExitHook& hook) {
      own_record_ = nullptr;
      static_cast<Record&>(hook).taken.store(false, std::memory_order_release);
    };
    record->next = records_.load(std::memory_order_relaxed);
    while (!records_.compare_exchange_weak(record->next, record,
                                           std::memory_order_acq_rel)) {
    }
  }
  AddThreadExitHook(*record);
  return *(own_record_ = record);
}

}  // namespace drover::internal
