#ifndef DROVER_RUNTIME_INTERNAL_SYNC_SKIP_COUNTER_H_
#define DROVER_RUNTIME_INTERNAL_SYNC_SKIP_COUNTER_H_

#include <algorithm>

namespace drover::internal {

// Makes a trial that keeps failing rare, such as a spin that ends in a sleep.
// Each failure in a row doubles the number of occasions that are skipped before
// the next trial, up to `kMostSkips`. Not thread-safe.
template <int kMostSkips>
class SkipCounter {
 public:
  // Called on each occasion for a trial.
  bool Skip() {
    if (skips_ == 0) return false;
    --skips_;
    return true;
  }

  void RecordTrial(bool succeeded) {
    skips_ = penalty_ = succeeded ? 0 : std::min(2 * penalty_ + 1, kMostSkips);
  }

  // Whether the latest trial has succeeded. It is false before the first.
  bool succeeded() const { return penalty_ == 0; }

 private:
  int penalty_ = 1;  // What `skips_` was set to after the latest trial.
  int skips_ = 0;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_SYNC_SKIP_COUNTER_H_
