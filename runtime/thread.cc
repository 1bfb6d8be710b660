#include "drover/runtime/thread.h"

#include <algorithm>
#include <cfenv>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/platform.h"
#include "drover/runtime/internal/os/thread.h"

namespace drover {
namespace {

std::string NameOf(const ThreadSpec& spec) {
  const std::string suffix = absl::StrCat("-", spec.number);
  size_t keep =
      std::min(spec.prefix.size(),
               internal::kPlatform.max_thread_name_bytes - suffix.size());
  // Do not cut a UTF-8 sequence in two.
  while (keep > 0 && (spec.prefix[keep] & 0xC0) == 0x80) --keep;
  return spec.prefix.substr(0, keep) + suffix;
}

absl::Status ApplyToThisThread(const ThreadSpec& spec) {
  if (spec.floating_point) std::fesetenv(&*spec.floating_point);
  if (spec.signal_mask) internal::SetSignalMask(*spec.signal_mask);

  const ThreadSpec now = ThreadSpec::LikeThisThread();
  absl::Status status;
  if (spec.affinity != now.affinity) {
    status = internal::ErrorFromErrno("set a thread's affinity",
                                      internal::SetAffinity(spec.affinity));
  }
  status.Update(internal::ApplyScheduling(spec, now, NameOf(spec)));
  return status;
}

}  // namespace

ThreadSpec ThreadSpec::LikeThisThread() {
  ThreadSpec spec = {.affinity = internal::GetAffinity(),
                     .signal_mask = internal::GetSignalMask()};
  internal::ReadScheduling(spec);
  std::fegetenv(&spec.floating_point.emplace());
  return spec;
}

absl::StatusOr<Thread> Thread::Start(ThreadSpec spec, Body body) {
  // On Windows a new thread has the process's affinity, and not its starter's.
  if (spec.affinity.empty()) spec.affinity = internal::GetAffinity();
  const size_t stack_size = spec.stack_size;
  const std::optional<internal::SignalMask> signal_mask = spec.signal_mask;
  auto main = std::make_unique<internal::ThreadMain>(
      [spec = std::move(spec), body = std::move(body)]() mutable {
        std::move(body)(ApplyToThisThread(spec));
      });
  const absl::StatusOr<internal::ThreadHandle> handle =
      internal::StartThread(stack_size, signal_mask, std::move(main));
  if (!handle.ok()) return handle.status();
  return Thread(*handle);
}

Thread& Thread::operator=(Thread&& other) noexcept {
  Thread old(std::move(other));
  std::swap(handle_, old.handle_);
  return *this;
}

Thread::~Thread() {
  if (handle_) internal::DetachThread(*handle_);
}

void Thread::Join() {
  if (!handle_ || internal::IsThisThread(*handle_)) return;
  internal::JoinThread(*handle_);
  handle_.reset();
}

}  // namespace drover
