#include "drover/sync/internal/semaphore_state.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/promise.h"

namespace drover::sync_internal {
namespace {

// No program can hold more permits than this, so a greater size is the same.
int64_t ClampSize(int64_t permits) {
  return std::clamp<int64_t>(permits, 0,
                             std::numeric_limits<int64_t>::max() / 4);
}

}  // namespace

class SemaphoreState::Acquirer final : public extension::Waiter<Permit> {
 public:
  explicit Acquirer(SemaphoreState& state)
      : state_(state.shared_from_this()),
        job_(state.is_mutex_ ? extension::JobId::Current()
                             : extension::JobId()),
        since_(state.observer_ ? state.observer_->Now() : 0) {}

  int64_t since() const { return since_; }

  // The job may refer to this waiter, so the waiter lets go of it when it ends.
  extension::JobId TakeJob() { return std::exchange(job_, {}); }

 private:
  void OnWithdrawn() override {
    TakeJob();
    const extension::MutexLock lock(state_->mutex_);
    state_->waiters_.Remove(*this);
    if (state_->observer_) state_->observer_->OnTurnedAway();
  }

  std::string reason() const override { return state_->description_; }
  extension::Holder* holder() const override { return &state_->holder_; }

  const std::shared_ptr<SemaphoreState> state_;
  extension::JobId job_;
  const int64_t since_;
};

SemaphoreState::SemaphoreState(int64_t permits, std::string description,
                               bool is_mutex)
    : count_(ClampSize(permits)),
      is_mutex_(is_mutex),
      description_(std::move(description)),
      size_(ClampSize(permits)),
      refusal_(CheckSize(permits)) {}

void SemaphoreState::Observe(std::shared_ptr<PermitObserver> observer,
                             const absl::Status& refusal) {
  const extension::MutexLock lock(mutex_);
  observer_ = std::move(observer);
  refusal_.Update(refusal);
  count_.Freeze();
}

absl::Status SemaphoreState::CheckSize(int64_t permits) const {
  if (permits >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      description_, ": the number of permits (", permits, ") is below zero"));
}

Permit SemaphoreState::NewPermit() {
  if (is_mutex_) holder_.Set(extension::JobId::Current());
  return Permit(*this);
}

Future<Permit> SemaphoreState::Acquire() {
  return count_.TryTake() ? MakeReadyFuture(NewPermit()) : AcquireSlowly();
}

Future<Permit> SemaphoreState::AcquireSlowly() {
  std::unique_lock lock(mutex_);
  if (!refusal_.ok()) return MakeFailedFuture<Permit>(refusal_);
  if (TryTakeLocked()) {
    lock.unlock();
    return MakeReadyFuture(NewPermit());
  }
  auto* const waiter = new Acquirer(*this);
  waiters_.PushBack(*waiter);
  lock.unlock();
  return waiter->GetFuture();
}

std::optional<Permit> SemaphoreState::TryAcquire() {
  if (!count_.TryTake()) {
    if (count_.Load() <= 0 && !observer_) return std::nullopt;
    const extension::MutexLock lock(mutex_);
    if (!refusal_.ok() || !TryTakeLocked()) {
      if (observer_) observer_->OnTurnedAway();
      return std::nullopt;
    }
  }
  return NewPermit();
}

bool SemaphoreState::TryTakeLocked() {
  const int64_t free = count_.Freeze();
  if (free <= 0 || !waiters_.empty()) return false;
  StoreCount(free - 1);
  if (observer_) observer_->OnGranted(/*waited=*/0);
  return true;
}

void SemaphoreState::StoreCount(int64_t free) {
  count_.Store(free, /*frozen=*/!waiters_.empty() || self_ || observer_);
}

void SemaphoreState::Release() {
  if (is_mutex_) holder_.Clear();
  if (!count_.TryReturn()) AddAndGrant(1);
}

bool SemaphoreState::AddAndGrant(int64_t permits) {
  std::shared_ptr<SemaphoreState> last_reference;
  Acquirer* waiter = nullptr;
  {
    const extension::MutexLock lock(mutex_);
    const int64_t free = count_.Freeze() + permits;
    if (free > 0) waiter = waiters_.ClaimFront();
    StoreCount(waiter != nullptr ? free - 1 : free);
    if (observer_) {
      if (permits > 0) observer_->OnReleased();
      if (waiter != nullptr)
        observer_->OnGranted(observer_->Now() - waiter->since());
    }
    if (waiter == nullptr && free == size_) last_reference = std::move(self_);
  }
  if (waiter == nullptr) return false;
  if (is_mutex_) holder_.Set(waiter->TakeJob());
  waiter->Set(Permit(*this));
  return true;
}

absl::Status SemaphoreState::Resize(int64_t permits) {
  if (absl::Status status = CheckSize(permits); !status.ok()) return status;
  const int64_t size = ClampSize(permits);
  // A waiter that is woken below may destroy the Semaphore.
  const auto keep_alive = shared_from_this();
  {
    const extension::MutexLock lock(mutex_);
    StoreCount(count_.Freeze() + size - std::exchange(size_, size));
    refusal_ = absl::OkStatus();
  }
  while (AddAndGrant(0)) {
  }
  return absl::OkStatus();
}

int64_t SemaphoreState::size() const {
  const extension::MutexLock lock(mutex_);
  return size_;
}

int64_t SemaphoreState::available() const {
  return std::max<int64_t>(count_.Load(), 0);
}

int64_t SemaphoreState::waiting() const {
  const extension::MutexLock lock(mutex_);
  return waiters_.size();
}

void SemaphoreState::Close() {
  std::unique_lock lock(mutex_);
  if (!waiters_.empty()) {
    const absl::Status error = refusal_ = absl::FailedPreconditionError(
        absl::StrCat(description_, " was destroyed while this was waiting"));
    while (Acquirer* const waiter = waiters_.ClaimFront()) {
      lock.unlock();
      waiter->TakeJob();
      waiter->Set(error);
      lock.lock();
    }
  }
  if (count_.Freeze() != size_) self_ = shared_from_this();
}

}  // namespace drover::sync_internal
