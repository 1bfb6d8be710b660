// The parallel algorithms against their serial counterparts, on every executor
// and at 1, 2, 3 and 16 workers.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <latch>
#include <limits>
#include <memory>
#include <numeric>
#include <random>
#include <ranges>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/executor_suite.h"

namespace drover::testing {
namespace {

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

// Calls `check` with keys of many sizes and shapes, half of the time from
// inside the pool.
void ForSeededKeys(const Subject& subject,
                   absl::FunctionRef<void(Pool&, std::vector<int>)> check) {
  uint32_t seed = 0;
  subject.AtEachSize([&](Pool& pool, int /*threads*/) {
    for (const size_t size :
         {0U, 1U, 2U, 33U, 513U, 1025U, kSanitized ? 3'000U : 20'000U}) {
      SCOPED_TRACE(::testing::Message() << "seed " << ++seed);
      std::mt19937 random(seed);
      std::uniform_int_distribution<int> key(0, (1 << random() % 24) - 1);
      std::vector<int> keys(size);
      for (int& k : keys) k = key(random);
      if (random() % 3 == 0) std::ranges::sort(keys);
      if (random() % 2 == 0) std::ranges::reverse(keys);
      if (random() % 2 == 0) {
        check(pool, keys);
      } else {
        ASSERT_OK(pool.Submit([&] { check(pool, keys); }).Get());
      }
    }
  });
}

EXECUTOR_TEST(ForAndTransformMatchASerialLoop) {
  ForSeededKeys(subject, [](Pool& pool, std::vector<int> keys) {
    std::vector<int> expected = keys;
    for (int& key : expected) key = 3 * key + 1;
    std::deque<int> output(keys.size());
    EXPECT_OK(ParallelTransform(pool, keys, output,
                                [](int key) { return 3 * key + 1; }));
    EXPECT_TRUE(std::ranges::equal(output, expected));
    EXPECT_OK(ParallelFor(pool, keys, [&](int& key) {
      key = pool.WorkerIndex() ? 3 * key + 1 : -1;
    }));
    EXPECT_EQ(keys, expected);
  });
}

EXECUTOR_TEST(ReduceKeepsOrderAndUsesInitOnce) {
  ForSeededKeys(subject, [](Pool& pool, const std::vector<int>& keys) {
    std::string expected = "init";
    for (const int key : keys) expected += std::to_string(key);
    EXPECT_EQ(ParallelReduce(pool, keys, std::string("init"), std::plus<>(),
                             [](int key) { return std::to_string(key); })
                  .value(),
              expected);
    EXPECT_EQ(ParallelReduce(pool, keys, int64_t{5}, std::plus<>()).value(),
              std::accumulate(keys.begin(), keys.end(), int64_t{5}));
  });
}

// Short blocks of integers are folded several at a time, once the call site has
// proved cheap. Here the first five blocks have four items and the rest three.
EXECUTOR_TEST(ReduceOfIntegersKeepsOrderAndErrors) {
  constexpr int64_t kCount = 128 * 3 + 5;
  // A value is the function ax + b, with a in its upper half.
  const auto compose = [](uint64_t f, uint64_t g) {
    const uint64_t a = g >> 32;
    return (a * (f >> 32) << 32) | static_cast<uint32_t>(a * f + g);
  };
  const auto item = [](int64_t i) {
    return uint64_t{3} << 32 | static_cast<uint64_t>(i);
  };
  uint64_t expected = item(7);
  for (int64_t i = 0; i < kCount; ++i) expected = compose(expected, item(i));
  subject.AtEachSize([&](Pool& pool, int /*threads*/) {
    for (int64_t bad = -10; bad < 40; ++bad) {
      const absl::StatusOr<uint64_t> result =
          ParallelReduce(pool, 0, kCount, item(7), compose,
                         [&](int64_t i) -> absl::StatusOr<uint64_t> {
                           if (i == bad) return absl::DataLossError("bad");
                           return item(i);
                         });
      EXPECT_EQ(result, bad < 0 ? absl::StatusOr<uint64_t>(expected)
                                : absl::DataLossError("bad"));
    }
  });
}

EXECUTOR_TEST(SortMatchesStdSort) {
  ForSeededKeys(subject, [](Pool& pool, std::vector<int> keys) {
    std::vector<std::unique_ptr<int>> boxes;
    boxes.reserve(keys.size());
    for (const int key : keys) boxes.push_back(std::make_unique<int>(key));
    std::vector<int> expected = keys;
    std::ranges::sort(expected);
    EXPECT_OK(ParallelSort(pool, keys));
    EXPECT_EQ(keys, expected);
    EXPECT_OK(ParallelSort(
        pool, boxes, [](const auto& a, const auto& b) { return *a > *b; }));
    EXPECT_TRUE(
        std::equal(boxes.rbegin(), boxes.rend(), expected.begin(),
                   [](const auto& box, int key) { return *box == key; }));
  });
}

EXECUTOR_TEST(StableSortMatchesStdStableSort) {
  ForSeededKeys(subject, [](Pool& pool, std::vector<int> keys) {
    const auto by_tens = [](int a, int b) { return a / 10 < b / 10; };
    std::vector<int> expected = keys;
    std::stable_sort(expected.begin(), expected.end(), by_tens);
    EXPECT_OK(ParallelStableSort(pool, keys, by_tens));
    EXPECT_EQ(keys, expected);
  });
}

EXECUTOR_TEST(FloatingPointSumIsTheSameToTheBit) {
  const auto sum = [](const Executor& executor) {
    return std::bit_cast<uint64_t>(
        ParallelReduce(executor, 1, 30'000, 0.0, std::plus<>(), [](int64_t i) {
          return std::tan(static_cast<double>(i));
        }).value());
  };
  const uint64_t expected = sum(FixedPool<>(1));
  subject.AtEachSize(
      [&](Pool& pool, int /*threads*/) { EXPECT_EQ(sum(pool), expected); });
}

EXECUTOR_TEST(LoopsCoverRangesAtTheEndsOfInt64) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    for (const int64_t begin : {kMin, int64_t{-2}, kMax - 3}) {
      Log<int64_t> seen;
      EXPECT_OK(ParallelFor(pool, begin, begin + 3,
                            [&](int64_t i) { seen.Add(i - begin); }));
      EXPECT_THAT(seen.items(), ::testing::UnorderedElementsAre(0, 1, 2));
      EXPECT_EQ(
          ParallelReduce(pool, begin, begin + 3, int64_t{0}, std::plus<>(),
                         [=](int64_t i) { return i - begin; })
              .value(),
          3);
    }
    EXPECT_OK(ParallelFor(pool, kMax, kMin, [](int64_t) { ADD_FAILURE(); }));
  });
}

