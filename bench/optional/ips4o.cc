// IPS4o, a parallel sample sort. It starts its own threads for each sort.

#include <cstdint>
#include <functional>

#undef _OPENMP  // Otherwise its threads would spin into the next trial.
#include <ips4o.hpp>

#include "bench/rows/loop_rows.h"

namespace drover::bench {
namespace {

struct Ips4o {
  explicit Ips4o(int count) : threads(count) {}

  int64_t Run(auto f) { return f(); }

  void Sort(auto& items) {
    ips4o::parallel::sort(items.begin(), items.end(), std::less<>(), threads);
  }

  const int threads;
};

const bool kEntered[] = {EnterSorts<Ips4o>("ips4o", Side::kPeer)};

}  // namespace
}  // namespace drover::bench
