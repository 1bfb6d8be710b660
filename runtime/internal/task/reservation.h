#ifndef DROVER_RUNTIME_INTERNAL_TASK_RESERVATION_H_
#define DROVER_RUNTIME_INTERNAL_TASK_RESERVATION_H_

#include <memory>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/task/job_list.h"

namespace drover::internal {

// A job with no code, for work that an executor has accepted and does not count
// yet. From the registration of `job` until the reservation is released, the
// executor is not idle and cannot terminate.
class Reservation final : public FutureCore {
 public:
  struct Release {
    void operator()(Reservation* reservation) const {
      const auto own = Ref<FutureCore>::Adopt(reservation);
      const Hold hold(reservation->job);
    }
  };
  using Ptr = std::unique_ptr<Reservation, Release>;

  Reservation() {
    word().Claim();  // Cancelling it then does nothing.
    DropRef();       // It has no reader.
  }

  JobRecord job{*this};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_RESERVATION_H_
