#include "tests/sim/seeded_schedule.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace drover::sim {

SeededSchedule::SeededSchedule(uint64_t seed) : random_(seed) {
  const auto one_of = [this]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  };
  cpus_ = one_of({1, 2, 2, 4, 64});
  nanos_per_step_ = one_of({20, 100, 400, 1'000});
  steps_per_switch_ =
      Below(2) == 0 ? 0 : static_cast<size_t>(one_of({3, 16, 16, 64, 64, 256}));
  if (!uses_priorities()) return;
  // PCT needs the length of the run, which is not known yet. So this guesses.
  const size_t length = size_t{512} << Below(6);
  for (size_t count = size_t{2} << Below(4); count > 0; --count) {
    demoting_steps_.insert(Below(length));
  }
}

std::string SeededSchedule::ToString() const {
  return absl::StrCat(
      uses_priorities()
          ? absl::StrCat("PCT with ", demoting_steps_.size(), " demotions")
          : absl::StrCat("a switch every ", steps_per_switch_, " steps or so"),
      ", ", cpus_, " CPUs, ", nanos_per_step_, " ns a step");
}

void SeededSchedule::OnStarted(size_t /*thread*/, size_t /*starter*/) {
  priorities_.push_back(NewPriority());
}

void SeededSchedule::OnTimedOut(size_t /*thread*/, Nanos deadline) {
  now_ = std::max(now_, deadline);
}

bool SeededSchedule::BeginStep(size_t thread, const Step& step) {
  // A thread that waits for another must not keep that one from running. One
  // that has run for very long may be waiting without saying so.
  constexpr int kPausesPerYield = 64;
  constexpr int kTimeSlice = 5'000;
  if (step.kind == Step::Kind::kPause) {
    now_ += 20;
    if (++pauses_ % kPausesPerYield != 0) return false;
  }
  if (std::exchange(running_, thread) != thread) steps_in_a_row_ = 0;
  if (step.kind == Step::Kind::kPause || step.kind == Step::Kind::kYield ||
      ++steps_in_a_row_ > kTimeSlice) {
    steps_in_a_row_ = 0;
    Demote(thread);
  }
  now_ += nanos_per_step_;
  if (!uses_priorities()) return Below(steps_per_switch_) == 0;
  if (demoting_steps_.contains(++steps_)) Demote(thread);
  // An endless series of new threads would otherwise starve a demoted one.
  constexpr size_t kStepsPerShuffle = 50'000;
  if (steps_ % kStepsPerShuffle == 0) {
    for (int64_t& priority : priorities_) priority = NewPriority();
  }
  return true;
}

size_t SeededSchedule::Choose(std::span<const size_t> runnable) {
  if (!uses_priorities()) return runnable[Below(runnable.size())];
  return *std::max_element(
      runnable.begin(), runnable.end(),
      [this](size_t a, size_t b) { return priorities_[a] < priorities_[b]; });
}

}  // namespace drover::sim
