#include "drover/sync/permit.h"

#include <utility>

#include "drover/sync/internal/semaphore_state.h"

namespace drover {

void Permit::Release() {
  if (state_ != nullptr) std::exchange(state_, nullptr)->Release();
}

}  // namespace drover
