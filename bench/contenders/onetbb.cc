#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <new>
#include <numeric>
#include <optional>
#include <utility>

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

#include "bench/rows/cost_rows.h"
#include "bench/rows/flow_rows.h"
#include "bench/rows/fork_join_rows.h"
#include "bench/rows/loop_rows.h"
#include "bench/rows/pool_rows.h"
#include "bench/rows/program_rows.h"
#include "bench/rows/queue_rows.h"

namespace drover::bench {
namespace {

// An arena of `threads`, of which `reserved` are callers and the rest workers.
// The workers are joined at the end, so they cannot spin into the next trial.
class Arena {
 protected:
  Arena(int threads, int reserved)
      : limit_(tbb::global_control::max_allowed_parallelism,
               static_cast<size_t>(threads + 1 - reserved)),
        arena_(threads, static_cast<unsigned>(reserved)) {}

  ~Arena() {
    arena_.terminate();
    tbb::finalize(scheduler_, std::nothrow);
  }

  tbb::task_scheduler_handle scheduler_{tbb::attach{}};
  tbb::global_control limit_;
  tbb::task_arena arena_;
};

// oneTBB has no futures, so it gets the standard ones.
struct TbbPool : Arena {
  explicit TbbPool(int threads) : Arena(threads, 0) {}

  void Execute(auto f) { arena_.enqueue(std::move(f)); }

  std::future<int64_t> Submit(auto f) {
    struct Job {
      void operator()() const { task(); }
      mutable std::packaged_task<int64_t()> task;
    } job{std::packaged_task<int64_t()>(f)};
    std::future<int64_t> future = job.task.get_future();
    Execute(std::move(job));
    return future;
  }

  static int64_t Get(std::future<int64_t>& future) { return future.get(); }
};

// Adds what oneTBB offers in place of nested submissions and continuations.
struct TbbPrograms : TbbPool {
  using TbbPool::TbbPool;
  ~TbbPrograms() {
    arena_.execute([this] { group.wait(); });
  }

  void ExecuteFromTask(auto f) { group.run(f); }

  int64_t Chain(int64_t links) {
    using Node = tbb::flow::continue_node<tbb::flow::continue_msg>;
    return arena_.execute([links] {
      int64_t value = 0;
      tbb::flow::graph graph;
      std::deque<Node> nodes;
      for (int64_t i = 0; i < links; ++i) {
        nodes.emplace_back(
            graph, [&value](tbb::flow::continue_msg /*go*/) { ++value; });
        if (i > 0) tbb::flow::make_edge(nodes.end()[-2], nodes.back());
      }
      nodes.front().try_put({});
      graph.wait_for_all();
      return value;
    });
  }

  tbb::task_group group;
};

// The least that a round trip can cost with oneTBB: the waiter never sleeps.
struct TbbSpunFlag : TbbPool {
  using TbbPool::TbbPool;

  std::atomic<int64_t>* Submit(auto f) {
    result.store(-1, std::memory_order_relaxed);
    Execute([this, f] { result.store(f(), std::memory_order_release); });
    return &result;
  }

  static int64_t Get(std::atomic<int64_t>* flag) {
    while (flag->load(std::memory_order_acquire) < 0) {
    }
    return *flag;
  }

  alignas(128) std::atomic<int64_t> result{0};
};

struct TbbForkJoin : Arena {
  explicit TbbForkJoin(int threads) : Arena(threads, 1) {}

  int64_t Run(auto f) { return arena_.execute(f); }
  static void Both(auto a, auto b) { tbb::parallel_invoke(a, b); }

  static void Each(int n, const auto& f) { EachByBoth<TbbForkJoin>(n, f); }

  void For(int64_t count, auto f) {
    tbb::parallel_for(tbb::blocked_range<int64_t>(0, count),
                      [f](const tbb::blocked_range<int64_t>& range) {
                        const int64_t end = range.end();
                        for (int64_t i = range.begin(); i < end; ++i) f(i);
                      });
  }

  void Sort(auto& items) { tbb::parallel_sort(items); }

  uint32_t Sum(const Keys& keys) {
    using Range = tbb::blocked_range<Keys::const_iterator>;
    const auto add = [](const Range& range, uint32_t sum) {
      return std::accumulate(range.begin(), range.end(), sum);
    };
    return tbb::parallel_reduce(Range(keys.begin(), keys.end()), uint32_t{0},
                                add, std::plus<>());
  }
};

struct TbbTaskGroup : TbbForkJoin {
  using TbbForkJoin::TbbForkJoin;

