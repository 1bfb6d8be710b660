#include "tests/support/testing.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <fstream>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace drover::testing {
namespace {

std::string StatusField(int thread_id, const std::string& name) {
  std::ifstream file(absl::StrCat("/proc/self/task/", thread_id, "/status"));
  std::string word;
  while (file >> word && word != name) {
  }
  file >> word;
  return word;
}

}  // namespace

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

std::string NameOfThisThread() {
  std::array<char, 16> name = {};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

bool IsAsleep(int thread_id) { return StatusField(thread_id, "State:") == "S"; }

int64_t CountSleeps(int thread_id) {
  return std::stoll(StatusField(thread_id, "voluntary_ctxt_switches:"));
}

std::jthread RunUntilBlocked(std::function<void()> body) {
  std::atomic<int> id = 0;
  std::jthread thread([&id, body = std::move(body)] {
    id = gettid();
    body();
  });
  AwaitTrue([&] { return id != 0 && IsAsleep(id); });
  return thread;
}

}  // namespace drover::testing
