#include <cstddef>
#include <cstdint>
#include <future>
#include <utility>

#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/sort.hpp>
#include <taskflow/taskflow.hpp>

#include "bench/rows/cost_rows.h"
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

  void Sort(Keys& keys) {
    tf::Taskflow flow;
    flow.sort(keys.begin(), keys.end());
    executor_.corun(flow);
  }

 private:
  static inline tf::Executor* current_ = nullptr;
  tf::Executor executor_;
};

const bool kEntered[] = {
    EnterPoolEverywhere<Taskflow>("Taskflow", Side::kPeer),
    NoteVersion("Taskflow", tf::version()),
    EnterLoops<Taskflow>("Taskflow", Side::kPeer),
    EnterForkJoin<Taskflow>("Taskflow", Side::kPeer),
};

}  // namespace
}  // namespace drover::bench
