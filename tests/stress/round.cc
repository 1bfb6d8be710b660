#include "tests/stress/round.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"

namespace drover::stress {
namespace {

constexpr int64_t kSmallRound = 1'000;

// A round gets fewer tasks the more each one costs, so that all kinds of round
// take a similar share of the time. In a small pool, most tasks cost a sleep
// and a wake-up, as do most actions other than Execute.
size_t RollSize(Random& random, const Subject& subject, int plain_odds,
                int64_t max_tasks) {
  const PoolOptions options = subject.pool->options();
  const bool roomy = options.queue_capacity >= 300;
  const int64_t cost = (roomy ? 1 : 64) + (1'000 - plain_odds) / 16;
  const int64_t most =
      std::max(max_tasks / cost, std::min(max_tasks, kSmallRound));
  return 1 + random() % static_cast<size_t>(most);
}

}  // namespace

Round::Round(uint64_t seed, int64_t max_tasks)
    : seed_(seed),
      random_(seed),
      subject_(random_),
      executor_(*subject_.pool),
      strand_(executor_, 8),
      plain_odds_(std::array{300, 900, 990, 999}[random_() % 4]),
      ledger_(RollSize(random_, subject_, plain_odds_, max_tasks)),
      ending_(Roll(random_, 3)),
      end_after_(Roll(random_, 2) == 0
                     ? kUnbounded
                     : Roll(random_, static_cast<int>(ledger_.capacity()))) {}

void Round::Run() {
  {
    std::vector<std::jthread> producers(1 + random_() % 4);
    for (std::jthread& producer : producers) {
      producer = std::jthread(&Round::Produce, this, random_(),
                              &producer == producers.data());
    }
  }
  if (Roll(random_, 2) == 0) {
    subject_.pool->AwaitTermination(absl::InfiniteDuration()).IgnoreError();
  }
  subject_.pool.reset();
  // The strand counts those of its own tasks that ShutdownNow returned.
  const int64_t from_pool = handed_back_ - strand_.Stats().handed_back;
  const std::string problem = ledger_.Audit(
      Stats(), {from_pool, may_be_withheld_, unlisted_, strand_runs_});
  if (!problem.empty()) Fail(problem);
}

void Round::Fail(const std::string& problem) const {
  absl::FPrintF(stderr, "FAILED with --seed=%d: %s\n  %s\n  state=%d %s\n",
                seed_, problem, subject_.description,
                static_cast<int>(executor_.state()), Describe(Stats()));
  std::abort();
}

void Round::Nest(uint64_t seed, int depth) {
  const auto branch = [this, depth](uint64_t own_seed) {
    Random random(own_seed);
    std::vector<Pending> pending;
    for (int i = Roll(random, 3); i > 0; --i) Act(random, pending, depth);
    Settle(pending, random);
  };
  if (seed % 16 == 0) {
    const BlockingRegion region;
    branch(seed);
  } else {
    Join([&] { branch(seed); }, [&] { branch(seed + 1); });
  }
}

void Round::Produce(uint64_t seed, bool ends_the_round) {
  Random random(seed);
  std::vector<Pending> pending;
  while (executor_.state() == PoolState::kRunning &&
         !(ends_the_round && tasks() > end_after_) && Act(random, pending, 0)) {
    if (pending.size() > random() % 64) Settle(pending, random);
    if (random() % std::max<size_t>(ledger_.capacity() / 4, 2'000) == 0) {
      subject_.pool->Reconfigure(subject_.RollNumbers(random)).IgnoreError();
    }
  }
  if (ends_the_round) End();
  Settle(pending, random);
}

void Round::End() {
  if (ending_ != 1) subject_.pool->Shutdown();
  if (ending_ != 0) handed_back_ = std::ssize(subject_.pool->ShutdownNow());
}

bool Round::Act(Random& random, std::vector<Pending>& pending, int depth) {
  Ledger::Entry* const entry = ledger_.Open();
  if (entry == nullptr) return false;
  const int action = Roll(random, 1'000) < plain_odds_
                         ? 0
                         : Roll(random, seed_ % 2 == 0 ? 8 : 12);
  if (action == 0) {
    Execute(*entry, random, depth);
  } else if (action == 1) {
    SubmitChain(*entry, random, pending, depth);
  } else if (action == 2) {
    SpawnGroup(*entry, random, depth);
    // Only odd rounds compose, since that makes the audit's counts less exact.
  } else if (action >= 8) {
    Compose(*entry, random, pending, depth);
  } else if (action <= 4 && subject_.timers != nullptr) {
    // The pool's own workers set no timers, since they may outlast the pool
    // object.
    pending.push_back({depth > 0 ? executor_.Submit(Body(*entry, random, depth))
                                 : subject_.timers->Schedule(
                                       absl::Microseconds(Roll(random, 50)),
                                       Body(*entry, random, depth)),
                       entry});
  } else if (action == 5) {
    const absl::Duration brief = absl::Microseconds(Roll(random, 100));
    pending.push_back(
        {executor_.Submit(
             Body(*entry, random, depth),
             {.timeout = brief,
              .priority = static_cast<Priority>(Roll(random, 3)),
              .max_wait = brief,
              .on_drop =
                  [entry](const absl::Status&) { entry->ExpectRun(false); }}),
         entry});
  } else {
    pending.push_back({executor_.Submit(Body(*entry, random, depth)), entry});
  }
  return true;
}

void Round::Execute(Ledger::Entry& entry, Random& random, int depth) {
  Task task = Body(entry, random, depth);
  const bool trying = Roll(random, 8) == 0;
  const bool accepted =
      (trying ? executor_.TryExecute(task) : executor_.Execute(std::move(task)))
          .ok();
  if (trying && !accepted && entry.destroyed()) {
    Fail("TryExecute kept a refused task");
  }
  if (!accepted || (!subject_.discards && ending_ == 0)) {
    entry.ExpectRun(accepted);
  }
}

void Round::SubmitChain(Ledger::Entry& entry, Random& random,
                        std::vector<Pending>& pending, int depth) {
  Pending last = {executor_.Submit(Body(entry, random, depth)), &entry};
  for (int links = Roll(random, 4); links > 0; --links) {
    Ledger::Entry* const next = ledger_.Open();
    if (next == nullptr) break;
    ++may_be_withheld_;
    last = {std::move(last.future).Then(executor_, Body(*next, random, depth)),
            next};
  }
  pending.push_back(std::move(last));
}

void Round::SpawnGroup(Ledger::Entry& entry, Random& random, int depth) {
  TaskGroup group(executor_, {.max_in_flight = 1 + Roll(random, 8)});
  std::vector<Ledger::Entry*> entries;
  for (Ledger::Entry* next = &entry; next != nullptr;
       next = Roll(random, 4) == 0 ? nullptr : ledger_.Open()) {
    ++may_be_withheld_;
    entries.push_back(next);
    group.Spawn(Body(*next, random, depth));
  }
  if (Roll(random, 4) == 0) group.Cancel();
  const bool all_ran = group.Wait().ok();
  for (const Ledger::Entry* spawned : entries) {
    if (!spawned->destroyed()) Fail("a group's Wait returned early");
    if (all_ran && !spawned->ran()) Fail("a group hid a task that did not run");
  }
}

void Round::Settle(std::vector<Pending>& pending, Random& random) {
  const bool may_wait = !subject_.serial || !executor_.WorkerIndex();
  for (auto& [future, entry, direct] : pending) {
    const int way = Roll(random, 8);
    if (way == 0 && future.Cancel() && direct) entry->ExpectRun(false);
    if (way == 1 || !may_wait) continue;  // The future is dropped unread.
    const bool ok = future.Get().ok();
    if (!ok && !direct) continue;
    if (ok != entry->ran()) Fail("a future disagrees with its task");
    if (!entry->destroyed()) {
      Fail("a future was ready before its callable was gone");
    }
    entry->ExpectRun(ok);
  }
  pending.clear();
}

}  // namespace drover::stress
