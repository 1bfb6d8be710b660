#include "tests/support/testing.h"

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "drover/runtime/internal/os/process.h"
#include "tests/support/threads.h"

namespace drover::testing {

std::string MessageOf(const absl::Status& status) {
  return std::string(status.message());
}

void Gate::Pass() {
  std::unique_lock lock(mutex_);
  ++arrivals_;
  changed_.notify_all();
  changed_.wait(lock, [&] { return open_; });
}

void Gate::Open() {
  const std::lock_guard lock(mutex_);
  open_ = true;
  changed_.notify_all();
}

void Gate::AwaitArrivals(int count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return arrivals_ >= count; });
}

void Occupy(const Executor& executor, Gate& gate, int threads) {
  for (int i = 0; i < threads; ++i) ASSERT_OK(executor.Execute(gate.Passer()));
  gate.AwaitArrivals(threads);
}

void AwaitTrue(absl::FunctionRef<bool()> condition) {
  while (!condition()) std::this_thread::yield();
}

void SpinFor(internal::Nanos duration) {
  AwaitTrue([until = internal::Now() + duration] {
    return internal::Now() >= until;
  });
}

std::function<void(const absl::Status&)> Errors::Handler() {
  return [this](const absl::Status& error) { Add(MessageOf(error)); };
}

std::shared_ptr<void> OnDestruction(std::function<void()> action) {
  return {nullptr, [action = std::move(action)](void* /*null*/) { action(); }};
}

std::jthread RunUntilBlocked(std::function<void()> body) {
  std::atomic<int> id = 0;
  std::jthread thread([&id, body = std::move(body)] {
    id = internal::ThisThreadId();
    body();
  });
  AwaitTrue([&] { return id != 0 && IsAsleep(id); });
  return thread;
}

}  // namespace drover::testing
