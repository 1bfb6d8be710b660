// Whether a task that has waited is still worth running.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <random>
#include <set>
#include <vector>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

TEST(ShedByDelay, LetsABurstThroughButNoStandingQueue) {
  ShedByDelay policy;
  const auto sheds = [&](int waited, int now) {
    return policy.ShouldShed(absl::Milliseconds(waited),
                             absl::Milliseconds(now));
  };
  EXPECT_FALSE(sheds(50, 1000));
  EXPECT_FALSE(sheds(140, 1099));
  EXPECT_TRUE(sheds(11, 1100));
  EXPECT_FALSE(sheds(9, 1101));
  EXPECT_TRUE(sheds(11, 1102));
  EXPECT_FALSE(sheds(5, 1103));
  EXPECT_FALSE(sheds(50, 1104));
  EXPECT_FALSE(sheds(20, 9000));  // The queue was empty in between.
}

// The share of tasks that the default policy sheds from a simulated pool. They
// come at random, at `load` times its capacity.
double ShareShed(absl::Duration length, int threads, double load, bool vary) {
  constexpr int kTasks = 50'000;
  ShedByDelay policy;
  std::mt19937 random(1);
  const auto exponential = [&] {
    return -std::log((static_cast<double>(random()) + 1) / 0x1p32);
  };
  std::multiset<absl::Duration> free_at;
  while (std::ssize(free_at) < threads) free_at.insert(absl::ZeroDuration());
  absl::Duration arrival = absl::Seconds(1);
  int shed = 0;
  for (int i = 0; i < kTasks; ++i) {
    arrival += length * exponential() / (load * threads);
    const absl::Duration start = std::max(arrival, *free_at.begin());
    if (policy.ShouldShed(start - arrival, start)) {
      ++shed;
      continue;
    }
    const absl::Duration run = length * (vary ? exponential() : 1);
    policy.NoteRun({run, threads});
    free_at.erase(free_at.begin());
    free_at.insert(start + run);
  }
  return 1.0 * shed / kTasks;
}

TEST(ShedByDelay, ShedsOnlyAnOverloadWhateverTheLengthOfTasks) {
  if (kEmulated) GTEST_SKIP() << "It is only arithmetic, and takes a minute";
  for (const int micros : {50, 5'000, 200'000, 3'000'000}) {
    for (const int threads : {1, 4, 16, 128}) {
      SCOPED_TRACE(::testing::Message() << micros << " us on " << threads);
      const absl::Duration length = absl::Microseconds(micros);
      for (const bool vary : {false, true}) {
        EXPECT_LT(ShareShed(length, threads, 0.85, vary), 0.001);
      }
      if (micros > 50)
        EXPECT_NEAR(ShareShed(length, threads, 2, true), 0.5, 0.05);
    }
  }
}

struct CountRuns {
  void NoteRun(const TimedRun& run) const noexcept { log->Add(run.threads); }
  static bool ShouldShed(absl::Duration /*waited*/, absl::Duration /*now*/) {
    return false;
  }

  Log<int>* log;
};

TEST(Shedding, PolicyIsToldOfEveryLongRunEvenInALongQueue) {
  Log<int> log;
  Gate gate;
  {
    FixedPool<CountRuns> pool(1, {}, CountRuns{&log});
    EXPECT_OK(pool.Execute(gate.Passer()));
    for (int i = 0; i < 199; ++i)
      EXPECT_OK(pool.Execute([] { SpinFor(250'000); }));
    gate.Open();
  }
  EXPECT_EQ(log.items(), std::vector<int>(200, 1));
}

struct ShedAll {
  bool ShouldShed(absl::Duration waited, absl::Duration /*now*/) const {
    return waited >= absl::ZeroDuration();
  }
};

TEST(Shedding, SparesUrgentTasksTimersContinuationsAndPostedTasks) {
  Log<Code> dropped;
  ScheduledPool<ShedAll> pool(1);
  EXPECT_OK(pool.Execute([] { ADD_FAILURE(); }));
  EXPECT_OK(pool.Execute(
      [] { ADD_FAILURE(); },
      {.on_drop = [&](const absl::Status& why) { dropped.Add(why.code()); }}));
  EXPECT_THAT(MessageOf(pool.Submit(Nothing).Get()), HasSubstr("shed"));
  EXPECT_THAT(dropped.items(), ElementsAre(Code::kResourceExhausted));
  EXPECT_OK(pool.Submit(Nothing, {.priority = Priority::kHigh}).Get());
  Gate gate;
  Future<void> chain =
      pool.Schedule(absl::Milliseconds(1), gate.Passer()).Then(pool, Nothing);
  gate.Open();
  EXPECT_OK(chain.Get());
  EXPECT_OK(MakeReadyFuture().Then(pool, Nothing).Get());
  Gate posted;
  EXPECT_OK(pool.Post([&] { posted.Open(); }));
  posted.Pass();
  EXPECT_EQ(pool.Stats().shed, 3);
}

struct ShedTenant {
  bool ShouldShed(absl::Duration /*waited*/, absl::Duration /*now*/,
                  const TaskInfo& task) const {
    return task.tag == tenant;
  }

  uint64_t tenant;
};

TEST(Shedding, PolicySeesTheTask) {
  FixedPool<ShedTenant> pool(1, {}, ShedTenant{7});
  EXPECT_EQ(CodeOf(pool.Submit(Nothing, {.tag = 7}).Get()),
            Code::kResourceExhausted);
  EXPECT_OK(pool.Submit(Nothing, {.tag = 8}).Get());
}

}  // namespace
}  // namespace drover::testing
