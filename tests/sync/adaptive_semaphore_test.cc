#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// Clients that call a backend through an AdaptiveSemaphore, in virtual time.
// Beyond 12 callers the backend slows down, or else fails at once.
class Callers {
 public:
  Callers(int permits, bool fails)
      : fails_(fails),
        limit_(clock_, permits, {},
               [this](const TunerDecision& made) { best_ = made.best; }) {
    for (int i = 0; i < 100; ++i)
      clients_.push_back(clock_.Submit([this] { return Run(); }));
  }
  ~Callers() {
    for (Future<void>& client : clients_) client.Cancel();
    clock_.AdvanceBy(absl::ZeroDuration());
  }

  // Returns the calls that succeed in each second.
  int RunFor(int seconds) {
    clock_.AdvanceBy(absl::Seconds(seconds));
    return std::exchange(succeeded_, 0) / seconds;
  }

  int best() const { return best_; }

 private:
  Future<void> Run() {
    for (;;) {
      const absl::StatusOr<Permit> permit = co_await limit_.Acquire();
      if (fails_ && callers_ == 12) {
        co_await Sleep(clock_, absl::Milliseconds(50));
        limit_.NoteFailure();
        continue;
      }
      const double crowding = std::max(++callers_ / 12.0, 1.0);
      co_await Sleep(clock_, absl::Milliseconds(100) * crowding * crowding);
      --callers_;
      ++succeeded_;
    }
  }

  const bool fails_;
  int callers_ = 0;
  int succeeded_ = 0;
  int best_ = 0;
  ManualExecutor clock_;
  AdaptiveSemaphore limit_;
  std::vector<Future<void>> clients_;
};

TEST(AdaptiveSemaphore, DoesNotGrowWhileEveryCallTimesOutAndThenRecovers) {
  ManualExecutor clock;
  int best = 0;
  AdaptiveSemaphore limit(clock, 16, {},
                          [&](const TunerDecision& made) { best = made.best; });
  bool is_dead = true;
  const auto call = [&]() -> Future<void> {
    for (;;) {
      const absl::StatusOr<Permit> permit = co_await limit.Acquire();
      co_await Sleep(clock, absl::Milliseconds(300));
      if (is_dead) limit.NoteFailure();
    }
  };
  std::vector<Future<void>> clients(300);
  for (Future<void>& client : clients) client = clock.Submit(call);
  for (int second = 0; second < 30; ++second) {
    clock.AdvanceBy(absl::Seconds(1));
    EXPECT_LE(best, 16);
  }
  is_dead = false;
  clock.AdvanceBy(absl::Seconds(30));
  EXPECT_GT(best, 100);
  for (Future<void>& client : clients) client.Cancel();
  clock.AdvanceBy(absl::ZeroDuration());
}

TEST(AdaptiveSemaphore, FindsWhatABackendCanTake) {
  for (const bool fails : {false, true}) {
    for (const int permits : {1, 40}) {
      SCOPED_TRACE(::testing::Message()
                   << "from " << permits << ", fails " << fails);
      Callers callers(permits, fails);
      callers.RunFor(15);
      EXPECT_GT(callers.RunFor(15), 108);
      EXPECT_LE(callers.best(), 24);
    }
  }
}