  static void Both(auto a, auto b) {
    tbb::task_group group;
    group.run(b);
    group.run_and_wait(a);
  }

  static void Each(int n, const auto& f) {
    if (n == 1) return f(0);
    tbb::task_group group;
    for (int i = 1; i < n; ++i) group.run([&f, i] { f(i); });
    group.run_and_wait([&f] { f(0); });
  }

  static void SpawnEach(int n, const auto& f) {
    tbb::task_group group;
    for (int i = 0; i < n; ++i) group.run([&f, i] { f(i); });
    group.wait();
  }

  static void WithGroup(auto f) {
    tbb::task_group group;
    f([&group](auto task) { group.run(task); });
    group.wait();
  }
};

class TbbFlow : Arena {
  using Message = tbb::flow::continue_msg;

 public:
  explicit TbbFlow(int threads) : Arena(threads, 1) {
    // A graph runs in the arena that it was made in.
    arena_.execute([this] { graph_.emplace(); });
  }

  void Build(const Shape& shape, auto body) {
    nodes_.clear();
    for (size_t i = 0; i < shape.nodes; ++i) {
      nodes_.emplace_back(*graph_, [body, i](Message /*go*/) { body(i); });
    }
    for (const auto& [before, after] : shape.edges) {
      tbb::flow::make_edge(nodes_[before], nodes_[after]);
    }
  }

  void Run() {
    nodes_.front().try_put({});
    graph_->wait_for_all();
  }

  void Pipe(int64_t items, auto first, auto middle, auto last) {
    constexpr tbb::filter_mode kInOrder = tbb::filter_mode::serial_in_order;
    int64_t next = 0;
    const auto read = [&](tbb::flow_control& control) -> uint64_t {
      if (next < items) return first(next++);
      control.stop();
      return 0;
    };
    arena_.execute([&] {
      tbb::parallel_pipeline(
          kItemsInFlight, tbb::make_filter<void, uint64_t>(kInOrder, read) &
                              tbb::make_filter<uint64_t, uint64_t>(
                                  tbb::filter_mode::parallel, middle) &
                              tbb::make_filter<uint64_t, void>(kInOrder, last));
    });
  }

 private:
  std::optional<tbb::flow::graph> graph_;
  std::deque<tbb::flow::continue_node<Message>> nodes_;
};

class TbbQueue {
 public:
  explicit TbbQueue(int64_t capacity) { queue_.set_capacity(capacity); }

  bool TryPush(int64_t item) { return queue_.try_push(item); }

  std::optional<int64_t> TryPop() {
    int64_t item = 0;
    return queue_.try_pop(item) ? std::optional(item) : std::nullopt;
  }

 private:
  tbb::concurrent_bounded_queue<int64_t> queue_;
};

const bool kEntered[] = {
    EnterPool<TbbPool>("oneTBB", Side::kPeer),
    EnterPrograms<TbbPrograms>("oneTBB", Side::kPeer),
    EnterCosts<TbbPool>("oneTBB", Side::kPeer),
    NoteVersion("oneTBB", TBB_VERSION_STRING),
    EnterPool<TbbSpunFlag, kRoundTripRow>("oneTBB, spun flag", Side::kPeer),
    EnterForkJoin<TbbForkJoin>("oneTBB", Side::kPeer),
    EnterForkJoin<TbbTaskGroup>("oneTBB, task_group", Side::kPeer),
    EnterLoops<TbbForkJoin>("oneTBB", Side::kPeer),
    EnterShortLoops<TbbForkJoin>("oneTBB", Side::kPeer),
    EnterGroups<TbbTaskGroup>("oneTBB", Side::kPeer),
    EnterClosures<TbbPool>("oneTBB", Side::kPeer),
    EnterAsPlainPeer<TbbPool>("oneTBB, plain"),
    EnterFlow<TbbFlow>("oneTBB", Side::kPeer),
    EnterFuturesWavefront<TbbFlow>("oneTBB, flow graph", Side::kPeer),
    EnterQueue<TbbQueue>("oneTBB", Side::kPeer),
};

}  // namespace
}  // namespace drover::bench
