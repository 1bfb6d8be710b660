// These calls all act on the calling thread, and not on the process.

#include "drover/runtime/internal/os/thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/thread.h"

namespace drover::internal {

// glibc before 2.30 has no gettid.
int ThisThreadId() { return static_cast<int>(syscall(SYS_gettid)); }

// The scheduling class is read with raw system calls, since musl's
// sched_getscheduler and related functions only return ENOSYS.
void ReadScheduling(ThreadSpec& spec) {
  sched_param priority = {};
  syscall(SYS_sched_getparam, 0, &priority);
  spec.niceness = getpriority(PRIO_PROCESS, 0);
  spec.scheduling_policy = static_cast<int>(syscall(SYS_sched_getscheduler, 0));
  spec.scheduling_priority = priority.sched_priority;
}

absl::Status ApplyScheduling(const ThreadSpec& spec, const ThreadSpec& now,
                             const std::string& name) {
  pthread_setname_np(pthread_self(), name.c_str());
  prctl(PR_SET_TIMERSLACK, spec.timer_slack_ns);
  absl::Status status;
  sched_param priority = {};
  priority.sched_priority = spec.scheduling_priority;
  if ((spec.scheduling_policy != now.scheduling_policy ||
       spec.scheduling_priority != now.scheduling_priority) &&
      syscall(SYS_sched_setscheduler, 0, spec.scheduling_policy, &priority) !=
          0) {
    status = ErrorFromErrno("set a thread's scheduling class", errno);
  }
  if (spec.niceness != now.niceness &&
      setpriority(PRIO_PROCESS, 0, spec.niceness) != 0) {
    status.Update(ErrorFromErrno("set a thread's niceness", errno));
  }
  return status;
}

StackExtent ExtentOfThisStack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), size};
}

}  // namespace drover::internal
