#include <memory>
#include <string>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

class WakingJob final : public extension::ParallelJob {
 public:
  explicit WakingJob(Log<std::string>& log) : log_(log) {}

 private:
  void Start() override {
    Wake();
    log_.Add("start");
  }
  void Work(int /*lane*/) override { log_.Add("work"); }
  void Finish() override {
    Wake();
    log_.Add("finish");
  }

  Log<std::string>& log_;
};

TEST(ParallelJob, WakeInStartOrFinishAddsNoCallOfWork) {
  Log<std::string> log;
  FixedPool<> pool(2);
  EXPECT_OK(
      WakingJob::Submit(pool, std::make_unique<WakingJob>(log), 2, {}).Get());
  EXPECT_OK(pool.AwaitIdle(kForever));
  EXPECT_THAT(log.items(), ElementsAre("start", "work", "finish"));
}

TEST(ParallelJob, ParallelismBelowOneIsRefused) {
  Log<std::string> log;
  const FixedPool<> pool(1);
  EXPECT_EQ(
      WakingJob::Submit(pool, std::make_unique<WakingJob>(log), 0, {}).Get(),
      absl::InvalidArgumentError("parallelism (0) must be at least 1"));
  EXPECT_THAT(log.items(), IsEmpty());
}

}  // namespace
}  // namespace drover::testing
