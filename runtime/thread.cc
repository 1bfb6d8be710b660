#include "drover/runtime/thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <cfenv>
#include <clocale>
#include <csignal>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/affinity.h"

namespace drover {
namespace {

struct Launch {
  ThreadSpec spec;
  Thread::Body body;
};

// Unlike strerror, this does not translate the text for the global locale.
std::string DescribeErrno(int error) {
  const locale_t classic = newlocale(LC_ALL_MASK, "C", nullptr);
  if (classic == nullptr) return absl::StrCat("error ", error);
  std::string text = strerror_l(error, classic);
  freelocale(classic);
  return text;
}

absl::Status ErrorFor(absl::string_view action, int error) {
  if (error == 0) return absl::OkStatus();
  return {error == EAGAIN || error == ENOMEM
              ? absl::StatusCode::kResourceExhausted
              : absl::ErrnoToStatusCode(error),
          absl::StrCat("cannot ", action, ": ", DescribeErrno(error))};
}

std::string NameOf(const ThreadSpec& spec) {
  constexpr size_t kMaxBytes = 15;
  const std::string suffix = absl::StrCat("-", spec.number);
  size_t keep = std::min(spec.prefix.size(), kMaxBytes - suffix.size());
  // Do not cut a UTF-8 sequence in two.
  while (keep > 0 && (spec.prefix[keep] & 0xC0) == 0x80) --keep;
  return spec.prefix.substr(0, keep) + suffix;
}

// On Linux these calls all act on the calling thread, not on the process. Those
// that need a privilege are only made if they would change something.
absl::Status Apply(const ThreadSpec& spec) {
  pthread_setname_np(pthread_self(), NameOf(spec).c_str());
  prctl(PR_SET_TIMERSLACK, spec.timer_slack_ns);
  if (spec.floating_point) std::fesetenv(&*spec.floating_point);
  if (spec.signal_mask) {
    pthread_sigmask(SIG_SETMASK, &*spec.signal_mask, nullptr);
  }

  const ThreadSpec now = ThreadSpec::LikeThisThread();
  absl::Status status;
  if (!spec.affinity.empty() && spec.affinity != now.affinity) {
    status = ErrorFor("set a thread's affinity",
                      internal::SetAffinity(spec.affinity));
  }
  const sched_param priority = {.sched_priority = spec.scheduling_priority};
  if ((spec.scheduling_policy != now.scheduling_policy ||
       spec.scheduling_priority != now.scheduling_priority) &&
      sched_setscheduler(0, spec.scheduling_policy, &priority) != 0) {
    status.Update(ErrorFor("set a thread's scheduling class", errno));
  }
  if (spec.niceness != now.niceness &&
      setpriority(PRIO_PROCESS, 0, spec.niceness) != 0) {
    status.Update(ErrorFor("set a thread's niceness", errno));
  }
  return status;
}

void* ThreadMain(void* argument) {
  const std::unique_ptr<Launch> launch(static_cast<Launch*>(argument));
  std::move(launch->body)(Apply(launch->spec));
  return nullptr;
}

// A thread is born with its starter's signal mask, and could take a signal
// before it sets its own. So the starter blocks the new thread's signals too
// while it creates that thread. The starter unblocks none of its own, since it
// could then take a signal that it means to block.
int CreateWithSignalsBlocked(pthread_t& handle,
                             const pthread_attr_t& attributes, Launch* launch) {
  const std::optional<sigset_t>& mask = launch->spec.signal_mask;
  sigset_t own;
  pthread_sigmask(SIG_BLOCK, mask ? &*mask : nullptr, &own);
  const int error = pthread_create(&handle, &attributes, ThreadMain, launch);
  pthread_sigmask(SIG_SETMASK, &own, nullptr);
  return error;
}

}  // namespace

ThreadSpec ThreadSpec::LikeThisThread() {
  sched_param priority = {};
  sched_getparam(0, &priority);
  sigset_t signal_mask = {};
  pthread_sigmask(SIG_BLOCK, nullptr, &signal_mask);
  std::fenv_t floating_point = {};
  std::fegetenv(&floating_point);
  return {.affinity = internal::GetAffinity(),
          .niceness = getpriority(PRIO_PROCESS, 0),
          .scheduling_policy = sched_getscheduler(0),
          .scheduling_priority = priority.sched_priority,
          .signal_mask = signal_mask,
          .floating_point = floating_point};
}

std::vector<int> AsynchronousSignals() {
  sigset_t set;
  sigfillset(&set);  // This leaves out the signals that the C library reserves.
  for (const int signal : {SIGKILL, SIGSTOP, SIGABRT, SIGBUS, SIGFPE, SIGILL,
                           SIGSEGV, SIGSYS, SIGTRAP, SIGPROF, SIGVTALRM}) {
    sigdelset(&set, signal);
  }
  std::vector<int> signals;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (sigismember(&set, signal) == 1) signals.push_back(signal);
  }
  return signals;
}

absl::StatusOr<Thread> Thread::Start(ThreadSpec spec, Body body) {
  const size_t stack_size = spec.stack_size;
  auto* const launch = new Launch{std::move(spec), std::move(body)};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_t handle = {};
  int error =
      stack_size == 0 ? 0 : pthread_attr_setstacksize(&attributes, stack_size);
  if (error == 0) error = CreateWithSignalsBlocked(handle, attributes, launch);
  pthread_attr_destroy(&attributes);
  if (error == 0) return Thread(handle);
  delete launch;
  return ErrorFor("start a thread", error);
}

Thread& Thread::operator=(Thread&& other) noexcept {
  Thread old(std::move(other));
  std::swap(handle_, old.handle_);
  return *this;
}

Thread::~Thread() {
  if (handle_) pthread_detach(*handle_);
}

void Thread::Join() {
  if (!handle_ || pthread_equal(*handle_, pthread_self()) != 0) return;
  pthread_join(*handle_, nullptr);
  handle_.reset();
}

}  // namespace drover
