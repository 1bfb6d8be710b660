// Replays recordings of java.util.concurrent.ThreadPoolExecutor on ThreadPool,
// with each queue. tests/data/README.md has the format.

#include <chrono>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "drover/drover.h"
#include "drover/queues/boost_queue.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

using Words = std::vector<std::string>;

struct Scenario {
  std::map<std::string, std::string> setup;
  std::vector<std::string> lines;
};

std::vector<Scenario> ReadScenarios() {
  std::vector<Scenario> scenarios;
  std::ifstream file("tests/data/pool.trace");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("scenario")) {
      Scenario& scenario = scenarios.emplace_back();
      for (const absl::string_view word : absl::StrSplit(line, ' ')) {
        scenario.setup.insert(absl::StrSplit(word, '='));
      }
    } else if (!line.starts_with('#') && line != "end") {
      scenarios.back().lines.push_back(line);
    }
  }
  return scenarios;
}

template <class Ids>
std::string List(const Ids& ids) {
  return ids.empty() ? "-" : absl::StrJoin(ids, ",");
}

class Replay {
 public:
  Replay(std::unique_ptr<Pool> pool, bool aborts)
      : aborts_(aborts), pool_(std::move(pool)) {}

  ~Replay() {
    for (auto& [id, gate] : gates_) gate.Open();
  }

  // Does the step, and returns its outcome as the trace would word it.
  std::string Do(const Words& step) {
    if (step[0] == "post") return Post(std::stoi(step[1]));
    if (step[0] == "prestart") {
      return pool_->Prestart() ? "started" : "not_started";
    }
    if (step[0] == "shutdown_now") {
      dropped_.clear();
      for (Task& task : pool_->ShutdownNow()) task = Task();
      return "returned " + List(dropped_);
    }
    if (step[0] == "finish") gates_[std::stoi(step[1])].Open();
    if (step[0] == "shutdown") pool_->Shutdown();
    if (step[0] == "resize") {
      EXPECT_OK(pool_->Reconfigure({.core_threads = std::stoi(step[1]),
                                    .max_threads = std::stoi(step[2])}));
    }
    return "ok";
  }

  // The pool's state once it is `expected`, or after a long wait for that.
  std::string AwaitState(const std::string& expected) {
    const auto give_up =
        std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (State() != expected && std::chrono::steady_clock::now() < give_up) {
      std::this_thread::yield();
    }
    return State();
  }

 private:
  std::string Post(int id) {
    const std::thread::id poster = std::this_thread::get_id();
    dropped_.clear();
    ran_in_caller_ = false;
    const absl::Status status =
        pool_->Execute([=, this, &gate = gates_[id],
                        guard = OnDestruction([=, this] {
                          if (std::this_thread::get_id() == poster) {
                            dropped_.push_back(id);
                          }
                        })] {
          if (std::this_thread::get_id() == poster) {
            ran_in_caller_ = true;
          } else {
            RunUntilFinished(id, gate);
          }
        });
    if (pool_->state() != PoolState::kRunning) {
      // Where the JDK drops the task silently, Drover says so.
      EXPECT_EQ(CodeOf(status), Code::kFailedPrecondition);
      return aborts_ ? "rejected" : "discarded";
    }
    if (CodeOf(status) == Code::kResourceExhausted) return "rejected";
    EXPECT_OK(status);
    if (ran_in_caller_) return "ran_in_caller";
    if (dropped_.empty()) return "accepted";
    return dropped_[0] == id ? "discarded" : "evicted " + List(dropped_);
  }

  void RunUntilFinished(int id, Gate& gate) {
    std::unique_lock lock(mutex_);
    running_.insert(id);
    lock.unlock();
    gate.Pass();
    lock.lock();
    running_.erase(id);
  }

  std::string State() {
    constexpr const char* kStates[] = {"running", "shutdown", "terminated"};
    const PoolStats stats = pool_->Stats();
    const std::lock_guard lock(mutex_);
    return absl::StrCat("running=", List(running_), " queued=", stats.queued,
                        " threads=", stats.threads,
                        " completed=", stats.completed,
                        " state=", kStates[static_cast<int>(pool_->state())]);
  }

  const bool aborts_;
  std::map<int, Gate> gates_;
  std::vector<int> dropped_;  // Destroyed on the posting thread.
  bool ran_in_caller_ = false;
  std::mutex mutex_;
  std::set<int> running_;
  std::unique_ptr<Pool> pool_;
};

template <class Q>
std::unique_ptr<Pool> MakePool(const std::string& policy,
                               const PoolOptions& options) {
  if (policy == "abort") return std::make_unique<ThreadPool<Q>>(options);
  if (policy == "discard") {
    return std::make_unique<ThreadPool<Q, Discard>>(options);
  }
  if (policy == "caller_runs") {
    return std::make_unique<ThreadPool<CallerRuns, Q>>(options);
  }
  return std::make_unique<ThreadPool<Q, DiscardOldest>>(options);
}

template <class Q>
class JdkTrace : public ::testing::Test {};
using Queues = ::testing::Types<LockFreeQueue<Task>, RingQueue<Task>,
                                MutexQueue<Task>, BoostQueue<Task>>;
TYPED_TEST_SUITE(JdkTrace, Queues);

TYPED_TEST(JdkTrace, EveryScenarioMatchesLineForLine) {
  std::vector<Scenario> scenarios = ReadScenarios();
  ASSERT_EQ(scenarios.size(), 150);
  int number = 0;
  for (auto& [setup, lines] : scenarios) {
    SCOPED_TRACE(absl::StrCat("scenario ", ++number));
    const bool unbounded = setup["queue"] == "unbounded";
    if (unbounded && !TypeParam::kGrows) continue;
    Replay replay(MakePool<TypeParam>(
                      setup["policy"],
                      {.core_threads = std::stoi(setup["core"]),
                       .max_threads = std::stoi(setup["max"]),
                       .queue_capacity =
                           unbounded ? kUnbounded : std::stoi(setup["queue"]),
                       .keep_alive = kForever}),
                  setup["policy"] == "abort");
    for (const std::string& line : lines) {
      const Words step = absl::StrSplit(line, " -> ");
      const Words result = absl::StrSplit(step[1], " | ");
      ASSERT_EQ(replay.Do(absl::StrSplit(step[0], ' ')), result[0]) << line;
      ASSERT_EQ(replay.AwaitState(result[1]), result[1]) << line;
    }
  }
}

}  // namespace
}  // namespace drover::testing
