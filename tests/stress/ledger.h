// Accounts for every task of a stress round, independently of the pool.

#ifndef DROVER_TESTS_STRESS_LEDGER_H_
#define DROVER_TESTS_STRESS_LEDGER_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/pool_stats.h"

namespace drover::stress {

class Ledger {
 public:
  class Entry {
   public:
    bool ran() const { return runs_.load(std::memory_order_relaxed) > 0; }
    bool destroyed() const { return ends_.load(std::memory_order_relaxed) > 0; }

    // Records whether the task must run or must not, going by what its
    // submitter was told. A task for which this is never called may do either.
    void ExpectRun(bool run) {
      (run ? must_run_ : must_not_run_).store(true, std::memory_order_relaxed);
    }

   private:
    friend class Ledger;

    std::atomic<uint8_t> runs_{0};
    std::atomic<uint8_t> ends_{0};
    bool in_caller_ = false;
    std::atomic<bool> must_run_{false};
    std::atomic<bool> must_not_run_{false};
  };

  // Each task's callable owns a Stub, which records the callable's destruction.
  class Stub {
   public:
    explicit Stub(Entry& entry) : entry_(&entry) {}

    void NoteRun(bool on_worker) const {
      entry_->in_caller_ = !on_worker;
      entry_->runs_.fetch_add(1, std::memory_order_relaxed);
    }

   private:
    struct End {
      void operator()(Entry* entry) const {
        entry->ends_.fetch_add(1, std::memory_order_relaxed);
      }
    };
    std::unique_ptr<Entry, End> entry_;
  };

  explicit Ledger(size_t capacity) : entries_(capacity) {}

  // A new entry, or null once the round has had its tasks.
  Entry* Open() {
    const size_t index = opened_.fetch_add(1, std::memory_order_relaxed);
    return index < entries_.size() ? &entries_[index] : nullptr;
  }

  size_t capacity() const { return entries_.size(); }

  int64_t opened() const {
    return static_cast<int64_t>(std::min(opened_.load(), entries_.size()));
  }

  // What the round knows besides the entries.
  struct Facts {
    int64_t handed_back;      // Tasks that ShutdownNow returned.
    int64_t may_be_withheld;  // Tasks that may never have reached the pool.
    // At most this many tasks reached the pool without an entry.
    int64_t unlisted;
    int64_t on_strand;  // Tasks that ran inside the strand's job.
  };

  // Returns a description of any count that does not add up, or an empty
  // string. The pool must be terminated.
  std::string Audit(const PoolStats& stats, const Facts& facts) const;

 private:
  std::vector<Entry> entries_;
  std::atomic<size_t> opened_{0};
};

std::string Describe(const PoolStats& stats);

}  // namespace drover::stress

#endif  // DROVER_TESTS_STRESS_LEDGER_H_
