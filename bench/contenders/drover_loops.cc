#include <cstdint>
#include <functional>

#include "bench/rows/loop_rows.h"
#include "drover/scheduler/fixed_pool.h"
#include "drover/scheduler/parallel_for.h"
#include "drover/scheduler/parallel_reduce.h"
#include "drover/scheduler/parallel_sort.h"
#include "drover/scheduler/work_stealing_pool.h"

namespace drover::bench {
namespace {

// The loops are called from a worker, or from `kOutside` the pool.
template <class P, bool kOutside = false>
class Loops {
 public:
  explicit Loops(int threads) : pool_(threads) {}

  int64_t Run(auto f) { return kOutside ? f() : pool_.Submit(f).Get().value(); }

  // Errors are ignored here, since the row's check of its result would show
  // one.
  void For(int64_t count, auto f) {
    ParallelFor(pool_, 0, count, f).IgnoreError();
  }
  void Sort(auto& items) { ParallelSort(pool_, items).IgnoreError(); }
  uint32_t Sum(const Keys& keys) {
    return ParallelReduce(pool_, keys, uint32_t{0}, std::plus<>()).value();
  }

 private:
  P pool_;
};

const bool kEntered[] = {
    EnterShortLoops<Loops<WorkStealingPool<>>>("stealing", Side::kDrover),
    EnterShortLoops<Loops<FixedPool<>>>("fixed", Side::kDrover),
    EnterShortLoops<Loops<FixedPool<>, true>>("fixed, outside", Side::kDrover),
    EnterLoops<Loops<WorkStealingPool<>>>("stealing", Side::kDrover),
    EnterLoops<Loops<FixedPool<>>>("fixed", Side::kDrover),
};

}  // namespace
}  // namespace drover::bench
