#include "drover/runtime/internal/os/thread.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <clocale>
#include <csignal>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/os/platform.h"

namespace drover::internal {
namespace {

int SetStackSize(pthread_attr_t& attributes, size_t bytes) {
#ifdef __GLIBC__
  if (bytes == 0) return 0;  // The default follows `ulimit -s`.
#else
  if (bytes == 0) bytes = kDefaultStackBytes;
#endif
  // macOS takes only whole pages. A size that wraps is refused as too small.
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return pthread_attr_setstacksize(&attributes,
                                   (bytes + page - 1) / page * page);
}

void* RunAndDelete(void* argument) {
  const std::unique_ptr<ThreadMain> main(static_cast<ThreadMain*>(argument));
  std::move (*main)();
  return nullptr;
}

}  // namespace

size_t MinStackBytes() { return static_cast<size_t>(PTHREAD_STACK_MIN); }

absl::StatusOr<ThreadHandle> StartThread(
    size_t stack_size, const std::optional<SignalMask>& signal_mask,
    std::unique_ptr<ThreadMain> main) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_t thread = {};
  int error = SetStackSize(attributes, stack_size);
  if (error == 0) {
    // A thread is born with its starter's signal mask, and could take a signal
    // before it sets its own. So the starter blocks the new thread's signals
    // too while it creates that thread. The starter unblocks none of its own,
    // since it could then take a signal that it means to block.
    sigset_t own;
    pthread_sigmask(SIG_BLOCK, signal_mask ? &*signal_mask : nullptr, &own);
    error = pthread_create(&thread, &attributes, RunAndDelete, main.get());
    SetSignalMask(own);
  }
  pthread_attr_destroy(&attributes);
  if (error != 0) return ErrorFromErrno("start a thread", error);
  main.release();  // NOLINT(bugprone-unused-return-value): the thread owns it.
  return thread;
}

void JoinThread(ThreadHandle thread) { pthread_join(thread, nullptr); }
void DetachThread(ThreadHandle thread) { pthread_detach(thread); }

bool IsThisThread(ThreadHandle thread) {
  return pthread_equal(thread, pthread_self()) != 0;
}

std::string DescribeErrno(int error) {
#ifdef __APPLE__
  return std::strerror(error);  // There is no strerror_l, and no translation.
#else
  const locale_t classic = newlocale(LC_ALL_MASK, "C", nullptr);
  if (classic == nullptr) return absl::StrCat("error ", error);
  std::string text = strerror_l(error, classic);
  freelocale(classic);
  return text;
#endif
}

}  // namespace drover::internal