// These loops would take centuries to finish.
EXECUTOR_TEST(LoopsStopEarly) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    std::atomic<int> calls = 0;
    const auto fail_once = [&](int64_t /*i*/) -> absl::StatusOr<int> {
      if (++calls == 1'000) return absl::DataLossError("once");
      return 0;
    };
    EXPECT_EQ(ParallelFor(pool, kMin, kMax, fail_once),
              absl::DataLossError("once"));
    calls = 0;
    EXPECT_EQ(
        ParallelReduce(pool, kMin, kMax, 0, std::plus<>(), fail_once).status(),
        absl::DataLossError("once"));
    EXPECT_EQ(CodeOf(ParallelFor(pool, 0, kMax, [](int64_t) { throw 1; })),
              Code::kUnknown);

    std::stop_source source;
    EXPECT_EQ(CodeOf(ParallelFor(
                  pool, 0, kMax, [&](int64_t) { source.request_stop(); },
                  source.get_token())),
              Code::kCancelled);
    EXPECT_EQ(CodeOf(ParallelFor(pool, 0, kMax,
                                 [&](int64_t) { pool.ShutdownNow(); })),
              Code::kCancelled);
    EXPECT_EQ(CodeOf(ParallelFor(pool, 0, 1, [](int64_t) { ADD_FAILURE(); })),
              Code::kFailedPrecondition);
  });
}

