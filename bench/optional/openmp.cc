#include <cstdint>
#include <iterator>

#include "bench/rows/loop_rows.h"

// From OpenMP 5.0. A compiler's omp.h need not be one that the linter can read.
extern "C" int omp_pause_resource_all(int kind);

namespace drover::bench {
namespace {

class OpenMp {
 public:
  explicit OpenMp(int threads) : threads_(threads) {}

  // This ends its threads, so that they cannot spin into the next trial.
  ~OpenMp() {
    constexpr int kSoft = 1;
    omp_pause_resource_all(kSoft);
  }

  int64_t Run(auto f) { return f(); }

  void For(int64_t count, auto f) {
#pragma omp parallel for num_threads(threads_) firstprivate(f)
    for (int64_t i = 0; i < count; ++i) f(i);
  }

  uint32_t Sum(const Keys& keys) {
    const uint32_t* const data = keys.data();
    const int64_t count = std::ssize(keys);
    uint32_t sum = 0;
#pragma omp parallel for num_threads(threads_) reduction(+ : sum)
    for (int64_t i = 0; i < count; ++i) sum += data[i];
    return sum;
  }

 private:
  const int threads_;
};

const bool kEntered[] = {EnterShortLoops<OpenMp>("OpenMP", Side::kPeer)};

}  // namespace
}  // namespace drover::bench
