#include "drover/scheduler/internal/config/preset.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/policies/thread_factory.h"
#include "drover/runtime/cpus.h"
#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/platform.h"
#include "drover/runtime/internal/os/thread.h"
#include "drover/runtime/unbounded.h"
#include "drover/scheduler/pool_options.h"

namespace drover::internal {
namespace {

constexpr int kUnset = PoolOptions::kUnset;

// A pool of fixed size may be given that size in either field. This copies it
// to the field that was left out.
void MirrorThreadCounts(PoolOptions& options) {
  if (options.core_threads == kUnset) {
    options.core_threads = options.max_threads;
  }
  if (options.max_threads == kUnset) options.max_threads = options.core_threads;
}

void FillThreadCounts(Preset preset, PoolOptions& options) {
  if (!TraitsOf(preset).elastic) MirrorThreadCounts(options);
  int& core = options.core_threads;
  int& max = options.max_threads;
  if (core == kUnset) {
    core = preset == Preset::kCached ? 0
           : TraitsOf(preset).serial ? 1
                                     : AvailableCpus();
    if (max != kUnset) core = std::clamp(max, 0, core);
  }
  if (max == kUnset) max = std::max(core, preset == Preset::kCached ? 512 : 1);
}

void CopySetNumbers(const PoolOptions& from, PoolOptions& to) {
  if (from.core_threads != kUnset) to.core_threads = from.core_threads;
  if (from.max_threads != kUnset) to.max_threads = from.max_threads;
  if (from.queue_capacity != kUnset) to.queue_capacity = from.queue_capacity;
  if (from.max_timers != kUnset) to.max_timers = from.max_timers;
  if (from.max_spare_threads != kUnset) {
    to.max_spare_threads = from.max_spare_threads;
  }
  if (from.keep_alive != PoolOptions::kUnsetDuration) {
    to.keep_alive = from.keep_alive;
  }
}

// The functions below return a description of the problem, or an empty string
// if there is none.

std::string OutOfRange(absl::string_view field, int64_t value, int64_t least,
                       int64_t most) {
  if (value >= least && value <= most) return "";
  return absl::StrCat(field, " (", value, ") must be from ", least, " to ",
                      most);
}

std::string CheckBound(absl::string_view field, int64_t value, int64_t least) {
  const std::string problem =
      OutOfRange(field, value, least, PoolOptions::kMaxCapacity);
  return value == kUnbounded || problem.empty() ? ""
                                                : problem + ", or kUnbounded";
}

std::string CheckThreadCounts(Preset preset, int core, int max) {
  if (TraitsOf(preset).serial && (core != 1 || max != 1)) {
    return absl::StrCat("core_threads (", core, ") and max_threads (", max,
                        ") must be 1 on a single-thread executor");
  }
  if (max < core) {
    return absl::StrCat("max_threads (", max, ") is below core_threads (", core,
                        ")");
  }
  if (!TraitsOf(preset).elastic && core != max) {
    return absl::StrCat("core_threads (", core, ") and max_threads (", max,
                        ") must be equal; a ThreadPool can have a range");
  }
  return "";
}

std::string NotOnThisPlatform(absl::string_view field) {
  return absl::StrCat(field, " cannot be set on ", kPlatform.name,
                      ", whose threads have none");
}

std::string CheckThread(const ThreadOptions& thread) {
  if (thread.stack_size != 0 && thread.stack_size < MinStackBytes()) {
    return absl::StrCat("thread.stack_size (", thread.stack_size,
                        ") must be 0 or at least ", MinStackBytes());
  }
  if (!thread.affinity.empty() && !kPlatform.threads_have_affinity) {
    return NotOnThisPlatform("thread.affinity");
  }
  if (thread.niceness && !kPlatform.threads_have_niceness) {
    return NotOnThisPlatform("thread.niceness");
  }
  for (const int cpu : thread.affinity) {
    std::string problem = OutOfRange("thread.affinity", cpu, 0, kMaxCpus - 1);
    if (!problem.empty()) return problem;
    const int size =
        kPlatform.cpu_group_size > 0 ? kPlatform.cpu_group_size : kMaxCpus;
    if (cpu / size != thread.affinity.front() / size) {
      return absl::StrCat(
          "thread.affinity (", thread.affinity.front(), " and ", cpu,
          ") spans processor groups, which no thread can on ", kPlatform.name);
    }
  }
  for (const int signal : thread.blocked_signals) {
    if (const char* const cause = WhyNotBlockable(signal)) {
      return absl::StrCat("thread.blocked_signals (", signal, ") ", cause);
    }
  }
  return OutOfRange("thread.niceness", thread.niceness.value_or(0), -20, 19);
}

absl::StatusOr<PoolOptions> Checked(Preset preset, PoolOptions options) {
  constexpr int kMost = PoolOptions::kMaxThreads;
  for (const std::string& problem : {
           OutOfRange("core_threads", options.core_threads,
                      TraitsOf(preset).elastic ? 0 : 1, kMost),
           OutOfRange("max_threads", options.max_threads, 1, kMost),
           CheckThreadCounts(preset, options.core_threads, options.max_threads),
           OutOfRange("max_spare_threads", options.max_spare_threads, 0,
                      TraitsOf(preset).serial ? 0 : kMost),
           CheckBound("queue_capacity", options.queue_capacity, 0),
           CheckBound("max_timers", options.max_timers, 1),
           CheckThread(options.thread),
       }) {
    if (!problem.empty()) return Invalid(options, problem);
  }
  if (!options.context.capture != !options.context.install) {
    return Invalid(options, "context needs both capture and install");
  }
  if (options.keep_alive < absl::ZeroDuration()) {
    return Invalid(
        options,
        absl::StrCat("keep_alive (", absl::FormatDuration(options.keep_alive),
                     ") is negative"));
  }
  return options;
}

}  // namespace

absl::StatusOr<PoolOptions> Resolve(Preset preset, PoolOptions options) {
  PoolOptions numbers = {
      .queue_capacity =
          preset == Preset::kCached ? 0 : PoolOptions::kDefaultCapacity,
      .keep_alive = absl::Seconds(60),
      .max_timers = 1 << 24,
      .max_spare_threads = TraitsOf(preset).serial ? 0 : 256,
  };
  CopySetNumbers(options, numbers);
  FillThreadCounts(preset, numbers);
  CopySetNumbers(numbers, options);
  if (options.name.empty()) options.name = "drover";
  return Checked(preset, std::move(options));
}

absl::StatusOr<PoolOptions> Amend(Preset preset, const PoolOptions& current,
                                  const PoolOptions& change) {
  const auto differs = [](const auto& wanted, const auto& value) {
    return wanted != std::decay_t<decltype(wanted)>() && wanted != value;
  };
  if (differs(change.name, current.name)) {
    return Invalid(current, "name cannot change");
  }
  if (differs(change.thread.stack_size, current.thread.stack_size) ||
      differs(change.thread.affinity, current.thread.affinity) ||
      differs(change.thread.niceness, current.thread.niceness) ||
      differs(change.thread.blocked_signals, current.thread.blocked_signals) ||
      (change.thread.on_start && !current.thread.on_start) ||
      (change.thread.on_exit && !current.thread.on_exit) ||
      (change.on_error && !current.on_error) ||
      (change.context.capture && !current.context.capture) ||
      differs(change.trace, current.trace)) {
    return Invalid(current,
                   "thread, on_error, context and trace cannot change");
  }
  PoolOptions numbers;
  CopySetNumbers(change, numbers);
  if (!TraitsOf(preset).elastic) MirrorThreadCounts(numbers);
  PoolOptions amended = current;
  CopySetNumbers(numbers, amended);
  return Checked(preset, std::move(amended));
}

PoolOptions WithThreads(int threads, PoolOptions options) {
  options.core_threads = options.max_threads = threads;
  return options;
}

std::string Describe(const PoolOptions& options) {
  return absl::StrCat("pool \"", absl::Utf8SafeCEscape(options.name), "\"");
}

absl::Status Invalid(const PoolOptions& options, absl::string_view problem) {
  return absl::InvalidArgumentError(
      absl::StrCat(Describe(options), ": ", problem));
}

}  // namespace drover::internal