EXECUTOR_TEST(LoopThatHasNotStartedStopsWithoutWaitingItsTurn) {
  if (!subject.serial) GTEST_SKIP() << "the caller starts the loop itself";
  Gate gate;
  const auto pool = subject.MakeQueued(8);
  Occupy(*pool, gate, 1);
  std::stop_source source;
  const auto loop = [&](const std::stop_token& stop) {
    std::jthread caller = RunUntilBlocked([&, stop] {
      EXPECT_EQ(CodeOf(ParallelFor(
                    *pool, 0, 9, [](int64_t) {}, stop)),
                Code::kCancelled);
    });
    return caller;
  };
  std::jthread stopped = loop(source.get_token());
  source.request_stop();
  stopped.join();
  std::jthread shut_out = loop({});
  AwaitTrue([&] { return pool->Stats().queued == 1; });
  const std::vector<Task> handed_back = pool->ShutdownNow();
  shut_out.join();
  gate.Open();
}

EXECUTOR_TEST(StoppedSortKeepsItsItems) {
  const auto pool = subject.Make(3);
  std::vector<int> keys(10'000);
  std::iota(keys.rbegin(), keys.rend(), 0);
  std::stop_source source;
  const auto stopping = [&](int a, int b) {
    source.request_stop();
    return a < b;
  };
  EXPECT_EQ(CodeOf(ParallelSort(*pool, keys, stopping, source.get_token())),
            Code::kCancelled);
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size());
  EXPECT_EQ(
      CodeOf(ParallelSort(*pool, keys, [](int, int) -> bool { throw 1; })),
      Code::kUnknown);
}

EXECUTOR_TEST(EachThreadGetsOneOfAFewLongItems) {
  subject.AtEachSize([](Pool& pool, int threads) {
    ASSERT_OK(pool.Reconfigure({.core_threads = threads}));
    std::latch all_in(threads);
    EXPECT_OK(ParallelFor(pool, 0, threads,
                          [&](int64_t) { all_in.arrive_and_wait(); }));
  });
}

