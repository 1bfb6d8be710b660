// Windows has no signal masks.

#include <vector>

#include "drover/runtime/internal/os/platform.h"
#include "drover/runtime/internal/os/thread.h"
#include "drover/runtime/thread.h"

namespace drover {

std::vector<int> AsynchronousSignals() { return {}; }

namespace internal {

SignalMask GetSignalMask() { return {}; }
void SetSignalMask(const SignalMask& /*mask*/) {}
void AddSignal(SignalMask& /*mask*/, int /*signal*/) {}

const char* WhyNotBlockable(int /*signal*/) {
  return "cannot be blocked on Windows, which has no signal masks";
}

}  // namespace internal
}  // namespace drover
