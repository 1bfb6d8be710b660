#ifndef DROVER_TESTS_SIM_SCHEDULE_H_
#define DROVER_TESTS_SIM_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <source_location>
#include <span>
#include <string>

namespace drover::sim {

using Nanos = int64_t;
inline constexpr Nanos kForever = std::numeric_limits<Nanos>::max();
// The clocks do not start at zero, which the library takes for "never yet".
inline constexpr Nanos kStartTime = 1'000'000'000'000;

// A point at which another thread may run.
struct Step {
  enum class Kind : uint8_t {
    kLoad,
    kStore,
    kModify,      // A read-modify-write, or a store that is a fence too.
    kPrefetch,    // It asks for a line that the thread will change later.
    kAfterWrite,  // Plain code is about to go on after a store or a change.
    kPause,       // One round of a busy wait.
    kYield,       // The thread is waiting for another in a loop.
    kClock,
    kSystemCall,
    kHeavyFence,
  };

  Kind kind;
  // For the first four kinds, and for a system call on a futex.
  const void* address = nullptr;
  std::source_location where = {};
};

// Decides which thread of a simulation runs, and what time it is. Threads are
// numbered from zero, in the order in which they start.
class Schedule {
 public:
  virtual ~Schedule() = default;

  virtual int cpus() const = 0;
  virtual std::string ToString() const = 0;
  // A program that takes more steps than this is taken to be in a livelock.
  virtual int64_t step_limit() const = 0;

  virtual Nanos Now(size_t thread) const = 0;

  // These are called before and after `step`. If the first returns true, Choose
  // is called in between. If the second returns false, the step has yet to take
  // effect, and both are called again.
  virtual bool BeginStep(size_t thread, const Step& step) = 0;
  virtual bool EndStep(size_t /*thread*/, const Step& /*step*/) { return true; }

  virtual size_t Choose(std::span<const size_t> runnable) = 0;
  // Where to start looking for a waiter to wake, among that many threads.
  virtual size_t ChooseFirstToWake(size_t threads) = 0;

  // These three say why `thread` has become runnable.
  virtual void OnStarted(size_t thread, size_t starter) = 0;
  virtual void OnWoken(size_t /*thread*/, size_t /*waker*/) {}
  virtual void OnTimedOut(size_t thread, Nanos deadline) = 0;
};

}  // namespace drover::sim

#endif  // DROVER_TESTS_SIM_SCHEDULE_H_
