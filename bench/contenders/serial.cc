// Plain calls on one thread: what the parallel rows cost with no runtime.

#include <cstdint>

#include "bench/fork_join_rows.h"

namespace drover::bench {
namespace {

struct Serial {
  explicit Serial(int /*threads*/) {}

  int64_t Run(auto f) { return f(); }

  static void Both(auto a, auto b) {
    a();
    b();
  }

  static void Each(int n, auto f) {
    for (int i = 0; i < n; ++i) f(i);
  }
};

const bool kEntered = EnterForkJoin<Serial>("serial", Side::kReference);

}  // namespace
}  // namespace drover::bench
