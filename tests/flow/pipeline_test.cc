#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

// A source of the numbers from 1 to `last`.
auto CountTo(int last) {
  return [last, given = 0]() mutable {
    return given < last ? std::optional(++given) : std::nullopt;
  };
}

class PipelineTest : public VirtualTime {
 protected:
  absl::Status Finish(Future<void> pipeline) {
    for (Advance(0); !pipeline.IsReady();) Advance(1);
    return pipeline.Get();
  }

  auto Record() {
    return [this](int item) { seen_.push_back(item); };
  }

  // A stage that takes less time for each later item.
  auto Reverse() {
    return Parallel([this](int item) { return After(10 - item, item); });
  }

  std::vector<int> seen_;
};

TEST_F(PipelineTest, InOrderRestoresTheOrderAndSerialDoesNot) {
  EXPECT_OK(Finish(
      RunPipeline(executor_, {}, CountTo(3), Reverse(), InOrder(Record()))));
  EXPECT_OK(Finish(
      RunPipeline(executor_, {}, CountTo(3), Reverse(), Serial(Record()))));
  EXPECT_THAT(seen_, ElementsAre(1, 2, 3, 3, 2, 1));
}

TEST_F(PipelineTest, SourceWaitsForRoom) {
  const auto wait = [&](int item) { return After(1, item); };
  EXPECT_OK(Finish(RunPipeline(executor_, {.max_in_flight = 3}, CountTo(7),
                               Parallel(wait), InOrder(Record()))));
  EXPECT_EQ(Seconds(), 3);
}

TEST_F(PipelineTest, StageMayDropChangeTypeAndTakeAReference) {
  const auto odd =
      [](int item) -> absl::StatusOr<std::optional<std::unique_ptr<int>>> {
    if (item % 2 == 0) return std::nullopt;
    return std::make_unique<int>(item);
  };
  const auto take = [&](std::unique_ptr<int>& item,
                        const std::stop_token& /*stop*/) {
    seen_.push_back(*item);
  };
  EXPECT_OK(Finish(
      RunPipeline(executor_, {}, CountTo(5), Parallel(odd), InOrder(take))));
  EXPECT_THAT(seen_, ElementsAre(1, 3, 5));
}

TEST_F(PipelineTest, CoroutineKeepsItsItemAndItsSerialStage) {
  const auto name = [](int item) {
    return std::string(100, static_cast<char>(item));
  };
  const auto store = [&](const std::string& item) -> Future<void> {
    co_await Sleep(executor_, absl::Seconds(1));
    seen_.push_back(item.back());
  };
  EXPECT_OK(Finish(
      RunPipeline(executor_, {}, CountTo(3), Parallel(name), Serial(store))));
  EXPECT_THAT(seen_, ElementsAre(1, 2, 3));
  EXPECT_EQ(Seconds(), 3);
}

TEST_F(PipelineTest, SourceMayAwaitAChannel) {
  Channel<int> channel(0);
  const auto receive = [&]() -> Future<std::optional<int>> {
    const absl::StatusOr<int> item = co_await channel.Receive();
    co_return item.ok() ? std::optional(*item) : std::nullopt;
  };
  Future<void> pipeline =
      RunPipeline(executor_, {}, receive, InOrder(Record()));
  channel.Send(7);
  Advance(0);
  EXPECT_THAT(seen_, ElementsAre(7));
  channel.Close();
  EXPECT_OK(Finish(std::move(pipeline)));
}

