#include <array>
#include <cstddef>
#include <cstdint>
#include <future>
#include <utility>
#include <vector>

#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/pipeline.hpp>
#include <taskflow/algorithm/sort.hpp>
#include <taskflow/taskflow.hpp>

#include "bench/rows/cost_rows.h"
#include "bench/rows/flow_rows.h"
#include "bench/rows/fork_join_rows.h"
#include "bench/rows/loop_rows.h"

namespace drover::bench {
namespace {

class Taskflow {
 public:
  explicit Taskflow(int threads) : executor_(static_cast<size_t>(threads)) {
    current_ = &executor_;
  }

  void Execute(auto f) { executor_.silent_async(std::move(f)); }
  std::future<int64_t> Submit(auto f) { return executor_.async(std::move(f)); }
  static int64_t Get(std::future<int64_t>& future) { return future.get(); }

  int64_t Chain(int64_t links) {
    int64_t value = 0;
    tf::AsyncTask last = executor_.silent_dependent_async([] {});
    for (int64_t i = 0; i < links; ++i) {
      last = executor_.silent_dependent_async([&value] { ++value; }, last);
    }
    executor_.wait_for_all();
    return value;
  }

  int64_t Run(auto f) { return Submit(f).get(); }

  // The last branch runs in place, as Taskflow's documentation advises.
  static void Both(auto a, auto b) {
    tf::TaskGroup group = current_->task_group();
    group.silent_async(a);
    b();
    group.corun();
  }

  static void Each(int n, const auto& f) {
    if (n == 1) return f(0);
    tf::TaskGroup group = current_->task_group();
    for (int i = 1; i < n; ++i) group.silent_async([&f, i] { f(i); });
    f(0);
    group.corun();
  }

  // Its default partitioner does badly on skew, and the dynamic one on light
  // items unless it is given a chunk size. This size suits both rows.
  void For(int64_t count, auto f) {
    tf::Taskflow flow;
    flow.for_each_by_index(
        tf::IndexRange<int64_t>(0, count, 1),
        [f](const tf::IndexRange<int64_t>& range) {
          const int64_t end = range.end();
          for (int64_t i = range.begin(); i < end; ++i) f(i);
        },
        tf::DynamicPartitioner<>(static_cast<size_t>(count / 256 + 1)));
    executor_.corun(flow);
  }

  void Sort(auto& items) {
    tf::Taskflow flow;
    flow.sort(items.begin(), items.end());
    executor_.corun(flow);
  }

 private:
  static inline tf::Executor* current_ = nullptr;
  tf::Executor executor_;
};

class TaskflowFlow {
 public:
  explicit TaskflowFlow(int threads)
      : executor_(static_cast<size_t>(threads)) {}

  void Build(const Shape& shape, auto body) {
    flow_.clear();
    std::vector<tf::Task> nodes;
    nodes.reserve(shape.nodes);
    for (size_t i = 0; i < shape.nodes; ++i) {
      nodes.push_back(flow_.emplace([body, i] { body(i); }));
    }
    for (const auto& [before, after] : shape.edges)
      nodes[before].precede(nodes[after]);
  }

  void Run() { executor_.run(flow_).wait(); }

  // Its pipelines leave the items to the user, who keeps one for each line.
  void Pipe(int64_t items, auto first, auto middle, auto last) {
    std::array<tf::CachelineAligned<uint64_t>, kItemsInFlight> lines = {};
    auto read = [&](tf::Pipeflow& at) {
      const auto index = static_cast<int64_t>(at.token());
      if (index == items) return at.stop();
      lines[at.line()].data = first(index);
    };
    auto change = [&](tf::Pipeflow& at) {
      lines[at.line()].data = middle(lines[at.line()].data);
    };
    auto write = [&](tf::Pipeflow& at) { last(lines[at.line()].data); };
    tf::Pipeline pipeline(kItemsInFlight,
                          tf::Pipe(tf::PipeType::SERIAL, std::move(read)),
                          tf::Pipe(tf::PipeType::PARALLEL, std::move(change)),
                          tf::Pipe(tf::PipeType::SERIAL, std::move(write)));
    tf::Taskflow flow;
    flow.composed_of(pipeline);
    executor_.run(flow).wait();
  }

 private:
  tf::Executor executor_;
  tf::Taskflow flow_;
};

const bool kEntered[] = {
    EnterFlow<TaskflowFlow>("Taskflow", Side::kPeer),
    EnterPoolEverywhere<Taskflow>("Taskflow", Side::kPeer),
    NoteVersion("Taskflow", tf::version()),
    EnterLoops<Taskflow>("Taskflow", Side::kPeer),
    EnterForkJoin<Taskflow>("Taskflow", Side::kPeer),
};

}  // namespace
}  // namespace drover::bench
