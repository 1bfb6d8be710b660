// Runs a program's threads one at a time, in virtual time, in an order that
// depends only on a Schedule.
//
// Each simulated thread is a real one, so it has its own stack and thread_local
// variables. It runs only while it has the baton, and may pass that on at each
// step: an atomic operation (simulated_sync.h), or a call of the C library that
// waits or wakes (libc.cc). Memory is therefore sequentially consistent.
//
// Invariant: only the thread that has the baton touches the simulator.

#ifndef DROVER_TESTS_SIM_SIMULATOR_H_
#define DROVER_TESTS_SIM_SIMULATOR_H_

#include <pthread.h>
#include <semaphore.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tests/sim/schedule.h"

namespace drover::sim {

class Simulator {
 public:
  // Runs `program` on this thread, and returns once all the threads that it
  // starts have ended. A deadlock or a livelock ends the process, after
  // printing every thread's state. A process may call this only once, and must
  // end with _Exit.
  //
  // Returns a hash of all the steps, which is the same for each run of a
  // schedule.
  static uint64_t Run(Schedule& schedule, absl::FunctionRef<void()> program);

  // Null unless the calling thread is simulated.
  static Simulator* Get() {
    return this_thread_ != nullptr ? instance_ : nullptr;
  }

  Nanos now() const { return schedule_.Now(thread_number()); }
  int cpus() const { return schedule_.cpus(); }
  size_t thread_number() const { return this_thread_->number; }
  void NameThisThread(std::string_view name) { this_thread_->name = name; }

  // Lets time pass, and perhaps another thread run.
  void Take(const Step& step);

  // Blocks until a Wake for `address`, and returns true, or until `deadline`.
  // `what` names the object, as in "a mutex".
  bool Wait(const void* address, const char* what, Nanos deadline = kForever);
  void Sleep(Nanos deadline) { Wait(nullptr, "the end of a sleep", deadline); }

  // Wakes up to `most` of the threads that wait for `address`.
  int Wake(const void* address, int most = std::numeric_limits<int>::max());

  // These take the place of pthread_create and pthread_join.
  // `create` is the real function.
  int Start(decltype(&pthread_create) create, pthread_t* handle,
            const pthread_attr_t* attributes, void* (*main)(void*),
            void* argument);
  void Join(pthread_t handle);

  // Ends the process, in the way that the random programs' oracle does.
  [[noreturn]] void Fail(std::string_view check, std::string_view details);

 private:
  struct Thread {
    size_t number = 0;
    std::string name;
    pthread_t handle = {};
    void* (*main)(void*) = nullptr;
    void* argument = nullptr;
    sem_t baton = {};
    int exit_rounds = 0;
    bool ended = false;

    // `waits_for` is null while the thread can run.
    const char* waits_for = nullptr;
    const void* address = nullptr;
    Nanos deadline = kForever;
    bool timed_out = false;

    std::source_location last_operation;
  };

  explicit Simulator(Schedule& schedule);

  static void* RunThread(void* thread);
  static void OnThreadExit(void* thread);

  Thread& AddThread(size_t starter);
  void Switch();
  Thread& ChooseNext();
  void PassIdleTime();
  void WakeThoseDue(Nanos now);
  void MakeRunnable(Thread& thread, bool timed_out);
  std::string DescribeThreads() const;

  static inline Simulator* instance_ = nullptr;
  static inline constinit thread_local Thread* this_thread_ = nullptr;

  Schedule& schedule_;
  pthread_key_t exit_key_ = {};
  std::deque<Thread> threads_;
  std::vector<size_t> runnable_;

  Nanos next_deadline_ = kForever;  // No thread's deadline is earlier.
  int64_t steps_ = 0;
  // How many sleeps have ended since anything else has: see PassIdleTime.
  int idle_sleeps_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace drover::sim

#endif  // DROVER_TESTS_SIM_SIMULATOR_H_
