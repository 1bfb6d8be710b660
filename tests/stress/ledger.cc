#include "tests/stress/ledger.h"

#include <cstdint>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace drover::stress {

std::string Ledger::Audit(const PoolStats& stats, const Facts& facts) const {
  int64_t ran = 0;
  int64_t in_caller = 0;
  for (const Entry& entry :
       std::span(entries_).first(static_cast<size_t>(opened()))) {
    if (entry.runs_ > 1) return "a task ran twice";
    if (entry.ends_ != 1) return "a callable was not destroyed exactly once";
    if (entry.must_run_ && !entry.ran()) return "an accepted task was lost";
    if (entry.must_not_run_ && entry.ran()) return "a task ran after all";
    ran += entry.runs_;
    in_caller += entry.in_caller_ ? 1 : 0;
  }
  // A worker may be the caller too, and a cancelled task that is given to its
  // caller does not run.
  const bool adds_up =
      stats.threads == 0 && stats.active == 0 && stats.queued == 0 &&
      stats.completed <= ran - in_caller + facts.unlisted &&
      stats.completed + stats.ran_in_caller >= ran - facts.on_strand &&
      stats.handed_back == facts.handed_back &&
      stats.submitted <= opened() + facts.unlisted &&
      stats.submitted >= opened() - facts.may_be_withheld;
  if (adds_up) return "";
  return absl::StrFormat(
      "Stats() disagrees with the ledger: %d tasks, of which up to %d "
      "withheld, "
      "%d ran, %d on no worker, %d handed back",
      opened(), facts.may_be_withheld, ran, in_caller, facts.handed_back);
}

std::string Describe(const PoolStats& stats) {
  return absl::StrCat(
      "threads=", stats.threads, " active=", stats.active,
      " blocked=", stats.blocked, " queued=", stats.queued,
      " timers=", stats.timers, " submitted=", stats.submitted,
      " completed=", stats.completed, " rejected=", stats.rejected,
      " ran_in_caller=", stats.ran_in_caller, " evicted=", stats.evicted,
      " expired=", stats.expired, " shed=", stats.shed,
      " cancelled=", stats.cancelled, " handed_back=", stats.handed_back);
}

}  // namespace drover::stress
