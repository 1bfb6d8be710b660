// What the models share: the operating system as Relacy simulates it, and the
// driver. Relacy allows one translation unit in a program, so each model is
// one.

#ifndef DROVER_TESTS_MODEL_MODEL_H_
#define DROVER_TESTS_MODEL_MODEL_H_

#include <array>
#include <cstdlib>
#include <initializer_list>
#include <iostream>
#include <new>
#include <sstream>
#include <string>

#include "drover/runtime/internal/base/console.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/fence.h"
#include "drover/runtime/internal/os/futex.h"
#include "tests/model/mutant.h"

namespace drover::model {

using internal::Site;

// Plain data, whose every access Relacy checks for a race.
class Cell {
 public:
  explicit Cell(int value = 0) { Set(value); }
  Cell(Cell&& other) noexcept { Set(other.Get()); }

  // Destroying is writing.
  ~Cell() { Set(-1); }

  int Get(Site site = {}) const { return value_(site); }
  void Set(int value, Site site = {}) { value_(site) = value; }

 private:
  rl::var<int> value_;
};

inline constexpr size_t kMaxThreads = 5;

struct Kernel {
  struct Thread {
    const internal::FutexWord* sleeps_on = nullptr;
    rl::atomic<int> bell;
  };

  Kernel() { current = this; }

  static void Wake(const internal::FutexWord* word, int count) {
    rl::ctx().sched();
    const size_t first = rl::rand(kMaxThreads);
    for (size_t i = 0; i < kMaxThreads && count > 0; ++i) {
      Thread& thread = current->threads[(first + i) % kMaxThreads];
      if (thread.sleeps_on == word)
        count -= thread.bell.wake(rl::ctx(), 1, Site());
    }
  }

  static inline Kernel* current = nullptr;
  std::array<Thread, kMaxThreads> threads;
};

// The base of a model with that many threads.
template <class Derived, int kThreads>
struct Model : rl::test_suite<Derived, kThreads>, Kernel {};

inline int failures = 0;

// Whether no run of `M` with `mutant` fails. A run that does is written to
// `report`.
template <class M>
bool Passes(const Mutant& mutant, unsigned runs, std::ostream& report) {
  std::ostream quiet(nullptr);
  rl::test_params parameters;
  parameters.iteration_count = runs;
  parameters.execution_depth_limit = 20'000;
  parameters.output_stream = &report;
  parameters.progress_stream = &quiet;
  current_mutant = mutant;
  return rl::simulate<M>(parameters);
}

// Requires `M` to pass, and to fail with each of `mutants`. DROVER_MODEL_RUNS
// sets the number of random schedules.
template <class M>
void Check(const char* name, std::initializer_list<Mutant> mutants) {
  const char* const wanted = std::getenv("DROVER_MODEL_RUNS");
  const auto runs =
      static_cast<unsigned>(wanted ? std::stoul(wanted) : 100'000);
  std::cout << name << ": " << std::flush;
  if (!Passes<M>({}, runs, std::cout)) ++failures;
  for (const Mutant& mutant : mutants) {
    std::ostream quiet(nullptr);
    const bool survived = Passes<M>(mutant, 300'000, quiet);
    std::cout << (survived ? "SURVIVED: " : "caught: ") << mutant.operation
              << " " << mutant.function << '\n';
    if (survived) ++failures;
  }
}

}  // namespace drover::model

// NOLINTBEGIN(misc-definitions-in-headers)
// Relacy replaces only the plainest forms.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(size);
}
void operator delete(void* block, size_t /*size*/) noexcept {
  operator delete(block);
}
void operator delete[](void* block, size_t /*size*/) noexcept {
  operator delete[](block);
}

namespace drover::internal {

// Any deadline but kNever may pass at any moment.
bool FutexWait(const FutexWord& word, uint32_t expected, Nanos deadline) {
  rl::ctx().sched();
  if (word.latest() != expected) return true;
  if (model::Mutated(model::Fault::kSkip, "sleep")) return false;
  model::Kernel::Thread& self =
      model::Kernel::current->threads.at(rl::thread_index());
  self.sleeps_on = &word;
  const rl::unpark_reason reason =
      self.bell.wait(rl::ctx(), deadline != kNever, /*spurious=*/true, Site());
  self.sleeps_on = nullptr;
  return reason != rl::unpark_reason_timeout;
}

void FutexWakeOne(const FutexWord* word) {
  if (!model::Mutated(model::Fault::kSkip, "wake one")) {
    model::Kernel::Wake(word, 1);
  }
}

void FutexWakeAll(const FutexWord* word) {
  model::Kernel::Wake(word, model::Mutated(model::Fault::kSkip, "wake all")
                                ? 1
                                : model::kMaxThreads);
}

bool EnableHeavyFence() { return true; }

bool HeavyFence() {
  if (!model::Mutated(model::Fault::kSkip, "heavy fence")) {
    rl::systemwide_fence(Site());
  }
  return true;
}

void Die(std::string message) {
  const std::string line = std::move(message) + '\n';
  std::cerr << line;
  std::abort();
}

}  // namespace drover::internal
// NOLINTEND(misc-definitions-in-headers)

#endif  // DROVER_TESTS_MODEL_MODEL_H_
