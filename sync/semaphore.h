// A limit on how much goes on at once, which holds no thread while it waits.
//
//   drover::Semaphore limit(50);
//   ...
//   absl::StatusOr<drover::Permit> permit = co_await limit.Acquire();
//   if (!permit.ok()) co_return permit.status();
//   co_return co_await Call(request);
//
// It is fair: permits go out in the order in which they were asked for. Every
// member is thread-safe.

#ifndef DROVER_SYNC_SEMAPHORE_H_
#define DROVER_SYNC_SEMAPHORE_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/future.h"
#include "drover/sync/internal/describe.h"
#include "drover/sync/internal/semaphore_state.h"
#include "drover/sync/permit.h"  // IWYU pragma: export

namespace drover {

class Semaphore {
 public:
  using Permit = drover::Permit;

  // If `permits` is below zero, Acquire gives kInvalidArgument. The name
  // appears in errors and in dumps of jobs.
  explicit Semaphore(int64_t permits, absl::string_view name = {})
      : state_(std::make_shared<sync_internal::SemaphoreState>(
            permits, sync_internal::Describe("semaphore", name),
            /*is_mutex=*/false)) {}
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // Whoever is still waiting gets kFailedPrecondition.
  ~Semaphore() { state_->Close(); }

  // Cancelling or dropping the future gives up its place in the queue. A permit
  // that nobody gets, because of a time-out, say, is released.
  [[nodiscard]] Future<Permit> Acquire() { return state_->Acquire(); }

  // Returns nothing if Acquire would have to wait.
  [[nodiscard]] std::optional<Permit> TryAcquire() {
    return state_->TryAcquire();
  }

  // Changes the number of permits. If more are out than that, none is given out
  // until enough have been released.
  absl::Status Resize(int64_t permits) { return state_->Resize(permits); }

  // All the permits, the free ones, and the calls of Acquire that are waiting.
  int64_t size() const { return state_->size(); }
  int64_t available() const { return state_->available(); }
  int64_t waiting() const { return state_->waiting(); }

 private:
  friend class AdaptiveSemaphore;

  const std::shared_ptr<sync_internal::SemaphoreState> state_;
};

}  // namespace drover

#endif  // DROVER_SYNC_SEMAPHORE_H_
