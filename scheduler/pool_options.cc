#include "drover/scheduler/pool_options.h"

#include "absl/status/status.h"
#include "drover/scheduler/internal/preset.h"

namespace drover {

absl::Status PoolOptions::Validate() const {
  return internal::Resolve(internal::Preset::kThreadPool, *this).status();
}

}  // namespace drover
