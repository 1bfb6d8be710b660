// One pool's life under stress: producers submit, cancel, nest and reconfigure
// until one of them shuts it down.

#ifndef DROVER_TESTS_STRESS_ROUND_H_
#define DROVER_TESTS_STRESS_ROUND_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "drover/drover.h"
#include "tests/stress/ledger.h"
#include "tests/stress/subjects.h"

namespace drover::stress {

class Round {
 public:
  // The seed decides what is done. The order in which threads do it varies.
  Round(uint64_t seed, int64_t max_tasks);

  // Ends the process with a report if anything is wrong.
  void Run();

  [[noreturn]] void Fail(const std::string& problem) const;

  int64_t tasks() const { return ledger_.opened(); }
  PoolStats Stats() const { return executor_.Stats(); }

 private:
  static constexpr int kMaxDepth = 3;

  struct Pending {
    Future<void> future;
    Ledger::Entry* entry;
    // Whether the future is the task's own, rather than of something built on
    // it that may fail or give up although the task runs.
    bool direct = true;
  };

  // The body of a task, which may act in turn.
  auto Body(Ledger::Entry& entry, Random& random, int depth);

  void Produce(uint64_t seed, bool ends_the_round);

  // Does one thing at random. Returns false once the ledger is full.
  bool Act(Random& random, std::vector<Pending>& pending, int depth);
  void Execute(Ledger::Entry& entry, Random& random, int depth);
  void SubmitChain(Ledger::Entry& entry, Random& random,
                   std::vector<Pending>& pending, int depth);
  void SpawnGroup(Ledger::Entry& entry, Random& random, int depth);
  void Nest(uint64_t seed, int depth);
  void Settle(std::vector<Pending>& pending, Random& random);
  void End();

  // These are defined in round_compose.cc. The futures that they return succeed
  // only if the entry's task has run.
  void Compose(Ledger::Entry& entry, Random& random,
               std::vector<Pending>& pending, int depth);
  Future<void> Combine(Ledger::Entry& entry, Random& random, int depth);
  Future<void> Delay(Ledger::Entry& entry, Random& random);
  void Repeat(Ledger::Entry& entry, Random& random);
  void Loop(Ledger::Entry& entry, Random& random);

  const uint64_t seed_;
  Random random_;
  Subject subject_;
  const Executor executor_;
  const Strand strand_;
  int strand_runs_ = 0;  // Guarded only by running on `strand_`.
  // The chance in 1,000 that an action is a plain Execute.
  const int plain_odds_;
  Ledger ledger_;
  const int ending_;  // Shutdown, ShutdownNow, or one and then the other.
  const int64_t end_after_;

  std::atomic<int64_t> may_be_withheld_{0};
  std::atomic<int64_t> unlisted_{0};
  int64_t handed_back_ = 0;
};

inline auto Round::Body(Ledger::Entry& entry, Random& random, int depth) {
  const bool nests = depth < kMaxDepth && Roll(random, 1'000) >= plain_odds_ &&
                     Roll(random, 4) == 0;
  return
      [this, stub = Ledger::Stub(entry), seed = nests ? random() : 0, depth] {
        stub.NoteRun(executor_.WorkerIndex().has_value());
        if (seed != 0) Nest(seed, depth + 1);
      };
}

}  // namespace drover::stress

#endif  // DROVER_TESTS_STRESS_ROUND_H_