TEST(AdaptiveSemaphore, PermitsThatAreHeldForGoodStarveNoCall) {
  for (const int held : {3, 4}) {
    ManualExecutor clock;
    AdaptiveSemaphore limit(clock, 4);
    std::vector<Permit> streams;
    while (std::ssize(streams) < held) streams.push_back(*limit.TryAcquire());
    int calls = 0;
    const auto call = [&]() -> Future<void> {
      for (;; ++calls) {
        const absl::StatusOr<Permit> permit = co_await limit.Acquire();
        co_await Sleep(clock, absl::Milliseconds(20));
      }
    };
    Future<void> client = clock.Submit(call);
    clock.AdvanceBy(absl::Seconds(20));
    calls = 0;
    clock.AdvanceBy(absl::Seconds(100));
    EXPECT_GT(calls, 4'800) << held;
    client.Cancel();
    clock.RunUntilIdle();
  }
}

TEST(AdaptiveSemaphore, DoesNotFloodABackendThatIsStuck) {
  ManualExecutor clock;
  AdaptiveSemaphore limit(clock, 2);
  std::vector<Future<Permit>> calls(300);
  for (Future<Permit>& call : calls) call = limit.Acquire();
  clock.AdvanceBy(absl::Minutes(2));
  EXPECT_EQ(limit.size(), 4);
}

TEST(AdaptiveSemaphore, ACallThatTimesOutIsNoSuccess) {
  ManualExecutor clock;
  AdaptiveSemaphore limit(clock, 16);
  int succeeded = 0;
  // The backend does 400 calls a second, and 20 at once take them too long.
  const auto call = [&]() -> Future<void> {
    const std::optional<Permit> permit = limit.TryAcquire();
    if (!permit) co_return;
    const auto callers = static_cast<double>(limit.size() - limit.available());
    co_await Sleep(clock, absl::Milliseconds(10) * std::max(callers / 4, 1.0));
    ++succeeded;
  };
  for (int millis = 0; millis < 10'000; ++millis) {
    if (millis == 5'000) succeeded = 0;
    WithTimeout(clock, clock.Submit(call), absl::Milliseconds(50))
        .OnReady([](const absl::Status&) {});
    clock.AdvanceBy(absl::Milliseconds(1));
  }
  EXPECT_GT(succeeded, 5 * 350);
  clock.AdvanceBy(absl::Seconds(1));
}

TEST(AdaptiveSemaphore, IsASemaphoreWhosePermitsMayOutliveIt) {
  ManualExecutor timers;
  auto limit = std::make_unique<AdaptiveSemaphore>(timers, 50,
                                                   TunerOptions{.ceiling = 1});
  EXPECT_EQ(limit->size(), 1);
  std::optional<Permit> held = limit->TryAcquire();
  EXPECT_TRUE(held);
  EXPECT_FALSE(limit->TryAcquire());
  Future<Permit> cancelled = limit->Acquire();
  Future<Permit> next = limit->Acquire();
  Future<Permit> last = limit->Acquire();
  EXPECT_TRUE(cancelled.Cancel());
  held.reset();
  const absl::StatusOr<Permit> permit = next.Get();
  EXPECT_OK(permit.status());
  timers.AdvanceBy(absl::Seconds(1));
  limit.reset();
  EXPECT_EQ(CodeOf(last.Get()), Code::kFailedPrecondition);
}

TEST(AdaptiveSemaphore, MayBeDestroyedByAWaiterThatItsGrowthWakes) {
  ManualExecutor timers;
  auto limit = std::make_unique<AdaptiveSemaphore>(timers, 1);
  EXPECT_OK(limit->Resize(0));
  limit->Acquire().OnReady(
      [&](const absl::StatusOr<Permit>& /*permit*/) { limit.reset(); });
  timers.AdvanceBy(absl::Seconds(1));
  EXPECT_EQ(limit, nullptr);
}

TEST(AdaptiveSemaphore, ReportsAtOnceThatItsTimersRefusedIt) {
  Errors errors;
  ScheduledPool<Abort> timers(1,
                              {.max_timers = 1, .on_error = errors.Handler()});
  timers.Schedule(absl::Hours(1), Nothing);
  const AdaptiveSemaphore limit(timers, 2, {});
  EXPECT_EQ(errors.items().size(), 1);
}

TEST(AdaptiveSemaphore, NamesABadOption) {
  const ManualExecutor timers;
  AdaptiveSemaphore limit(timers, 4, {.floor = 0});
  EXPECT_THAT(MessageOf(limit.Acquire().Get().status()),
              HasSubstr("floor (0)"));
}

}  // namespace
}  // namespace drover::testing
