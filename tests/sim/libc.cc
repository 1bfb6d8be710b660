// Replaces the C library's functions that start threads, wait, wake or read the
// time. On a thread that is not simulated, each calls the real one.
//
// The seam is here, below the library's own back end, because the standard
// library waits too: in std::mutex, std::jthread and ~stop_callback, for
// example.

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <source_location>
#include <utility>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tests/sim/fault.h"
#include "tests/sim/schedule.h"
#include "tests/sim/simulator.h"

// The real function of that name. No guard protects the variable, since a guard
// may wait in these very functions.
#define DROVER_REAL(name)                                \
  ([] {                                                  \
    static constinit void* real = nullptr;               \
    if (real == nullptr) real = dlsym(RTLD_NEXT, #name); \
    return reinterpret_cast<decltype(&(name))>(real);    \
  }())

namespace {

using drover::sim::kForever;
using drover::sim::Nanos;
using drover::sim::Simulator;
using Kind = drover::sim::Step::Kind;

constexpr Nanos kSecond = 1'000'000'000;

// All the clocks show the same virtual time.
Nanos ToDeadline(const timespec* time, Nanos from = 0) {
  if (time == nullptr || time->tv_sec > kForever / kSecond / 2) return kForever;
  return from + time->tv_sec * kSecond + time->tv_nsec;
}

// The first word of a mutex has one of these states, as it does in glibc.
constexpr int kUnlocked = 0;
constexpr int kLocked = 1;
constexpr int kContended = 2;  // It is locked, and a thread may be waiting.

int& StateOf(pthread_mutex_t* mutex) { return *reinterpret_cast<int*>(mutex); }

void Touch(Simulator& simulator, const void* address) {
  simulator.Take({Kind::kModify, address, std::source_location::current()});
}

// Plain data is not simulated. So one line that no program has, at an address
// made from the mutex's, stands for all that the mutex guards.
int TouchGuardedData(Simulator& simulator, const pthread_mutex_t* mutex) {
  const uintptr_t line = ~reinterpret_cast<uintptr_t>(mutex);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Touch(simulator, reinterpret_cast<void*>(line));
  return 0;
}

// Returns whether the caller must wake a waiter.
bool Unlock(Simulator& simulator, pthread_mutex_t* mutex) {
  Touch(simulator, mutex);
  return std::exchange(StateOf(mutex), kUnlocked) == kContended;
}

int WaitForCondition(Simulator& simulator, pthread_cond_t* condition,
                     pthread_mutex_t* mutex, Nanos deadline) {
  // No step may come between unlocking and waiting, or a signal could be lost.
  if (Unlock(simulator, mutex)) simulator.Wake(mutex, 1);
  const bool woken = simulator.Wait(condition, "a condition", deadline);
  simulator.Take({Kind::kSystemCall, condition});
  pthread_mutex_lock(mutex);
  return woken ? 0 : ETIMEDOUT;
}

int Futex(Simulator& simulator, const uint32_t* word, int operation,
          uint32_t value, const timespec* time) {
  simulator.Take({Kind::kSystemCall, word});
  operation &= FUTEX_CMD_MASK;
  if (operation == FUTEX_WAKE) {
    return simulator.Wake(word,
                          drover::sim::LimitWakeUps(static_cast<int>(value)));
  }
  if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) {
    simulator.Fail("simulator", "an unknown futex operation");
  }
  const Nanos deadline =
      ToDeadline(time, operation == FUTEX_WAIT ? simulator.now() : 0);
  const bool changed = *word != value;
  if (!changed && simulator.Wait(word, "a futex", deadline)) return 0;
  errno = changed ? EAGAIN : ETIMEDOUT;
  return -1;
}

}  // namespace

// Abseil's own reads the processor's cycle counter, which cannot be replaced.
absl::Time absl::Now() {
  return absl::FromChrono(std::chrono::system_clock::now());
}

// The C library's headers name the parameters in their own way.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

// --- Threads ---

int pthread_create(pthread_t* handle, const pthread_attr_t* attributes,
                   void* (*main)(void*), void* argument) noexcept {
  const auto create = DROVER_REAL(pthread_create);
  Simulator* const simulator = Simulator::Get();
  return simulator != nullptr
             ? simulator->Start(create, handle, attributes, main, argument)
             : create(handle, attributes, main, argument);
}

int pthread_join(pthread_t handle, void** result) {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(pthread_join)(handle, result);
  simulator->Join(handle);
  return 0;
}

int pthread_setname_np(pthread_t handle, const char* name) noexcept {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr)
    return DROVER_REAL(pthread_setname_np)(handle, name);
  simulator->NameThisThread(name);
  return 0;
}

