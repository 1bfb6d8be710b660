#include "tests/random/foreign_loop.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/sleep_until.h"

namespace drover::random_test {

// Passes tasks on to the loop, and checks that the calls about jobs are paired.
class ForeignLoop::Backend final : public ExecutorBackend {
 public:
  explicit Backend(ForeignLoop& owner) : owner_(owner) {
    owner_.has_backend_ = true;
  }

  ~Backend() override {
    if (owner_.jobs_.load() != 0)
      Fail("backend", "an OnJobStarted had no OnJobFinished");
    owner_.has_backend_ = false;
  }

  absl::Status TryPost(Task& task) override {
    return owner_.loop_.TryPost(task);
  }
  int parallelism() const override { return owner_.loop_.parallelism(); }

  void OnJobStarted() override { owner_.jobs_.Add(1); }
  void OnJobFinished() override {
    if (owner_.jobs_.Add(-1) <= 0)
      Fail("backend", "an OnJobFinished had no OnJobStarted");
  }

 private:
  ForeignLoop& owner_;
};

ForeignLoop::ForeignLoop(int index, const Size& size)
    : loop_(size.max_threads, size.capacity == 0 ? kUnbounded : size.capacity) {
  // The loop has no hook for a new thread. So each thread gets one task, which
  // marks the thread and keeps it from taking the next.
  const auto marked = std::make_shared<std::atomic<int>>(0);
  for (int i = 0; i < size.max_threads; ++i) {
    Task mark = [index, marked, threads = size.max_threads] {
      ThisThread().worker_of = index;
      ++*marked;
      SleepUntil([&] { return *marked == threads; });
    };
    if (!loop_.TryPost(mark).ok())
      Fail("interpreter", "an empty loop refused a task");
    SleepUntil([&] { return *marked > i; });
  }
}

ForeignLoop::~ForeignLoop() {
  SleepUntil([this] { return !has_backend_; });
}

Executor ForeignLoop::NewExecutor(BackendOptions options) {
  return MakeExecutor(std::make_shared<Backend>(*this), std::move(options));
}

void ForeignLoop::Crowd() {
  constexpr int kAttempts = 16;
  for (int i = 1; i <= kAttempts; ++i) {
    Task other_work = [] { absl::SleepFor(absl::Microseconds(100)); };
    if (!loop_.TryPost(other_work).ok()) absl::SleepFor(absl::Microseconds(20));
  }
}

void ForeignLoop::Stop() {
  std::call_once(stop_once_, [this] { loop_.Stop(); });
}

void ForeignLoop::AwaitJobs() const {
  SleepUntil([this] { return jobs_.load() == 0; });
}

}  // namespace drover::random_test
