// Identifiers, and hooks into the lives of the process and its threads.

#ifndef DROVER_RUNTIME_INTERNAL_OS_PROCESS_H_
#define DROVER_RUNTIME_INTERNAL_OS_PROCESS_H_

namespace drover::internal {

// These return the ids that the system's own tools show. Neither is zero.
int ProcessId();
int ThisThreadId();

// Has `hook` called in the child of every later fork(). Returns false where
// there is no fork().
bool CallInForkedChildren(void (*hook)());

// Whether the system has ended every other thread, as Windows does on exit
// before it destroys the static objects of DLLs.
bool OtherThreadsWereKilled();

struct ThreadExitHook {
  // Runs this hook and the ones that were added before it. Each may destroy
  // itself.
  void RunAll() {
    for (ThreadExitHook* hook = this; hook != nullptr;) {
      ThreadExitHook& due = *hook;
      hook = due.earlier;
      due.run(due);
    }
  }

  void (*run)(ThreadExitHook&);
  ThreadExitHook* earlier = nullptr;
};

// Has `hook` run as the calling thread ends. On Windows, one that the
// destructor of a thread_local object adds never runs.
void AddThreadExitHook(ThreadExitHook& hook);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_PROCESS_H_
