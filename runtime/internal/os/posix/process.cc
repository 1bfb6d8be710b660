#include "drover/runtime/internal/os/process.h"

#include <pthread.h>
#include <unistd.h>

namespace drover::internal {

int ProcessId() { return getpid(); }

bool CallInForkedChildren(void (*hook)()) {
  return pthread_atfork(nullptr, nullptr, hook) == 0;
}

bool OtherThreadsWereKilled() { return false; }

void AddThreadExitHook(ThreadExitHook& hook) {
  // A key's destructor runs again if the key is set again after it, as the
  // destructor of a thread_local object may do.
  static const pthread_key_t key = [] {
    pthread_key_t created = {};
    pthread_key_create(&created, [](void* value) {
      static_cast<ThreadExitHook*>(value)->RunAll();
    });
    return created;
  }();
  hook.earlier = static_cast<ThreadExitHook*>(pthread_getspecific(key));
  pthread_setspecific(key, &hook);
}

}  // namespace drover::internal
