// What the tests share. None of it has a time-out: a wait that never ends is a
// hang, and the test runner reports it as one.

#ifndef DROVER_TESTS_SUPPORT_TESTING_H_
#define DROVER_TESTS_SUPPORT_TESTING_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/os/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/threads.h"  // IWYU pragma: export

#define EXPECT_OK(status) EXPECT_EQ(absl::OkStatus(), (status))
#define ASSERT_OK(status) ASSERT_EQ(absl::OkStatus(), (status))

namespace drover::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Code = absl::StatusCode;

inline constexpr absl::Duration kNow = absl::ZeroDuration();
inline constexpr absl::Duration kForever = absl::InfiniteDuration();

#ifdef DROVER_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

#ifdef DROVER_EMULATED
inline constexpr bool kEmulated = true;
#else
inline constexpr bool kEmulated = false;
#endif

// A number of repetitions, less under the sanitizers, Wine or QEMU, which are
// far slower.
constexpr int Reps(int full) {
  return kSanitized || kEmulated ? full / 20 : full;
}

inline Code CodeOf(const absl::Status& status) { return status.code(); }
template <class T>
Code CodeOf(const absl::StatusOr<T>& result) {
  return result.status().code();
}

std::string MessageOf(const absl::Status& status);

// Holds threads until it is opened.
class Gate {
 public:
  void Pass();
  void Open();

  // Waits until that many threads have come to Pass.
  void AwaitArrivals(int count);

  // A task that passes the gate.
  auto Passer() {
    return [this] { Pass(); };
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int arrivals_ = 0;
  bool open_ = false;
};

// Puts `threads` more tasks on `executor` that wait at `gate`, and waits until
// that many have arrived.
void Occupy(const Executor& executor, Gate& gate, int threads);

// For a state that nothing announces.
void AwaitTrue(absl::FunctionRef<bool()> condition);

// Lets time pass without sleeping.
void SpinFor(internal::Nanos duration);

// A thread-safe list.
template <class T>
class Log {
 public:
  void Add(T item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
  }

  // A task that adds `item`.
  auto Adder(const T& item) {
    return [this, item] { Add(item); };
  }

  std::vector<T> items() const {
    const std::lock_guard lock(mutex_);
    return items_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<T> items_;
};

// Collects the messages that a pool's error handler gets.
class Errors : public Log<std::string> {
 public:
  std::function<void(const absl::Status&)> Handler();
};

// Calls `action` when the last copy of the result is destroyed.
std::shared_ptr<void> OnDestruction(std::function<void()> action);

// Runs `body` on a thread, and returns once that is asleep.
std::jthread RunUntilBlocked(std::function<void()> body);

inline void Nothing() {}

}  // namespace drover::testing

#endif  // DROVER_TESTS_SUPPORT_TESTING_H_
