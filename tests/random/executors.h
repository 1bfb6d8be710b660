#ifndef DROVER_TESTS_RANDOM_EXECUTORS_H_
#define DROVER_TESTS_RANDOM_EXECUTORS_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "drover/drover.h"
#include "tests/random/foreign_loop.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"

namespace drover::random_test {

// The executors of one run of a program. Their handles stay usable after a
// disturbance has destroyed a pool.
class Executors {
 public:
  explicit Executors(Oracle& oracle);

  const Executor& handle(int index) const { return EntryOf(index).handle; }
  const ScheduledExecutor& timers(int index) const {
    return *EntryOf(index).timers;
  }

  // Does nothing if the pool is already destroyed. It is thread-safe.
  void Apply(const Disturbance& disturbance);

  // Drains the executors, checks their counts and destroys them.
  void Finish();

 private:
  struct Entry {
    Executor handle;
    std::optional<ScheduledExecutor> timers = {};
    std::shared_ptr<Pool> pool = {};  // Guarded by `mutex_`.
  };

  const Entry& EntryOf(int index) const {
    return entries_[static_cast<size_t>(index)];
  }

  std::function<void(const absl::Status&)> NewErrorHandler();
  ContextHooks NewContextHooks() const;
  Entry NewPool(int index);
  Entry NewEventLoop(int index);
  Entry NewManualExecutor(int index);
  std::shared_ptr<Pool> SharePool(int index);
  void ReleasePool(int index);
  void Shutdown(Pool& pool, int index);
  void AwaitTermination(Pool& pool, int index);
  void Pause(Pool& pool, const Disturbance& disturbance);
  void Dump() const;
  void AwaitLoopsAtRest() const;

  Oracle& oracle_;
  std::mutex mutex_;
  std::map<int, ForeignLoop> loops_;  // The key is the executor's index.
  std::vector<Entry> entries_;
  std::jthread manual_thread_;  // Owns the ManualExecutor and moves its clock.
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_EXECUTORS_H_
