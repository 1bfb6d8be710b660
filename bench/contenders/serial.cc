// Plain calls on one thread: what the parallel rows cost with no runtime.

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "bench/rows/fork_join_rows.h"
#include "bench/rows/loop_rows.h"
#include "bench/rows/program_rows.h"

namespace drover::bench {
namespace {

struct SerialLoops : Serial {
  using Serial::Serial;

  void For(int64_t count, auto f) {
    for (int64_t i = 0; i < count; ++i) f(i);
  }

  void Execute(auto f) { f(); }

  void Sort(auto& items) { std::sort(items.begin(), items.end()); }

  uint32_t Sum(const Keys& keys) {
    return std::reduce(keys.begin(), keys.end());
  }
};

const bool kEntered[] = {
    EnterShortLoops<SerialLoops>("serial", Side::kReference),
    EnterWork<SerialLoops>("serial", Side::kReference),
    EnterForkJoin<Serial>("serial", Side::kReference),
    EnterLoops<SerialLoops>("serial", Side::kReference),
};

}  // namespace
}  // namespace drover::bench
