// Task on its own.

#include "drover/runtime/task.h"

#include <array>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include "tests/support/testing.h"

namespace drover::testing {
namespace {

static_assert(sizeof(Task) == 48 + sizeof(void*));

template <size_t kPadding>
void ExpectOwnsItsCallable() {
  const auto count = std::make_shared<int>();
  const auto make = [&] {
    return Task([count, padding = std::array<char, kPadding>()] {
      *count += 1 + padding[0];
    });
  };
  Task task = make();
  Task moved = std::move(task);
  task = make();
  task = std::move(moved);  // Destroys the second, unrun.
  EXPECT_EQ(count.use_count(), 2);
  task();
  EXPECT_FALSE(task);
  EXPECT_EQ(*count, 1);
  EXPECT_EQ(count.use_count(), 1);
}

TEST(Task, OwnsASmallCallable) { ExpectOwnsItsCallable<1>(); }
TEST(Task, OwnsALargeCallable) { ExpectOwnsItsCallable<100>(); }

TEST(Task, MovesACallableThatPointsIntoItself) {
  std::string seen;
  Task task = [&seen, text = std::string("short")] { seen = text; };
  auto moved = std::make_unique<Task>(std::move(task));
  task = [text = std::string("other")] {};
  (*moved)();
  EXPECT_EQ(seen, "short");
}

TEST(Task, ErrorOfATaskRunByHandGoesToStandardError) {
  ::testing::internal::CaptureStderr();
  Task([](const std::stop_token& stop) {
    EXPECT_FALSE(stop.stop_possible());
    return absl::InternalError("by hand");
  })();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("by hand"));
}

TEST(TaskDeathTest, RunningAnEmptyTaskNamesTheMistake) {
  EXPECT_DEATH(Task()(), "already run or moved from");
}

}  // namespace
}  // namespace drover::testing
