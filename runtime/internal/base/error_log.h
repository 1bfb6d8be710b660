#ifndef DROVER_RUNTIME_INTERNAL_BASE_ERROR_LOG_H_
#define DROVER_RUNTIME_INTERNAL_BASE_ERROR_LOG_H_

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Writes errors to standard error, one line each: ten at once, and then one a
// second. A line says how many were left out before it. Thread-safe.
class ErrorLog {
 public:
  void Write(absl::string_view source, const absl::Status& error);

  // Calls `handler` instead, if there is one and it does not throw.
  void Deliver(const std::function<void(const absl::Status&)>* handler,
               absl::string_view source, const absl::Status& error);

 private:
  // When the lines so far would have ended, had they been a second apart.
  Atomic<Nanos> busy_until_{0};
  Atomic<uint64_t> omitted_{0};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_ERROR_LOG_H_
