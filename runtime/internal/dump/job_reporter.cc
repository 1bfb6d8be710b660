#include "drover/runtime/internal/dump/job_reporter.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/internal/task/task_metadata.h"

namespace drover::internal {
namespace {

// A job shows this many steps at each end of a chain, and this many inputs of
// one future. Once it has kMostSteps, it shows no more inputs.
constexpr size_t kChainEnd = 12;
constexpr size_t kMostInputs = 8;
constexpr size_t kMostSteps = 100;

FutureCore::Inputs FuturesOf(const std::vector<ListedJob>& jobs) {
  FutureCore::Inputs futures;
  futures.reserve(jobs.size());
  for (const ListedJob& job : jobs) futures.push_back(job.future);
  return futures;
}

absl::string_view NameOf(const FutureCore& future) {
  const TaskMetadata* const metadata = future.metadata();
  return metadata != nullptr ? metadata->name : absl::string_view();
}

std::string WithName(std::string text, absl::string_view name) {
  if (!name.empty())
    absl::StrAppend(&text, " \"", absl::Utf8SafeCEscape(name), "\"");
  return text;
}

}  // namespace

std::vector<ListedJob> ListJobs(const std::vector<Executor>& executors) {
  std::vector<ListedJob> jobs;
  for (const Executor& executor : executors) {
    CoreOf(executor)->ForEachJobList(
        [&](const JobList& list) { list.Collect(jobs); });
  }
  std::unordered_set<FutureCore*> seen;
  std::erase_if(jobs, [&](const ListedJob& job) {
    return !seen.insert(job.future.get()).second;
  });
  std::ranges::stable_sort(jobs, std::greater(), &ListedJob::age);
  return jobs;
}

std::string JobTitle(size_t number, absl::string_view name) {
  return WithName(absl::StrCat("job ", number), name);
}

JobReporter::JobReporter(std::vector<ListedJob> listed)
    : listed_(std::move(listed)),
      graph_(FuturesOf(listed_)),
      owners_(graph_.size()) {
  FindJobs();
  for (const Index job : jobs_) {
    for (std::vector<Index> stack = {job}; !stack.empty();) {
      const AwaitGraph::Node& node = graph_[stack.back()];
      stack.pop_back();
      if (node.description.holder) continue;
      for (const Index input : node.inputs) {
        if (owners_[input] != 0) continue;
        owners_[input] = owners_[job];
        stack.push_back(input);
      }
    }
  }
}

// A coroutine that is not counted is a job too if no other is waiting for it,
// as after its caller has dropped its future.
void JobReporter::FindJobs() {
  std::vector<bool> awaited(graph_.size());
  for (Index node = 0; node < graph_.size(); ++node) {
    if (graph_[node].description.holder) continue;
    for (const Index input : graph_[node].inputs) awaited[input] = true;
  }
  // Such coroutines may also wait only for each other, through shared futures.
  for (const AwaitGraph::Cycle& cycle : graph_.cycles()) {
    const auto breaks_chain = [this](Index node) {
      return graph_[node].description.holder ||
             (node < listed_.size() && listed_[node].counted);
    };
    if (std::ranges::none_of(cycle, breaks_chain))
      awaited[std::ranges::min(cycle)] = false;
  }
  for (Index node = 0; node < listed_.size(); ++node) {
    const Description& description = graph_[node].description;
    const bool may_be_job =
        description.where.line != 0 || description.stands_for_job;
    if (!listed_[node].counted && (awaited[node] || !may_be_job)) continue;
    jobs_.push_back(node);
    owners_[node] = jobs_.size();
  }
}

bool JobReporter::IsJob(Index node) const {
  return owners_[node] != 0 && jobs_[owners_[node] - 1] == node;
}

std::string JobReporter::TitleOfOwner(Index node) const {
  if (owners_[node] == 0)
    return WithName("another job", NameOf(*graph_[node].future));
  return JobTitle(owners_[node], NameOf(*job(owners_[node] - 1).future));
}

SuspendedJob::Wait JobReporter::StepFor(Index index) const {
  const AwaitGraph::Node& node = graph_[index];
  const auto& [what, where, holder, settling, stands_for_job] =
      node.description;
  if (where.line != 0)
    return {.what = what, .file = where.file, .line = where.line};
  if (what.empty()) return {};
  if (!holder || node.inputs.empty())
    return {.what = WithName(what, NameOf(*node.future))};
  return {.what =
              absl::StrCat(what, ", held by ", TitleOfOwner(node.inputs[0]))};
}

// Whether the inputs of `node` belong in the same tree. A holder does not, if
// it has a tree of its own.
bool JobReporter::LeadsOn(Index index) const {
  const AwaitGraph::Node& node = graph_[index];
  return !node.inputs.empty() &&
         !(node.description.holder && owners_[node.inputs[0]] != 0);
}

void JobReporter::AddWaits(Index node, int depth,
                           std::unordered_set<Index>& seen,
                           Waits& waits) const {
  // First follow the chain of futures that have one input each.
  Waits chain;
  bool forks = false;
  for (; seen.insert(node).second; node = graph_[node].inputs[0]) {
    if (IsJob(node) && seen.size() > 1) {
      chain.push_back({.what = TitleOfOwner(node)});
      break;
    }
    if (SuspendedJob::Wait step = StepFor(node); !step.what.empty())
      chain.push_back(std::move(step));
    if (!LeadsOn(node)) break;
    forks = graph_[node].inputs.size() > 1;
    if (forks) break;
  }
  if (chain.size() > 2 * kChainEnd + 1) {
    chain[kChainEnd] = {
        .what = absl::StrCat(chain.size() - 2 * kChainEnd, " more steps")};
    chain.erase(chain.begin() + kChainEnd + 1, chain.end() - kChainEnd);
  }
  for (SuspendedJob::Wait& step : chain) {
    step.depth = depth++;
    waits.push_back(std::move(step));
  }
  if (!forks) return;

  const std::vector<Index>& inputs = graph_[node].inputs;
  size_t shown = 0;
  while (shown < std::min(inputs.size(), kMostInputs) &&
         waits.size() < kMostSteps) {
    AddWaits(inputs[shown++], depth, seen, waits);
  }
  if (shown < inputs.size())
    waits.push_back(
        {depth, absl::StrCat(inputs.size() - shown, " more inputs")});
}

SuspendedJob JobReporter::Describe(size_t job) const {
  const Index node = jobs_[job];
  SuspendedJob described = {.number = job + 1,
                            .name = std::string(NameOf(*listed_[node].future)),
                            .age = absl::Nanoseconds(listed_[node].age),
                            .deadlocked = graph_[node].deadlocked};
  std::unordered_set<Index> seen;
  AddWaits(node, 0, seen, described.waits);
  return described;
}

std::vector<std::string> JobReporter::DescribeDeadlocks() const {
  std::vector<std::string> deadlocks;
  for (const AwaitGraph::Cycle& cycle : graph_.cycles()) {
    // The sentence names each mutex, and each other step from one job to
    // another.
    std::vector<std::string> waits;
    for (size_t i = 0; i < cycle.size(); ++i) {
      const Index next = cycle[(i + 1) % cycle.size()];
      if (graph_[cycle[i]].description.holder) {
        waits.push_back(StepFor(cycle[i]).what);
      } else if (owners_[next] != owners_[cycle[i]]) {
        waits.push_back(TitleOfOwner(next));
      }
    }
    if (waits.empty()) waits.emplace_back("itself");
    deadlocks.push_back(
        absl::StrCat(TitleOfOwner(cycle[0]), " waits for ",
                     absl::StrJoin(waits, ", which waits for ")));
  }
  return deadlocks;
}

}  // namespace drover::internal
