#include "drover/runtime/internal/os/process.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

namespace drover::internal {
namespace {

constinit pthread_key_t exit_key = {};
constinit std::atomic<bool> has_exit_key = false;

// A thread that ended after dlclose would call a destructor whose code is gone.
// The priority makes this run after the destructors of static pools.
[[gnu::destructor(101)]] void DeleteExitKey() {
  if (has_exit_key.exchange(false)) pthread_key_delete(exit_key);
}

}  // namespace

int ProcessId() { return getpid(); }

bool CallInForkedChildren(void (*hook)()) {
  return pthread_atfork(nullptr, nullptr, hook) == 0;
}

bool OtherThreadsWereKilled() { return false; }

void AddThreadExitHook(ThreadExitHook& hook) {
  // A key's destructor runs again if the key is set again after it, as the
  // destructor of a thread_local object may do.
  [[maybe_unused]] static const bool created = has_exit_key =
      pthread_key_create(&exit_key, [](void* value) {
        static_cast<ThreadExitHook*>(value)->RunAll();
      }) == 0;
  if (!has_exit_key) return;
  hook.earlier = static_cast<ThreadExitHook*>(pthread_getspecific(exit_key));
  pthread_setspecific(exit_key, &hook);
}

}  // namespace drover::internal