TEST_F(PipelineTest, ErrorNamesItsStageAndStopsTheSource) {
  const auto check = [&](int item) {
    return item == 2 ? After(1, Error("bad")) : After(100, item);
  };
  EXPECT_EQ(Finish(RunPipeline(executor_, {}, CountTo(1'000),
                               Parallel(check, "check"), InOrder(Record()))),
            Error("stage \"check\": bad"));
  EXPECT_EQ(Seconds(), 1);
  EXPECT_THAT(seen_, IsEmpty());
  EXPECT_THAT(errors_.items(), IsEmpty());

  const auto broken = []() -> std::optional<int> {
    throw std::runtime_error("torn");
  };
  EXPECT_THAT(
      MessageOf(Finish(RunPipeline(executor_, {}, broken, Serial(Record())))),
      ::testing::StartsWith("source: "));
}

TEST_F(PipelineTest, BadLimitIsRefused) {
  EXPECT_THAT(MessageOf(Finish(RunPipeline(executor_, {.max_in_flight = 0},
                                           CountTo(1), Serial(Record())))),
              HasSubstr("max_in_flight (0)"));
}

TEST_F(PipelineTest, ReportNamesTheBottleneckAndNotTheSlowestCall) {
  PipelineReport report;
  const auto fetch = [&](int item) { return After(4, item); };
  const auto store = [&](int item) { return After(1, item); };
  EXPECT_OK(Finish(
      RunPipeline(executor_,
                  {.max_in_flight = 8,
                   .on_report = [&](const auto& made) { report = made; }},
                  CountTo(20), Parallel(fetch), InOrder(store, "store"),
                  Serial(Record()))));
  ASSERT_EQ(report.stages.size(), 4);
  EXPECT_EQ(report.elapsed, absl::Seconds(24));
  EXPECT_EQ(report.stages[0].items, 20);
  EXPECT_EQ(report.stages[1].name, "stage 1");
  EXPECT_EQ(report.stages[1].busy, absl::Seconds(80));
  EXPECT_EQ(report.stages[report.bottleneck].name, "store");
  EXPECT_DOUBLE_EQ(report.stages[2].utilization, 20.0 / 24);
}

// Random pipelines of three stages, which check what they are promised.
class RandomPipeline {
 public:
  explicit RandomPipeline(uint32_t seed) : random_(seed) {}

  void Check(const Executor& executor) {
    std::vector<int> expected;
    bool fails = false;
    for (int number = 1; number <= items_; ++number) {
      if (Reaches(number, kStages)) expected.push_back(number);
      fails |= number == failing_item_ && Reaches(number, failing_stage_);
    }
    const auto source = [this, next = CountTo(items_)]() mutable {
      const std::optional<int> number = next();
      return number ? std::optional(MakeItem(*number)) : std::nullopt;
    };
    const auto later = [this, executor](Item item) {
      return executor.Submit([this, item = std::move(item)]() mutable {
        return Step(1, std::move(item));
      });
    };
    std::vector<int> output;
    Future<void> run = RunPipeline(
        executor, {.max_in_flight = limit_}, source,
        Stage(0, [this](Item item) { return Step(0, std::move(item)); }),
        Stage(1, later),
        Stage(2, [this](Item item) { return Step(2, std::move(item)); }),
        InOrder([&output](Item item) { output.push_back(*item); }));
    ASSERT_EQ(run.Get().ok(), !fails);
    EXPECT_EQ(live_, 0);
    // After an error, the output is a prefix of what came before the failed
    // item.
    if (fails) {
      std::erase_if(expected, [this](int n) { return n >= failing_item_; });
      expected.resize(std::min(expected.size(), output.size()));
    }
    EXPECT_EQ(output, expected);
  }

 private:
  static constexpr size_t kStages = 3;
  enum Kind : uint8_t { kParallel, kSerial, kInOrder };

  struct Uncount {
    void operator()(const int* number) const {
      --*live;
      delete number;
    }
    std::atomic<int>* live;
  };
  using Item = std::unique_ptr<int, Uncount>;

  struct Spec {
    Kind kind;
    int drops_multiples_of;
    std::atomic<int> inside = 0;
    int latest = 0;
  };

  int Pick(int count) {
    return static_cast<int>(random_() % static_cast<uint32_t>(count));
  }
  Spec PickSpec() { return {static_cast<Kind>(Pick(3)), 2 + Pick(20)}; }

  template <class F>
  decltype(Parallel(std::declval<F>())) Stage(size_t stage, const F& f) const {
    if (specs_[stage].kind == kParallel) return Parallel(f);
    return specs_[stage].kind == kSerial ? Serial(f) : InOrder(f);
  }

  bool Reaches(int number, size_t stage) const {
    return std::none_of(specs_, specs_ + stage, [number](const Spec& spec) {
      return number % spec.drops_multiples_of == 0;
    });
  }

  Item MakeItem(int number) {
    EXPECT_LE(++live_, limit_);
    return {new int(number), {&live_}};
  }

  absl::StatusOr<std::optional<Item>> Step(size_t stage, Item item) {
    Spec& spec = specs_[stage];
    if (spec.kind != kParallel) {
      EXPECT_EQ(++spec.inside, 1);
      const int before = std::exchange(spec.latest, *item);
      if (spec.kind == kInOrder) EXPECT_LT(before, *item);
      --spec.inside;
    }
    if (*item == failing_item_ && stage == failing_stage_) {
      return absl::InternalError("fails");
    }
    if (*item % spec.drops_multiples_of == 0) return std::nullopt;
    return item;
  }

  std::mt19937 random_;
  const int items_ = Pick(80);
  const int limit_ = 1 + Pick(12);
  const int failing_item_ = Pick(200);
  const size_t failing_stage_ = random_() % kStages;
  Spec specs_[kStages] = {PickSpec(), PickSpec(), PickSpec()};
  std::atomic<int> live_ = 0;
};

TEST(PipelineProperty, GivesWhatSerialExecutionDoes) {
  const WorkStealingPool<> pool(4);
  for (int seed = 0; seed < Reps(2'000) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomPipeline(static_cast<uint32_t>(seed)).Check(pool);
  }
}

}  // namespace
}  // namespace drover::testing