int sched_getaffinity(pid_t thread, size_t size, cpu_set_t* cpus) noexcept {
  const Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr)
    return DROVER_REAL(sched_getaffinity)(thread, size, cpus);
  CPU_ZERO_S(size, cpus);
  for (size_t cpu = 0; cpu < static_cast<size_t>(simulator->cpus()); ++cpu) {
    CPU_SET_S(cpu, size, cpus);
  }
  return 0;
}

// A simulated thread is on no CPU, so a run does not depend on the topology.
int sched_getcpu() noexcept {
  return Simulator::Get() == nullptr ? DROVER_REAL(sched_getcpu)() : -1;
}

int sched_yield() noexcept {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(sched_yield)();
  simulator->Take({Kind::kYield});
  return 0;
}

// --- Time ---

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(clock_gettime)(clock, time);
  simulator->Take({Kind::kClock});
  *time = {simulator->now() / kSecond, simulator->now() % kSecond};
  return 0;
}

int nanosleep(const timespec* length, timespec* left) {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(nanosleep)(length, left);
  simulator->Sleep(ToDeadline(length, simulator->now()));
  return 0;
}

// --- Mutexes and conditions ---

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(pthread_mutex_trylock)(mutex);
  Touch(*simulator, mutex);
  if (StateOf(mutex) != kUnlocked) return EBUSY;
  StateOf(mutex) = kLocked;
  return TouchGuardedData(*simulator, mutex);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(pthread_mutex_lock)(mutex);
  if (pthread_mutex_trylock(mutex) == 0) return 0;
  for (;;) {
    Touch(*simulator, mutex);
    if (std::exchange(StateOf(mutex), kContended) == kUnlocked)
      return TouchGuardedData(*simulator, mutex);
    // The kernel reads the word again, since the mutex may have been unlocked.
    simulator->Take({Kind::kSystemCall, mutex});
    simulator->Take({Kind::kLoad, mutex, std::source_location::current()});
    if (StateOf(mutex) == kContended) simulator->Wait(mutex, "a mutex");
  }
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(pthread_mutex_unlock)(mutex);
  if (Unlock(*simulator, mutex)) {
    simulator->Take({Kind::kSystemCall, mutex});
    simulator->Wake(mutex, 1);
  }
  simulator->Take({Kind::kAfterWrite});
  return 0;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  Simulator* const simulator = Simulator::Get();
  return simulator != nullptr
             ? WaitForCondition(*simulator, condition, mutex, kForever)
             : DROVER_REAL(pthread_cond_wait)(condition, mutex);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* time) {
  Simulator* const simulator = Simulator::Get();
  return simulator != nullptr
             ? WaitForCondition(*simulator, condition, mutex, ToDeadline(time))
             : DROVER_REAL(pthread_cond_timedwait)(condition, mutex, time);
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           clockid_t clock, const timespec* time) {
  Simulator* const simulator = Simulator::Get();
  return simulator != nullptr
             ? WaitForCondition(*simulator, condition, mutex, ToDeadline(time))
             : DROVER_REAL(pthread_cond_clockwait)(condition, mutex, clock,
                                                   time);
}

int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(pthread_cond_signal)(condition);
  simulator->Wake(condition, 1);
  return 0;
}

int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr)
    return DROVER_REAL(pthread_cond_broadcast)(condition);
  simulator->Wake(condition);
  return 0;
}

// The states are glibc's: 1 while the function runs, and 2 once it has.
int pthread_once(pthread_once_t* state, void (*function)()) {
  Simulator* const simulator = Simulator::Get();
  if (simulator == nullptr) return DROVER_REAL(pthread_once)(state, function);
  while (*state == 1) simulator->Wait(state, "a call_once");
  if (*state != 0) return 0;
  *state = 1;
  function();
  *state = 2;
  simulator->Wake(state);
  return 0;
}

// --- Raw system calls ---

// NOLINTBEGIN(google-runtime-int,performance-no-int-to-ptr)
long syscall(long number, ...) noexcept {
  std::array<long, 6> a;
  va_list list;
  va_start(list, number);
  for (long& argument : a) argument = va_arg(list, long);
  va_end(list);
  if (Simulator* const simulator = Simulator::Get()) {
    if (number == SYS_membarrier) {
      simulator->Take({Kind::kHeavyFence});
      return 0;
    }
    if (number == SYS_gettid)
      return static_cast<long>(simulator->thread_number()) + 1;
    if (number == SYS_futex) {
      return Futex(*simulator, reinterpret_cast<uint32_t*>(a[0]),
                   static_cast<int>(a[1]), static_cast<uint32_t>(a[2]),
                   reinterpret_cast<const timespec*>(a[3]));
    }
  }
  return DROVER_REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
// NOLINTEND(google-runtime-int,performance-no-int-to-ptr)

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
