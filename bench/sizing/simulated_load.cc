#include "bench/sizing/simulated_load.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "bench/sizing/dice.h"

namespace drover::bench {
namespace {

int Count(Dice& dice, double least, double most) {
  return static_cast<int>(std::lround(dice.Between(least, most)));
}

// These give conditions in which an undisturbed task takes `length`.

Conditions Computing(Dice& /*dice*/, double length) { return {.cpu = length}; }

Conditions Blocking(Dice& dice, double length) {
  const double cpu = length * dice.Between(0.01, 0.5);
  return {.cpu = cpu, .delay = length - cpu};
}

Conditions Calling(Dice& dice, double length) {
  const double cpu = length * dice.Between(0.001, 0.02);
  const double delay = dice.Chance(0.3) ? length * dice.Between(0.1, 0.5) : 0;
  return {.cpu = cpu, .delay = delay, .call = length - cpu - delay};
}

Conditions Connections(Dice& dice, double length) {
  Conditions conditions = Calling(dice, length);
  conditions.connections = Count(dice, 4, 100);
  return conditions;
}

Conditions Convoy(Dice& dice, double length) {
  Conditions conditions = Blocking(dice, length);
  conditions.call = conditions.delay * dice.Between(0.02, 0.3);
  conditions.delay -= conditions.call;
  conditions.connections = 1;
  conditions.convoy = dice.Between(0.005, 0.1);
  return conditions;
}

Conditions Thrashing(Dice& dice, double length) {
  Conditions conditions = Calling(dice, length);
  conditions.capacity = dice.Between(8, 100);
  conditions.thrashing = dice.Between(1.2, 2.5);
  return conditions;
}

// The most tasks a second that any size could finish.
double MostThroughput(const SimulatedLoad& load) {
  const Conditions& each = load.after;
  const double callers = each.thrashing > 0 ? each.capacity : each.connections;
  return std::min({load.cpus / each.cpu, callers / std::max(each.call, 1e-9),
                   200 / each.length()});
}

}  // namespace

SimulatedLoad SimulatedLoad::FromSeed(uint64_t seed) {
  Dice dice(seed);
  SimulatedLoad load;
  load.seed = seed;
  load.start = dice.Chance(0.3) ? Count(dice, 150, 256) : Count(dice, 1, 100);
  load.cpus = Count(dice, 2, 16);
  load.clients = Count(dice, 60, 600);
  load.spread = static_cast<Spread>(static_cast<int>(3 * dice.Uniform()));
  load.noise = dice.Chance(0.5) ? dice.Between(0.01, 0.05) : 0;
  load.has_cpu_wait = dice.Chance(0.8);
  const double length = dice.Between(50e-6, 2);

  constexpr std::array kSteady = {Computing, Blocking, Connections, Convoy,
                                  Thrashing};
  constexpr std::array kKinds = {"computing",      "blocking",  "connections",
                                 "convoy",         "thrashing", "stall",
                                 "new capacity",   "new mix",   "neighbours",
                                 "random arrivals"};
  const auto any = [&](size_t first) {
    const auto choices = static_cast<double>(kSteady.size() - first);
    const size_t index = first + static_cast<size_t>(choices * dice.Uniform());
    return kSteady[index](dice, length);
  };
  const auto kind = static_cast<size_t>(seed % kKinds.size());
  load.kind = kKinds[kind];
  if (kind < kSteady.size()) {
    load.before = load.after = kSteady[kind](dice, length);
    return load;
  }

  load.change_at = std::max(20.0, 200 * length) * dice.Between(1, 1.5);
  if (load.kind == "stall") {
    load.before = load.after = any(2);
    load.stall = load.change_at * dice.Between(0.05, 0.3);
  } else if (load.kind == "new capacity") {
    const auto make = dice.Chance(0.5) ? Connections : Thrashing;
    load.before = make(dice, length);
    load.after = make(dice, length);
  } else if (load.kind == "new mix") {
    load.before = any(0);
    load.after = any(0);
  } else if (load.kind == "neighbours") {
    load.before = load.after = Blocking(dice, length);
    (dice.Chance(0.5) ? load.before : load.after).neighbours =
        dice.Between(0.3, 0.75);
  } else {
    load.before = load.after = any(0);
    load.change_at = 0;
    load.clients = 0;
    load.rate = MostThroughput(load) * dice.Between(0.2, 0.8);
  }
  return load;
}

}  // namespace drover::bench
