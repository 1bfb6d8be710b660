#include <cstdint>

#include "bench/rows/fork_join_rows.h"
#include "bench/rows/loop_rows.h"
#include "drover/scheduler/fixed_pool.h"
#include "drover/scheduler/join.h"
#include "drover/scheduler/parallel_for.h"
#include "drover/scheduler/parallel_sort.h"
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

template <class P>
class Loops {
 public:
  explicit Loops(int threads) : pool_(threads) {}

  int64_t Run(auto f) { return pool_.Submit(f).Get().value(); }

  // Errors are ignored here, since the row's check of its result would show
  // one.
  void For(int64_t count, auto f) {
    ParallelFor(pool_, 0, count, f).IgnoreError();
  }
  void Sort(Keys& keys) { ParallelSort(pool_, keys).IgnoreError(); }

 private:
  P pool_;
};

const bool kEntered[] = {
    EnterForkJoin<Stealing>("stealing", Side::kDrover),
    EnterLoops<Loops<WorkStealingPool<>>>("stealing", Side::kDrover),
    EnterLoops<Loops<FixedPool<>>>("fixed", Side::kDrover),
};

}  // namespace
}  // namespace drover::bench
