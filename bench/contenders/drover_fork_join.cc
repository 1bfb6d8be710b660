#include <cstdint>
#include <optional>

#include "bench/rows/fork_join_rows.h"
#include "drover/scheduler/join.h"
#include "drover/scheduler/task_group.h"
#include "drover/scheduler/work_stealing_pool.h"

namespace drover::bench {
namespace {

class Stealing {
 public:
  explicit Stealing(int threads) : pool_(threads) {}

  template <class F>
  int64_t Run(F f) {
    return pool_.Submit(f).Get().value();
  }

  template <class A, class B>
  static void Both(A a, B b) {
    Join(a, b);
  }

  template <class F>
  static void Each(int n, const F& f) {
    EachByBoth<Stealing>(n, f);
  }

 private:
  WorkStealingPool<> pool_;
};

class Groups {
 public:
  explicit Groups(int threads) : pool_(threads) { executor_.emplace(pool_); }
  ~Groups() { executor_.reset(); }

  int64_t Run(auto f) { return pool_.Submit(f).Get().value(); }

  static void Both(auto a, auto b) {
    TaskGroup group(*executor_);
    group.Spawn(b);
    a();
    group.Wait().IgnoreError();
  }

  static void SpawnEach(int n, const auto& f) {
    TaskGroup group(*executor_);
    for (int i = 0; i < n; ++i) group.Spawn([&f, i] { f(i); });
    group.Wait().IgnoreError();
  }

  static void Each(int n, const auto& f) {
    TaskGroup group(*executor_);
    for (int i = 1; i < n; ++i) group.Spawn([&f, i] { f(i); });
    f(0);
    group.Wait().IgnoreError();
  }

  static void WithGroup(auto f) {
    TaskGroup group(*executor_);
    f([&group](auto task) { group.Spawn(task); });
    group.Wait().IgnoreError();
  }

 private:
  static inline std::optional<Executor> executor_;
  WorkStealingPool<> pool_;
};

const bool kEntered[] = {
    EnterGroups<Groups>("stealing", Side::kDrover),
    EnterForkJoin<Stealing>("stealing", Side::kDrover),
};

}  // namespace
}  // namespace drover::bench
