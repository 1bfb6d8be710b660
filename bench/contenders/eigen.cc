// Eigen's thread pool. It has no futures, so a waiter spins on a flag.

#include <atomic>
#include <cstdint>
#include <unsupported/Eigen/CXX11/ThreadPool>
#include <utility>

#include "bench/rows/pool_rows.h"

namespace drover::bench {
namespace {

// Schedule runs a task on the calling thread if a worker's queue is full, and
// so is no peer in the rows that submit faster than the workers can run.
class EigenPool {
 public:
  explicit EigenPool(int threads) : pool_(threads) {}

  void Execute(auto f) { pool_.Schedule(std::move(f)); }

  std::atomic<int64_t>* Submit(auto f) {
    result_.store(-1, std::memory_order_relaxed);
    Execute([this, f] { result_.store(f(), std::memory_order_release); });
    return &result_;
  }

  static int64_t Get(std::atomic<int64_t>* flag) {
    while (flag->load(std::memory_order_acquire) < 0) {
    }
    return *flag;
  }

 private:
  alignas(128) std::atomic<int64_t> result_{0};
  alignas(128) Eigen::ThreadPool pool_;
};

const bool kEntered[] = {
    EnterPool<EigenPool, kRoundTripRow>("Eigen, spun flag", Side::kPeer),
    EnterExecute<EigenPool>("execute", "Eigen", Side::kReference),
};

}  // namespace
}  // namespace drover::bench
