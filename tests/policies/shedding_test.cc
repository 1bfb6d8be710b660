// Whether a task that has waited is still worth running.

#include <cstdint>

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
