#include <cstdint>

#include "bench/fork_join_rows.h"
#include "drover/scheduler/join.h"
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
    Halve<Stealing>(0, n, f);
  }

 private:
  WorkStealingPool<> pool_;
};

const bool kEntered = EnterForkJoin<Stealing>("stealing", Side::kDrover);

}  // namespace
}  // namespace drover::bench
