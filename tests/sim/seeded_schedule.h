// The seeded choices of a simulation: which thread runs next, how fast time
// passes, and how many CPUs there seem to be.
//
// Half of the seeds switch threads at random. The others use probabilistic
// concurrency testing (PCT; Burckhardt et al., 2010): the thread of the highest
// priority runs, and at a few random steps the running thread drops to the
// lowest. That holds one thread up for long, which random switching rarely
// does.

#ifndef DROVER_TESTS_SIM_SEEDED_SCHEDULE_H_
#define DROVER_TESTS_SIM_SEEDED_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tests/sim/schedule.h"

namespace drover::sim {

class SeededSchedule final : public Schedule {
 public:
  explicit SeededSchedule(uint64_t seed);

  int cpus() const override { return cpus_; }
  std::string ToString() const override;
  int64_t step_limit() const override { return 10'000'000; }
  Nanos Now(size_t /*thread*/) const override { return now_; }
  bool BeginStep(size_t thread, const Step& step) override;
  size_t Choose(std::span<const size_t> runnable) override;
  size_t ChooseFirstToWake(size_t threads) override { return Below(threads); }
  void OnStarted(size_t thread, size_t starter) override;
  void OnTimedOut(size_t thread, Nanos deadline) override;

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  void Demote(size_t thread) { priorities_[thread] = --lowest_priority_; }
  int64_t NewPriority() { return static_cast<int64_t>(Below(1 << 30)); }
  bool uses_priorities() const { return steps_per_switch_ == 0; }

  std::mt19937_64 random_;
  int cpus_;
  int64_t nanos_per_step_;
  size_t steps_per_switch_;  // The mean, or zero for PCT.

  std::vector<int64_t> priorities_;
  int64_t lowest_priority_ = 0;
  std::set<size_t> demoting_steps_;
  size_t steps_ = 0;

  Nanos now_ = kStartTime;
  size_t running_ = 0;
  int steps_in_a_row_ = 0;  // Of `running_`, since it last yielded.
  int pauses_ = 0;
};

}  // namespace drover::sim

#endif  // DROVER_TESTS_SIM_SEEDED_SCHEDULE_H_
