#include "drover/scheduler/prometheus.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/runtime/histogram.h"
#include "drover/runtime/internal/task/job_list.h"
#include "drover/scheduler/internal/monitor/utf8.h"

namespace drover {
namespace {

absl::Duration OldestJob(const Executor& executor) {
  internal::Nanos age = 0;
  internal::CoreOf(executor)->ForEachJobList(
      [&](const internal::JobList& list) {
        age = std::max(age, list.OldestAge());
      });
  return absl::Nanoseconds(age);
}

class Page {
 public:
  explicit Page(const std::vector<const Pool*>& pools) {
    std::set<std::string> taken;
    for (const Pool* pool : pools) {
      PoolOptions options = pool->options();
      const std::string name =
          absl::StrReplaceAll(internal::AsUtf8(options.name),
                              {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
      std::string unique = name;
      for (int n = 2; !taken.insert(unique).second; ++n) {
        unique = absl::StrCat(name, "#", n);
      }
      rows_.push_back({absl::StrCat("pool=\"", unique, "\""),
                       std::move(options), pool->Stats(), OldestJob(*pool)});
    }
  }

  template <class T>
  void Add(absl::string_view name, absl::string_view help,
           T PoolStats::* figure) {
    Declare(name, absl::EndsWith(name, "_total") ? "counter" : "gauge", help);
    for (const Row& row : rows_) Line(name, row.label, row.stats.*figure);
  }

  template <class T>
  void Add(absl::string_view name, absl::string_view help,
           T PoolOptions::* option) {
    Declare(name, "gauge", help);
    for (const Row& row : rows_) Line(name, row.label, row.options.*option);
  }

  void AddOldestJob() {
    Declare("oldest_job_seconds", "gauge",
            "How long ago the oldest unfinished job first suspended.");
    for (const Row& row : rows_)
      Line("oldest_job_seconds", row.label, row.oldest_job);
  }

  void AddOutcomes() {
    Declare("tasks_total", "counter", "Tasks by how they ended.");
    for (const Row& row : rows_) {
      const PoolStats& stats = row.stats;
      for (const auto& [outcome, count] :
           {std::pair{"completed", stats.completed},
            {"rejected", stats.rejected},
            {"ran_in_caller", stats.ran_in_caller},
            {"evicted", stats.evicted},
            {"expired", stats.expired},
            {"shed", stats.shed},
            {"cancelled", stats.cancelled},
            {"handed_back", stats.handed_back}}) {
        Line("tasks_total",
             absl::StrCat(row.label, ",outcome=\"", outcome, "\""), count);
      }
    }
  }

  // Writes a bucket for each power of four, starting at about a microsecond.
  void AddHistogram(const std::string& name, absl::string_view help,
                    Histogram PoolStats::* figure) {
    Declare(name, "histogram", help);
    for (const Row& row : rows_) {
      const Histogram& histogram = row.stats.*figure;
      int64_t count = 0;
      for (size_t bucket = 0; bucket < Histogram::kBuckets; ++bucket) {
        count += histogram.counts[bucket];
        if (bucket < 16 || bucket % 8 != 0) continue;
        const std::string bound = bucket == Histogram::kBuckets - 1
                                      ? "+Inf"
                                      : absl::StrCat(absl::ToDoubleSeconds(
                                            Histogram::UpperBound(bucket)));
        Line(name + "_bucket", absl::StrCat(row.label, ",le=\"", bound, "\""),
             count);
      }
      Line(name + "_sum", row.label, histogram.sum);
      Line(name + "_count", row.label, count);
    }
  }

  std::string text() && { return std::move(text_); }

 private:
  struct Row {
    std::string label;
    PoolOptions options;
    PoolStats stats;
    absl::Duration oldest_job;
  };

  void Declare(absl::string_view name, absl::string_view type,
               absl::string_view help) {
    absl::StrAppend(&text_, "# HELP drover_", name, " ", help,
                    "\n# TYPE drover_", name, " ", type, "\n");
  }

  void Line(absl::string_view name, absl::string_view labels,
            const absl::AlphaNum& value) {
    absl::StrAppend(&text_, "drover_", name, "{", labels, "} ", value, "\n");
  }

  void Line(absl::string_view name, absl::string_view labels,
            absl::Duration value) {
    Line(name, labels, absl::StrFormat("%.9f", absl::ToDoubleSeconds(value)));
  }

  std::vector<Row> rows_;
  std::string text_;
};

}  // namespace

std::string PrometheusText(const std::vector<const Pool*>& pools) {
  Page page(pools);
  page.Add("core_threads", "The core size.", &PoolOptions::core_threads);
  page.Add("max_threads", "The max size.", &PoolOptions::max_threads);
  page.Add("queue_capacity", "How many tasks may wait.",
           &PoolOptions::queue_capacity);
  page.Add("threads", "Threads, idle ones included.", &PoolStats::threads);
  page.Add("peak_threads", "The most threads there have been.",
           &PoolStats::peak_threads);
  page.Add("active_threads", "Threads inside a task.", &PoolStats::active);
  page.Add("blocked_threads", "Threads in a blocking region.",
           &PoolStats::blocked);
  page.Add("queued_tasks", "Accepted tasks that have not started.",
           &PoolStats::queued);
  page.Add("oldest_wait_seconds",
           "How long the oldest queued task has waited, estimated.",
           &PoolStats::oldest_wait);
  page.Add("peak_queued_tasks", "The most that have waited for a thread.",
           &PoolStats::peak_queued);
  page.Add("suspended_jobs", "Jobs that have started and are waiting to go on.",
           &PoolStats::suspended);
  page.AddOldestJob();
  page.Add("timers", "Timers that are not yet due.", &PoolStats::timers);
  page.AddOutcomes();
  page.Add("failed_tasks_total", "Completed tasks that gave an error.",
           &PoolStats::failed);
  page.Add("unhandled_errors_total", "Errors that nobody read.",
           &PoolStats::unhandled_errors);
  page.Add("spares_denied_total", "Blocking regions that got no thread.",
           &PoolStats::spares_denied);
  page.Add("found_full_total", "Submissions that found no room.",
           &PoolStats::found_full);
  page.Add("threads_started_total", "Threads that were started.",
           &PoolStats::threads_started);
  page.Add("steals_total", "Work taken from another worker.",
           &PoolStats::steals);
  page.Add("parks_total", "Times that a worker went to sleep.",
           &PoolStats::parks);
  page.AddHistogram("queue_wait_seconds",
                    "Time from submission to start, sampled.",
                    &PoolStats::queue_wait);
  page.AddHistogram("run_time_seconds", "Time from start to end, sampled.",
                    &PoolStats::run_time);
  return std::move(page).text();
}

}  // namespace drover
