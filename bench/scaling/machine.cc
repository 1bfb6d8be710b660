#include "bench/scaling/machine.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/sim/schedule.h"

namespace drover::bench {

using Kind = sim::Step::Kind;

constexpr const char* kFutexLocks = "the kernel's locks on futexes";

sim::Nanos Machine::Now(size_t thread) const {
  return sim::kStartTime + static_cast<sim::Nanos>(clocks_[thread]);
}

// Switching threads is slow. So one may run a little ahead of the others, for
// as long as nothing that it does could concern them.
bool Machine::BeginStep(size_t thread, const sim::Step& step) {
  constexpr double kMostAhead = 500;
  const double ahead = clocks_[thread] - earliest_other_;
  if (ahead <= 0 || step.kind == Kind::kAfterWrite) return false;
  return ahead > kMostAhead || fetching_[thread] ||
         step.kind == Kind::kSystemCall ||
         (step.address != nullptr && Misses(LineOf(step), thread, step));
}

bool Machine::EndStep(size_t thread, const sim::Step& step) {
  double& clock = clocks_[thread];
  switch (step.kind) {
    case Kind::kLoad:
    case Kind::kStore:
    case Kind::kModify:
      return Access(thread, step);
    case Kind::kPrefetch:
      Prefetch(thread, step);
      break;
    case Kind::kAfterWrite:
      break;
    case Kind::kPause:
      clock += costs_.pause;
      break;
    case Kind::kClock:
      clock += costs_.clock;
      break;
    case Kind::kYield:
    case Kind::kSystemCall:
      clock += costs_.system_call;
      if (step.address != nullptr) LockFutex(thread, step.address);
      break;
    case Kind::kHeavyFence:
      // The clock of a thread that sleeps is set again when it wakes.
      for (double& each : clocks_) each += costs_.interrupt;
      clock += costs_.heavy_fence - costs_.interrupt;
      break;
  }
  return true;
}

Machine::Line& Machine::LineOf(const sim::Step& step) {
  return lines_[reinterpret_cast<uintptr_t>(step.address) / 64];
}

// A line that no core has touched is taken to be at hand.
bool Machine::Misses(const Line& line, size_t thread, const sim::Step& step) {
  if (line.holders.none()) return false;
  return !line.holders[thread] ||
         (step.kind != Kind::kLoad && !line.dirty && line.holders.count() > 1);
}

// An access that misses takes effect when its line arrives, and not when it
// asks. So it sees the changes of the cores that were ahead of it in the queue.
bool Machine::Access(size_t thread, const sim::Step& step) {
  double& clock = clocks_[thread];
  Line& line = LineOf(step);
  const bool writes = step.kind != Kind::kLoad;
  if (fetching_[thread]) {
    fetching_[thread] = false;
    line.dirty = false;
  } else if (Misses(line, thread, step)) {
    const double done = std::max(clock, line.free_at) + costs_.transfer;
    // Any number of cores may fetch a line at once, if none has changed it.
    if (writes || line.dirty) line.free_at = done;
    // A plain store waits in the core's buffer, and the thread goes on.
    if (step.kind != Kind::kStore) {
      waits_[{step.where.file_name(), step.where.line()}] += done - clock;
      clock = done;
      fetching_[thread] = true;
      return false;
    }
  } else if (step.kind != Kind::kStore && clock < line.prefetched_at) {
    waits_[{step.where.file_name(), step.where.line()}] +=
        line.prefetched_at - clock;
    clock = line.prefetched_at;
  }
  if (writes) {
    line.holders.reset();
    line.dirty = true;
  }
  line.holders[thread] = true;
  clock += costs_.plain + (step.kind == Kind::kModify ? costs_.modify : 0);
  return true;
}

// The line's transfer takes its turn as any other does, but the thread goes on.
void Machine::Prefetch(size_t thread, const sim::Step& step) {
  Line& line = LineOf(step);
  if (Misses(line, thread, step)) {
    line.free_at = line.prefetched_at =
        std::max(clocks_[thread], line.free_at) + costs_.transfer;
  }
  line.holders.reset();
  line.holders[thread] = true;
  line.dirty = true;
  clocks_[thread] += costs_.plain;
}

// The kernel keeps a futex's waiters under a spin lock. A core that did not
// have that lock last must fetch it, and the list that it guards.
void Machine::LockFutex(size_t thread, const void* futex) {
  constexpr int kLines = 2;
  Line& lock = futex_locks_[futex];
  if (lock.holders[thread]) return;
  lock.holders.reset();
  lock.holders[thread] = true;
  double& clock = clocks_[thread];
  lock.free_at = std::max(clock, lock.free_at) + kLines * costs_.transfer;
  waits_[{kFutexLocks, 0}] += lock.free_at - clock;
  clock = lock.free_at;
}

size_t Machine::Choose(std::span<const size_t> runnable) {
  const size_t earliest = *std::min_element(
      runnable.begin(), runnable.end(),
      [this](size_t a, size_t b) { return clocks_[a] < clocks_[b]; });
  // A sleeper's deadline is noticed only when the next thread is chosen. So
  // even a thread that runs alone comes back here before that one could have
  // woken.
  earliest_other_ = clocks_[earliest] + costs_.wake_up / 2;
  for (const size_t thread : runnable) {
    if (thread != earliest)
      earliest_other_ = std::min(earliest_other_, clocks_[thread]);
  }
  return earliest;
}

void Machine::OnStarted(size_t thread, size_t starter) {
  clocks_.push_back(0);
  if (thread != starter) OnWoken(thread, starter);
}

void Machine::OnWoken(size_t thread, size_t waker) {
  ResumeAt(thread, clocks_[waker] + costs_.wake_up);
  clocks_[waker] += costs_.waking;
}

void Machine::OnTimedOut(size_t thread, sim::Nanos deadline) {
  ResumeAt(thread,
           static_cast<double>(deadline - sim::kStartTime) + costs_.wake_up);
}

void Machine::ResumeAt(size_t thread, double time) {
  clocks_[thread] = time;
  earliest_other_ = std::min(earliest_other_, time);
}

std::string Machine::DescribeWaits(size_t count, double core_nanos) const {
  // A header's name may be stored once for each file that includes it.
  std::map<std::string, double> by_place;
  for (const auto& [place, nanos] : waits_) {
    const std::string path = place.first;
    const std::string file = path.substr(path.rfind('/') + 1);
    by_place[file.empty()          ? "operators of atomics, such as ++"
             : file == "libc.cc"   ? "mutexes"
             : file == kFutexLocks ? file
                                   : absl::StrCat(file, ":", place.second)] +=
        nanos;
  }
  std::vector<std::pair<double, std::string>> sorted;
  sorted.reserve(by_place.size());
  for (const auto& [place, nanos] : by_place) sorted.emplace_back(nanos, place);
  std::sort(sorted.begin(), sorted.end(), std::greater());
  sorted.resize(std::min(sorted.size(), count));
  std::string text;
  for (const auto& [nanos, place] : sorted) {
    if (nanos < core_nanos / 200) break;
    absl::StrAppendFormat(&text, "  %4.1f%% %s\n", 100 * nanos / core_nanos,
                          place);
  }
  return text;
}

}  // namespace drover::bench
