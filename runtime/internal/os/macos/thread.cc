// A thread's scheduling class is its quality of service. Niceness belongs to
// the whole process, and timer slack follows from the class.

#include "drover/runtime/internal/os/thread.h"

#include <pthread.h>
#include <pthread/qos.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/status/status.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/thread.h"

namespace drover::internal {

int ThisThreadId() {
  uint64_t id = 0;
  pthread_threadid_np(nullptr, &id);
  // The machine numbers all its threads in one series, which can outgrow an
  // int.
  return static_cast<int>((id - 1) % std::numeric_limits<int>::max() + 1);
}

void ReadScheduling(ThreadSpec& spec) {
  qos_class_t quality = QOS_CLASS_UNSPECIFIED;
  pthread_get_qos_class_np(pthread_self(), &quality, &spec.scheduling_priority);
  spec.scheduling_policy = static_cast<int>(quality);
  spec.niceness = 0;
}

absl::Status ApplyScheduling(const ThreadSpec& spec, const ThreadSpec& now,
                             const std::string& name) {
  pthread_setname_np(name.c_str());
  absl::Status status;
  const auto quality = static_cast<qos_class_t>(spec.scheduling_policy);
  if (quality != QOS_CLASS_UNSPECIFIED &&
      (spec.scheduling_policy != now.scheduling_policy ||
       spec.scheduling_priority != now.scheduling_priority)) {
    status = ErrorFromErrno(
        "set a thread's scheduling class",
        pthread_set_qos_class_self_np(quality, spec.scheduling_priority));
  }
  if (spec.niceness != now.niceness) {
    status.Update(ErrorFromErrno("set a thread's niceness", ENOTSUP));
  }
  return status;
}

StackExtent ExtentOfThisStack() {
  const auto highest =
      reinterpret_cast<uintptr_t>(pthread_get_stackaddr_np(pthread_self()));
  const size_t size = pthread_get_stacksize_np(pthread_self());
  return {highest - size, size};
}

}  // namespace drover::internal
