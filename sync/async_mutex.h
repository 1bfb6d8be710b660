// A lock that may be held across co_await, and holds no thread while it waits.
//
//   absl::StatusOr<drover::Permit> lock = co_await mutex.Acquire();
//   if (!lock.ok()) co_return lock.status();
//   co_return co_await connection.Write(message);
//
// It behaves as a Semaphore with one permit, so it is fair and not recursive.
// It also records which job asked for the lock, so that DumpJobs can name the
// holder and find deadlocks.

#ifndef DROVER_SYNC_ASYNC_MUTEX_H_
#define DROVER_SYNC_ASYNC_MUTEX_H_

#include <memory>
#include <optional>

#include "absl/strings/string_view.h"
#include "drover/runtime/future.h"
#include "drover/sync/internal/describe.h"
#include "drover/sync/internal/semaphore_state.h"
#include "drover/sync/permit.h"  // IWYU pragma: export

namespace drover {

class AsyncMutex {
 public:
  using Permit = drover::Permit;

  AsyncMutex() : AsyncMutex("") {}
  explicit AsyncMutex(absl::string_view name)
      : state_(std::make_shared<sync_internal::SemaphoreState>(
            1, sync_internal::Describe("mutex", name), /*is_mutex=*/true)) {}
  AsyncMutex(const AsyncMutex&) = delete;
  AsyncMutex& operator=(const AsyncMutex&) = delete;
  ~AsyncMutex() { state_->Close(); }

  // See Semaphore.
  [[nodiscard]] Future<Permit> Acquire() { return state_->Acquire(); }
  [[nodiscard]] std::optional<Permit> TryAcquire() {
    return state_->TryAcquire();
  }

 private:
  const std::shared_ptr<sync_internal::SemaphoreState> state_;
};

}  // namespace drover

#endif  // DROVER_SYNC_ASYNC_MUTEX_H_
