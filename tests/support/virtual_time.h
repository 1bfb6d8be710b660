#ifndef DROVER_TESTS_SUPPORT_VIRTUAL_TIME_H_
#define DROVER_TESTS_SUPPORT_VIRTUAL_TIME_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "gtest/gtest.h"
#include "tests/support/testing.h"

namespace drover::testing {

// A fixture with a ManualExecutor, in whole seconds.
class VirtualTime : public ::testing::Test {
 protected:
  int64_t Seconds() const { return absl::ToInt64Seconds(executor_.elapsed()); }
  void Advance(int seconds) { executor_.AdvanceBy(absl::Seconds(seconds)); }

  // A future that has `result` after that many seconds.
  Future<int> After(int seconds, absl::StatusOr<int> result) {
    return executor_.Schedule(absl::Seconds(seconds),
                              [result = std::move(result)] { return result; });
  }

  static absl::Status Error(const char* message) {
    return absl::InternalError(message);
  }

  Errors errors_;
  ManualExecutor executor_{{.on_error = errors_.Handler()}};
};

}  // namespace drover::testing

#endif  // DROVER_TESTS_SUPPORT_VIRTUAL_TIME_H_
