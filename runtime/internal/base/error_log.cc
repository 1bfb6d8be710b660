#include "drover/runtime/internal/base/error_log.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/console.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/task_options.h"

namespace drover::internal {

void ErrorLog::Deliver(const std::function<void(const absl::Status&)>* handler,
                       absl::string_view source, const absl::Status& error) {
  if (handler == nullptr || !*handler) return Write(source, error);
  const absl::Status thrown = CatchAsStatus([&] { (*handler)(error); });
  if (thrown.ok()) return;
  Write(source, error);
  Write(absl::StrCat("the error handler of ", source), thrown);
}

void ErrorLog::Write(absl::string_view source, const absl::Status& error) {
  constexpr Nanos kInterval = 1'000'000'000;
  constexpr Nanos kBurst = 10;
  const Nanos now = Now();
  Nanos busy_until = busy_until_.load(std::memory_order_relaxed);
  do {
    if (busy_until - now > (kBurst - 1) * kInterval) {
      omitted_.fetch_add(1, std::memory_order_relaxed);
      return;
    }
  } while (!busy_until_.compare_exchange_weak(
      busy_until, std::max(busy_until, now) + kInterval,
      std::memory_order_relaxed));

  const uint64_t omitted = omitted_.exchange(0, std::memory_order_relaxed);
  const std::string task = TaskNameOf(error);
  WriteLine(absl::StrCat(
      "unhandled error in ", source,
      task.empty()
          ? ""
          : absl::StrCat(", task \"", absl::Utf8SafeCEscape(task), "\""),
      ": ", error.ToString(absl::StatusToStringMode::kWithNoExtraData),
      omitted == 0 ? "" : absl::StrCat(" (and ", omitted, " before it)")));
}

}  // namespace drover::internal
