// Records what threads see of a queue, and searches for an order of the calls
// that a plain sequential queue would explain.

#include <array>
#include <atomic>
#include <barrier>
#include <cstdint>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "drover/queues/boost_queue.h"
#include "drover/queues/lock_free_queue.h"
#include "drover/queues/mutex_queue.h"
#include "drover/queues/ring_queue.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

constexpr size_t kThreads = 3;
constexpr size_t kCapacity = 2;

enum class Kind : uint8_t { kPush, kPop, kEmpty, kClose };

struct Call {
  Kind kind;
  int argument = 0;
  int result = 0;  // A bool, or the popped item, or 0 for none.
  int start = 0;
  int end = 0;
};

using History = std::array<std::vector<Call>, kThreads>;

struct Sequential {
  int Apply(const Call& call) {
    if (call.kind == Kind::kEmpty) return items.empty();
    if (call.kind == Kind::kClose) closed = true;
    if (call.kind == Kind::kPush && !closed && items.size() < kCapacity) {
      items.push_back(call.argument);
      return 1;
    }
    if (call.kind != Kind::kPop || items.empty()) return 0;
    const int item = items.front();
    items.erase(items.begin());
    return item;
  }

  std::vector<int> items;
  bool closed = false;
};

// Tries each thread's next call as the one that took effect first.
bool Linearizable(const History& history,
                  std::array<size_t, kThreads> next = {},
                  const Sequential& queue = {}) {
  bool all_placed = true;
  for (size_t t = 0; t < kThreads; ++t) {
    if (next[t] == history[t].size()) continue;
    all_placed = false;
    const Call& call = history[t][next[t]];
    bool may_be_first = true;
    for (size_t other = 0; other < kThreads; ++other) {
      may_be_first &= next[other] == history[other].size() ||
                      history[other][next[other]].end > call.start;
    }
    Sequential after = queue;
    if (!may_be_first || after.Apply(call) != call.result) continue;
    ++next[t];
    if (Linearizable(history, next, after)) return true;
    --next[t];
  }
  return all_placed;
}

template <class Q>
void Perform(Q& queue, Call& call, std::atomic<int>& clock) {
  call.start = ++clock;
  if (call.kind == Kind::kPush) call.result = queue.TryPush(int{call.argument});
  if (call.kind == Kind::kPop) call.result = queue.TryPop().value_or(0);
  if (call.kind == Kind::kEmpty) call.result = queue.empty();
  if (call.kind == Kind::kClose) queue.Close();
  call.end = ++clock;
}

// The seed of the first history that cannot be explained.
template <class Q>
std::optional<int> FindViolation(int histories) {
  std::optional<int> violation;
  std::optional<Q> queue;
  History history;
  std::atomic<int> clock = 0;
  int seed = 0;
  const auto check_and_plan = [&]() noexcept {
    if (!Linearizable(history)) violation = seed;
    std::minstd_rand random(static_cast<uint32_t>(++seed));
    queue.emplace(kCapacity);
    int item = 0;
    for (std::vector<Call>& calls : history) {
      calls.resize(8);
      for (Call& call : calls) {
        const uint64_t dice = random() % 64;
        call = {dice < 28   ? Kind::kPush
                : dice < 56 ? Kind::kPop
                : dice < 63 ? Kind::kEmpty
                            : Kind::kClose,
                ++item};
      }
    }
  };
  std::barrier between(kThreads, check_and_plan);
  std::atomic<size_t> arrived = 0;
  std::array<std::jthread, kThreads> threads;
  for (size_t t = 0; t < kThreads; ++t) {
    threads[t] = std::jthread([&, t] {
      for (between.arrive_and_wait(); !violation && seed <= histories;
           between.arrive_and_wait()) {
        // A barrier wakes its threads too far apart for their calls to overlap.
        ++arrived;
        AwaitTrue(
            [&] { return arrived >= kThreads * static_cast<size_t>(seed); });
        for (Call& call : history[t]) Perform(*queue, call, clock);
      }
    });
  }
  threads = {};
  return violation;
}

template <class Q>
class Linearizability : public ::testing::Test {};
using Queues = ::testing::Types<LockFreeQueue<int, 2>, RingQueue<int>,
                                MutexQueue<int>, BoostQueue<int>>;
TYPED_TEST_SUITE(Linearizability, Queues);

TYPED_TEST(Linearizability, EveryRecordedHistoryHasASequentialOrder) {
  EXPECT_EQ(FindViolation<TypeParam>(Reps(10'000)), std::nullopt);
}

// Like a textbook ring, it says that it is empty while a push is under way.
struct Impatient : MutexQueue<int> {
  using MutexQueue::MutexQueue;

  bool TryPush(int item) {
    ++pushing;
    std::this_thread::yield();
    const bool pushed = MutexQueue::TryPush(int{item});
    --pushing;
    return pushed;
  }

  std::optional<int> TryPop() {
    return pushing > 0 ? std::nullopt : MutexQueue::TryPop();
  }

  std::atomic<int> pushing = 0;
};

TEST(LinearizabilityCheck, CatchesAQueueThatGivesUpOnABusyPeer) {
  EXPECT_NE(FindViolation<Impatient>(1'000'000), std::nullopt);
}

}  // namespace
}  // namespace drover::testing
