// The seeded choices of a simulation: which thread runs next, how fast time
// passes, and how many CPUs there seem to be.
//
// Half of the seeds switch threads at random. The others use probabilistic
// concurrency testing (PCT; Burckhardt et al., 2010): the thread of the highest
// priority runs, and at a few random steps the running thread drops to the
// lowest. That holds one thread up for long, which random switching rarely
// does.

#ifndef DROVER_TESTS_SIM_SCHEDULE_H_
#define DROVER_TESTS_SIM_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace drover::sim {

class Schedule {
 public:
  explicit Schedule(uint64_t seed);

  int cpus() const { return cpus_; }
  int64_t nanos_per_step() const { return nanos_per_step_; }
  std::string ToString() const;

  // Threads are numbered from zero, in the order of these calls.
  void AddThread();

  // Called at each step of `thread`. Returns whether to call Choose.
  bool MayPreempt(size_t thread);

  // Called when `thread` is waiting for another in a loop, which must not keep
  // the others from running.
  void Demote(size_t thread) { priorities_[thread] = --lowest_priority_; }

  size_t Choose(std::span<const size_t> runnable);

  // A number below `limit`, for any other choice.
  size_t Below(size_t limit) { return random_() % limit; }

 private:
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
};

}  // namespace drover::sim

#endif  // DROVER_TESTS_SIM_SCHEDULE_H_
