// Tune on loads that are simulated task by task.

#include "bench/sizing/simulated_load.h"
#include "bench/sizing/simulated_trial.h"
#include "gtest/gtest.h"

namespace drover::bench {
namespace {

void ExpectBestSize(const Conditions& conditions, int start) {
  const SimulatedTrial trial({.kind = "",
                              .start = start,
                              .clients = 400,
                              .before = conditions,
                              .after = conditions},
                             TaskLength::kUndisturbed);
  SCOPED_TRACE(trial.log);
  EXPECT_TRUE(trial.found_best()) << trial.threads << " for " << trial.needed;
  EXPECT_GT(trial.measured_share, 0.9);
  EXPECT_FALSE(trial.did_harm());
  EXPECT_LT(trial.cost_of_probing, 0.03);
}

TEST(SimulatedTuner, FindsThePeakOfADatabaseThatThrashes) {
  for (const int start : {2, 24, 200}) {
    ExpectBestSize({.cpu = 1e-5, .call = 0.02, .capacity = 24, .thrashing = 2},
                   start);
  }
}

TEST(SimulatedTuner, KeepsNoMoreThreadsThanTheConnectionsCanUse) {
  for (const int start : {2, 200}) {
    ExpectBestSize({.cpu = 1e-5, .call = 0.02, .connections = 12}, start);
  }
}

}  // namespace
}  // namespace drover::bench
