#include "drover/runtime/internal/envelope.h"

#include <any>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/internal/invoke.h"

namespace drover::internal {

void EnvelopeDeleter::operator()(Envelope* envelope) const { delete envelope; }

absl::Status Envelope::InContext(absl::FunctionRef<absl::Status()> body) const {
  if (hooks == nullptr) return body();
  return Catching([&] {
    const std::any before = hooks->capture();
    hooks->install(context);
    absl::Status status = body();
    hooks->install(before);
    return status;
  });
}

void Envelope::Close(const absl::Status& outcome) {
  if (auto on_drop = std::exchange(options.on_drop, nullptr);
      on_drop && !started && !refused) {
    const auto tell = [&] {
      return Catching([&] { std::exchange(on_drop, nullptr)(outcome); });
    };
    absl::Status thrown = InContext(tell);
    if (on_drop) thrown.Update(tell());  // A hook threw.
    if (!thrown.ok()) ReportError(reporter.get(), thrown);
  }
  context.reset();
  reporter = {};
}

}  // namespace drover::internal
