// Runs seeded stress rounds under a watchdog. docs/guarantees.md says what for.

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "tests/stress/round.h"

ABSL_FLAG(uint64_t, seed, 1,
          "That of the first round; each further one adds 1");
ABSL_FLAG(int64_t, rounds, 600, "Run at least this many pools");
ABSL_FLAG(int, round_tasks, 2'000, "The most tasks that one pool is given");
ABSL_FLAG(absl::Duration, soak, absl::ZeroDuration(), "Run at least this long");
ABSL_FLAG(int64_t, tasks, 0, "Run at least this many tasks");

namespace drover::stress {
namespace {

// Fails the round if no task is made or finishes for half a minute.
void Watch(const std::stop_token& stop, const Round& round) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  for (int64_t before = -1;;) {
    const int64_t progress = round.tasks() + round.Stats().completed;
    if (std::exchange(before, progress) == progress) round.Fail("it hangs");
    if (never.wait_for(lock, stop, std::chrono::seconds(30),
                       [&] { return stop.stop_requested(); })) {
      return;
    }
  }
}

// The round's threads inherit the affinity that this sets on the calling
// thread.
int64_t RunRound(uint64_t seed, const std::vector<int>& cpus) {
  internal::SetAffinity(
      seed % 4 == 0 ? std::vector{cpus[seed / 4 % cpus.size()]} : cpus);
#ifdef DROVER_SYNC_HEADER
  internal::jitter_seed = seed << 20;
#endif
  Round round(seed, absl::GetFlag(FLAGS_round_tasks));
  const std::jthread watchdog(
      [&](const std::stop_token& stop) { Watch(stop, round); });
  round.Run();
  return round.tasks();
}

int Main() {
  const std::vector<int> cpus = internal::GetAffinity();
  const internal::Nanos start = internal::Now();
  const auto elapsed = [&] {
    return absl::Nanoseconds(internal::Now() - start);
  };
  int64_t rounds = 0;
  int64_t tasks = 0;
  size_t first_heap = 0;
  size_t heap = 0;
  const auto report = [&] {
    absl::PrintF("%6.0f s: %d pools, %d tasks, heap between pools %d KiB\n",
                 absl::ToDoubleSeconds(elapsed()), rounds, tasks, heap / 1024);
    std::fflush(stdout);
  };
  for (absl::Duration next_report = absl::Minutes(1);
       rounds < absl::GetFlag(FLAGS_rounds) ||
       tasks < absl::GetFlag(FLAGS_tasks) ||
       elapsed() < absl::GetFlag(FLAGS_soak);) {
    tasks += RunRound(absl::GetFlag(FLAGS_seed) + static_cast<uint64_t>(rounds),
                      cpus);
    // Check the heap only every 100 rounds, since mallinfo2 is slow and the
    // allocator's own tables take a while to settle.
    if (++rounds % 100 != 0) continue;
    heap = mallinfo2().uordblks;
    if (first_heap == 0) first_heap = heap;
    if (heap > first_heap + size_t{256} * 1024) {
      report();
      absl::FPrintF(stderr, "FAILED: the heap grew from %d KiB\n",
                    first_heap / 1024);
      return EXIT_FAILURE;
    }
    if (elapsed() >= next_report) {
      report();
      next_report += absl::Minutes(1);
    }
  }
  report();
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace drover::stress

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("stresses every executor, and audits each task");
  absl::ParseCommandLine(argc, argv);
  if (absl::GetFlag(FLAGS_round_tasks) < 1) {
    absl::FPrintF(stderr, "--round_tasks must be positive\n");
    return EXIT_FAILURE;
  }
  return drover::stress::Main();
}
