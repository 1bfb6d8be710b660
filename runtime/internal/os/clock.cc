#include "drover/runtime/internal/os/clock.h"

#include <chrono>

namespace drover::internal {

Nanos Now() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

}  // namespace drover::internal
