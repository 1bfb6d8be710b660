#include "drover/scheduler/internal/visit.h"

#include <pthread.h>

#include <atomic>

#include "drover/runtime/internal/backoff.h"

namespace drover::internal {

void Visit::AwaitOthers(const void* pool) {
  for (const Record* record = records_.load(std::memory_order_acquire);
       record != nullptr; record = record->next) {
    for (Backoff backoff;
         record != own_record_ &&
         record->pool.load(std::memory_order_acquire) == pool;) {
      backoff.Wait();
    }
  }
}

Visit::Record& Visit::Register() {
  // A key's destructor runs after those of thread_local objects, which may
  // submit, and runs again if the key is set again.
  static const pthread_key_t key = [] {
    pthread_key_t created = {};
    pthread_key_create(&created, [](void* record) {
      own_record_ = nullptr;
      static_cast<Record*>(record)->taken.store(false,
                                                std::memory_order_release);
    });
    return created;
  }();

  Record* record = records_.load(std::memory_order_acquire);
  while (record != nullptr &&
         (record->taken.load(std::memory_order_relaxed) ||
          record->taken.exchange(true, std::memory_order_acquire))) {
    record = record->next;
  }
  if (record == nullptr) {
    record = new Record;
    record->next = records_.load(std::memory_order_relaxed);
    while (!records_.compare_exchange_weak(record->next, record,
                                           std::memory_order_acq_rel)) {
    }
  }
  pthread_setspecific(key, record);
  return *(own_record_ = record);
}

}  // namespace drover::internal