EXECUTOR_TEST(LoopsNestInAPoolThatRefusesEverythingElse) {
  const auto pool = subject.Make(2, With::kAbort, {.queue_capacity = 0});
  std::atomic<int> cells = 0;
  EXPECT_OK(ParallelFor(*pool, 0, 40, [&](int64_t) {
    return ParallelFor(*pool, 0, 50, [&](int64_t) { ++cells; });
  }));
  EXPECT_EQ(cells, 2'000);
  EXPECT_EQ(pool->Stats().unhandled_errors, 0);
}

TEST(ParallelFor, CallSiteThatWasTinyStillSharesLongItems) {
  const FixedPool<> pool(2);
  constexpr int64_t kItems = 256;
  std::latch both_in(2);
  bool is_long = false;
  const auto body = [&](int64_t i) {
    if (!is_long) return;
    if (i == 0) SpinFor(100'000);
    // These two are in different stripes, and so need two threads.
    if (i == 1 || i == kItems - 1) both_in.arrive_and_wait();
  };
  for (int call = 0; call < 100; ++call)
    EXPECT_OK(ParallelFor(pool, 0, kItems, body));
  is_long = true;
  EXPECT_OK(ParallelFor(pool, 0, kItems, body));
}

TEST(ParallelFor, LoopThatStartsAloneAndIsThenSharedVisitsEachItemOnce) {
  const FixedPool<> pool(16);
  std::vector<std::atomic<int>> visits(1'024);
  // The body is called for each chunk, so that it is tiny even without
  // optimisation.
  bool counts = false;
  const auto body = [&](int64_t from, int64_t to) {
    if (counts && from <= 300 && 300 < to) SpinFor(100'000);
    for (; counts && from < to; ++from) ++visits[static_cast<size_t>(from)];
  };
  for (int call = 0; call < 100; ++call)
    EXPECT_OK(ParallelFor(pool, 0, std::ssize(visits), body));
  counts = true;
  EXPECT_OK(ParallelFor(pool, 0, std::ssize(visits), body));
  EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), std::ssize(visits));
}

TEST(ParallelSort, PartitionsALargeRangeOnAllThreads) {
  const FixedPool<> pool(3);
  for (const uint32_t values : {1U, 2U, 1'000U, 1U << 30}) {
    std::mt19937 random(values);
    std::vector<uint64_t> keys(70'001);
    for (uint64_t& key : keys) key = random() % values;
    keys.front() = values;
    const uint64_t sum = std::reduce(keys.begin(), keys.end());
    EXPECT_OK(ParallelSort(pool, keys));
    EXPECT_TRUE(std::ranges::is_sorted(keys));
    EXPECT_EQ(std::reduce(keys.begin(), keys.end()), sum);
  }
}

TEST(ParallelSort, PartitionsItemsThatAreDearToMoveAtEverySize) {
  std::mt19937 random(1);
  for (size_t size = 0; size < 200; ++size) {
    std::vector<std::string> items(size);
    for (std::string& item : items) item = std::to_string(random() % 10);
    const auto goes_left = [limit = std::to_string(size % 10)](
                               const auto& item) { return item < limit; };
    const std::multiset<std::string> before(items.begin(), items.end());
    const auto boundary =
        internal::PartitionBy(items.begin(), items.end(), goes_left);
    EXPECT_TRUE(std::all_of(items.begin(), boundary, goes_left));
    EXPECT_TRUE(std::none_of(boundary, items.end(), goes_left));
    EXPECT_EQ(std::multiset(items.begin(), items.end()), before);
  }
}

TEST(ParallelFor, ReturnsOneErrorAndReportsTheOther) {
  Errors errors;
  const FixedPool<> pool(2, {.on_error = errors.Handler()});
  std::atomic<int> started = 0;
  const absl::Status status = ParallelFor(pool, 0, 2, [&](int64_t i) {
    ++started;
    AwaitTrue([&] { return started == 2; });
    return absl::AbortedError(i == 0 ? "zero" : "one");
  });
  EXPECT_THAT(errors.items(),
              ElementsAre(status.message() == "one" ? "zero" : "one"));
}

TEST(ParallelFor, ReportsAHelpersErrorWithTheCallersName) {
  Log<std::string> names;
  const auto on_error = [&](const absl::Status& error) {
    names.Add(std::string(
        error.GetPayload("drover/task_name").value_or(absl::Cord())));
  };
  FixedPool<> pool(3, {.on_error = on_error});
  std::atomic<int> started = 0;
  const auto loop = [&] {
    return ParallelFor(pool, 0, 3, [&](int64_t /*i*/) {
      ++started;
      AwaitTrue([&] { return started == 3; });
      return absl::AbortedError("no luck");
    });
  };
  EXPECT_FALSE(pool.Submit(loop, {.name = "import"}).Get().ok());
  EXPECT_THAT(names.items(), ElementsAre("import", "import"));
}

TEST(ParallelSort, OrdersStringsByAllTheirBytes) {
  const FixedPool<> pool(2);
  std::mt19937 random(1);
  for (const int count : {13, 600, Reps(100'000)}) {
    for (const char* const prefix : {"", "https://example.com/"}) {
      std::vector<std::string> texts(static_cast<size_t>(count), prefix);
      for (std::string& text : texts) {
        for (auto n = random() % 14; n > 0; --n)
          text += "\0a\xff"[random() % 3];
      }
      const std::vector<std::string> originals = texts;
      std::vector<std::string_view> views(originals.begin(), originals.end());
      std::vector<std::string> expected = texts;
      std::ranges::sort(expected);
      EXPECT_OK(ParallelSort(pool, texts));
      EXPECT_OK(ParallelSort(pool, views));
      EXPECT_TRUE(texts == expected && std::ranges::equal(views, expected));
    }
  }
}

TEST(ParallelSort, OnlyChecksASortedRangeButMissesNoPair) {
  const FixedPool<> pool(2);
  std::vector<int> keys(8'200);
  std::iota(keys.begin(), keys.end(), 0);
  std::atomic<size_t> comparisons = 0;
  EXPECT_OK(ParallelSort(pool, keys,
                         [&](int a, int b) { return ++comparisons, a < b; }));
  EXPECT_EQ(comparisons, keys.size() - 1);
  // The first two of these pairs lie across the ends of the parts that are
  // checked.
  for (const size_t second : {512U, 4'356U, 8'199U}) {
    std::swap(keys[second - 1], keys[second]);
    EXPECT_OK(ParallelSort(pool, keys));
    EXPECT_TRUE(std::ranges::is_sorted(keys));
  }
}

TEST(ParallelTransform, MayReturnAReferenceToAComputedItem) {
  std::vector<int> output(3);
  EXPECT_OK(ParallelTransform(FixedPool<>(1), std::vector{true, false, true},
                              output, std::identity()));
  EXPECT_THAT(output, ElementsAre(1, 0, 1));
}

TEST(ParallelTransform, RefusesRangesOfDifferentSizes) {
  std::vector<int> output(2);
  EXPECT_THAT(MessageOf(ParallelTransform(FixedPool<>(1), std::vector<int>(3),
                                          output, std::identity())),
              HasSubstr("input has 3 items and the output 2"));
}

// McIlroy's adversary decides the keys' order as late as it can, so as to make
// every pivot a bad one.
TEST(ParallelSort, TakesNLogNComparisonsAgainstAnAdversary) {
  constexpr int kSize = 20'000;
  std::vector<int> items(kSize);
  std::iota(items.begin(), items.end(), 0);
  std::vector<int> ranks(kSize, kSize);
  int next_rank = 0;
  int candidate = 0;
  int comparisons = 0;
  const auto rank = [&](int i) -> int& {
    return ranks[static_cast<size_t>(i)];
  };
  EXPECT_OK(ParallelSort(FixedPool<>(1), items, [&](int a, int b) {
    ++comparisons;
    if (rank(a) == kSize && rank(b) == kSize) {
      rank(a == candidate ? a : b) = next_rank++;
    }
    if (rank(a) == kSize || rank(b) == kSize)
      candidate = rank(a) == kSize ? a : b;
    return rank(a) < rank(b);
  }));
  EXPECT_TRUE(std::ranges::is_sorted(items, {}, rank));
  EXPECT_LT(comparisons, 10 * kSize * 15);
}

TEST(Callables, MayBePointersToMembers) {
  struct Counter {
    void Step() { ++count; }
    int count = 0;
  };
  FixedPool<> pool(2);
  std::vector<Counter> counters(5);
  EXPECT_OK(ParallelFor(pool, counters, &Counter::Step));
  EXPECT_EQ(
      ParallelReduce(pool, counters, 0, std::plus<>(), &Counter::count).value(),
      5);
  EXPECT_EQ(pool.Submit([] { return Counter{3}; })
                .Then(pool, &Counter::count)
                .Get()
                .value(),
            3);
}

EXECUTOR_TEST(LoopBodyMayTakeARange) {
  subject.AtEachSize([](Pool& pool, int /*threads*/) {
    std::vector<int> visits(10'000);
    EXPECT_OK(ParallelFor(pool, -5'000, 5'000, [&](int64_t from, int64_t to) {
      EXPECT_LT(from, to);
      for (int64_t i = from; i < to; ++i)
        ++visits[static_cast<size_t>(i + 5'000)];
    }));
    EXPECT_THAT(visits, ::testing::Each(1));
    const auto fail = [&](int64_t, int64_t) {
      return pool.Submit([] { return absl::DataLossError("disk"); });
    };
    EXPECT_EQ(MessageOf(ParallelFor(pool, 0, 100, fail)), "disk");
  });
}

}  // namespace
}  // namespace drover::testing
