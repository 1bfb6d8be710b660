// A load for SimulatedPool, and seeded ones of every kind.

#ifndef DROVER_BENCH_SIZING_SIMULATED_LOAD_H_
#define DROVER_BENCH_SIZING_SIMULATED_LOAD_H_

#include <cstdint>
#include <limits>
#include <string>

namespace drover::bench {

// What tasks do, and what they meet. A task computes, waits for a delay, and
// then calls a backend. Times are means, in seconds.
struct Conditions {
  double length() const { return cpu + delay + call; }

  double cpu = 0;
  double delay = 0;
  double call = 0;

  // Further calls queue, as for connections or a lock.
  int connections = std::numeric_limits<int>::max();
  // Each queued call lengthens the others by this share, as in a lock convoy.
  double convoy = 0;
  // Beyond `capacity` callers, a call slows down by their ratio to this power.
  double capacity = 1;
  double thrashing = 0;

  double neighbours = 0;  // The share of the CPUs that other processes take.
};

struct SimulatedLoad {
  enum class Spread : uint8_t { kNone, kExponential, kHeavyTail };

  // The same seed gives the same load everywhere.
  static SimulatedLoad FromSeed(uint64_t seed);

  std::string kind;
  uint64_t seed = 0;
  int start = 1;  // The pool's first size.
  int cpus = 4;

  // Clients that each send a task as soon as their last has ended, or else
  // tasks a second that come at random.
  int clients = 0;
  double rate = 0;
  Spread spread = Spread::kNone;  // Of the tasks' lengths.

  // The conditions change at `change_at`. The backend answers no call for
  // `stall` seconds before that.
  Conditions before;
  Conditions after;
  double change_at = 0;
  double stall = 0;

  // The standard deviation of the machine's speed over a tenth of a second.
  double noise = 0;
  bool has_cpu_wait = true;
};

}  // namespace drover::bench

#endif  // DROVER_BENCH_SIZING_SIMULATED_LOAD_H_
