#include <pthread.h>

#include <csignal>
#include <vector>

#include "drover/runtime/internal/os/platform.h"
#include "drover/runtime/internal/os/thread.h"
#include "drover/runtime/thread.h"

namespace drover {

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

namespace internal {

SignalMask GetSignalMask() {
  sigset_t mask = {};
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return mask;
}

void SetSignalMask(const SignalMask& mask) {
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

void AddSignal(SignalMask& mask, int signal) { sigaddset(&mask, signal); }

const char* WhyNotBlockable(int signal) {
  switch (signal) {
    case SIGKILL:
    case SIGSTOP:
      return "is SIGKILL or SIGSTOP, which no thread can block";
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGSEGV:
      return "reports a fault, which is undefined if it is blocked";
    default:
      // On macOS, sigaddset is a macro that checks nothing.
      sigset_t set = {};
      return signal > 0 && signal < NSIG && sigaddset(&set, signal) == 0
                 ? nullptr
                 : "is not a signal that a program may use";
  }
}

}  // namespace internal
}  // namespace drover
