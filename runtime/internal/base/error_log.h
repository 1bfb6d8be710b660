#ifndef DROVER_RUNTIME_INTERNAL_BASE_ERROR_LOG_H_
#define DROVER_RUNTIME_INTERNAL_BASE_ERROR_LOG_H_

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// Writes errors to standard error, one line each, at a limited rate: a burst of
// ten, and then one a second. Each line says how many errors were omitted
// before it. Thread-safe.
class ErrorLog {
 public:
  void Write(absl::string_view source, const absl::Status& error);

  // Passes `error` to `handler`. Falls back on Write if there is no handler, or
  // if it throws.
  void Deliver(const std::function<void(const absl::Status&)>* handler,
               absl::string_view source, const absl::Status& error);

 private:
  // The state of the rate limit: the time at which the lines written so far
  // would have ended, had each taken one second.
  Atomic<Nanos> busy_until_{0};
  Atomic<uint64_t> omitted_{0};
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_ERROR_LOG_H_
