#include "bench/harness/row.h"

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "drover/runtime/cpus.h"

namespace drover::bench {

namespace {

std::vector<Row> MakeRows() {
  std::vector<Row> rows = {
      {"execute", "Execute 1M empty tasks from one outside thread", "ns"},
      {"execute_1_worker", "The same, with one worker", "ns"},
      {"execute_2_producers", "The same, from two outside threads", "ns"},
      {"execute_64_bytes", "The first, with closures of 64 bytes", "ns"},
      {"execute_200_bytes", "The first, with closures of 200 bytes", "ns"},
      {"execute_options", "The first, with a name and a priority", "ns"},
      {"futures", "Submit 100k tasks, then get them all", "ns"},
      {"round_trip", "Submit and get, back to back, p50", "us"},
      {"round_trip_idle", "Submit and get after 2 ms idle, p50", "us"},
      {"fib", "fib(32) by fork/join, no cutoff", "ms"},
      {"skynet", "Sum a ten-way tree of 1M leaves", "ms"},
      {"queens", "Count the placements of 12 queens", "ms"},
      {"tree_search", "Search an unbalanced tree of 1M nodes", "ms"},
      {"group_4", "Groups of 4 empty tasks, a task", "ns"},
      {"group_1000", "Groups of 1,000, a task", "ns"},
      {"group_wavefront", "A wavefront of tasks in one group, a task", "ns"},
      {"group_fib", "fib(27) with a group or a coroutine for each call", "ms"},
      {"group_skynet", "The tree of skynet, likewise", "ms"},
      {"for_1k", "Parallel for over 1k light items, p50", "ns"},
      {"for_10k", "The same over 10k", "ns"},
      {"for_100k", "The same over 100k", "ns"},
      {"for_100k_apart", "The same, with 100 us of serial work between", "ns"},
      {"reduce_10k", "Parallel sum of 10k integers, p50", "ns"},
      {"reduce_1m", "The same of 1M", "ns"},
      {.id = "for_light",
       .title = "Parallel for over 10M light items",
       .unit = "ms",
       .headline = "stealing"},
      {.id = "for_skewed",
       .title = "The same over 10k, the first tenth 100 times dearer",
       .unit = "ms",
       .headline = "stealing"},
      {.id = "sort",
       .title = "Sort 10M random keys",
       .unit = "ms",
       .headline = "stealing"},
      {"sort_sorted", "The same, if they are sorted already", "ms"},
      {"sort_strings", "Sort 500k random strings", "ms"},
      {.id = "timers",
       .title = "Schedule 1M timers 10 to 60 s out, then cancel all",
       .unit = "ns",
       .headline = "scheduled"},
      {.id = "timer_bytes",
       .title = "Memory per timer, handle included",
       .unit = "B",
       .max_rounds = 1,
       .headline = "scheduled"},
      {.id = "timer_lateness",
       .title = "How late a 1 ms timer starts, p50",
       .unit = "us",
       .headline = "scheduled"},
      {.id = "queue_1_1",
       .title = "Queue of 1,024, one producer and one consumer",
       .unit = "ns",
       .headline = "RingQueue"},
      {.id = "queue_2_2",
       .title = "The same, two and two",
       .unit = "ns",
       .headline = "RingQueue"},
      {.id = "queue_4_4",
       .title = "The same, four and four",
       .unit = "ns",
       .headline = "RingQueue"},
      {"await_ready", "Await a child coroutine that never suspends", "ns"},
      {"yield", "Yield to the executor, with nothing else waiting", "ns"},
      {"yield_8", "The same, among eight coroutines", "ns"},
      {"ping_pong", "A round trip between two coroutines", "ns"},
      {"channel_1_1", "Channel of 64 between two coroutines, an item", "ns"},
      {"channel_4_4", "The same, four senders and four receivers", "ns"},
      {"semaphore", "Await a free permit and release it", "ns"},
      {"graph_wavefront", "Build and run a wavefront of empty nodes, each",
       "ns"},
      {"graph_chain", "The same, a chain", "ns"},
      {"graph_random", "The same, a random graph", "ns"},
      {"futures_wavefront", "The wavefront, with a future for each node", "ns"},
      {"rerun_wavefront", "Run that wavefront again, a node", "ns"},
      {"rerun_chain", "The same, the chain", "ns"},
      {"rerun_random", "The same, the random graph", "ns"},
      {"rerun_random_1us", "The same, with nodes of about 1 us", "ns"},
      {"pipeline", "Three stages, the parallel one of about 1 us, an item",
       "ns"},
      {"pipeline_even", "The same, with all three of about 1 us", "ns"},
      {"trickle_cpu", "Process CPU per task at one task a millisecond", "us"},
      {.id = "idle_cpu",
       .title = "Process CPU over two idle seconds",
       .unit = "ms",
       .max_rounds = 1},
      {"pool_life", "Build a pool, run one task, and destroy it", "us"},
      {.id = "idle_bytes",
       .title = "Memory of an idle pool",
       .unit = "KB",
       .max_rounds = 1,
       .own_process = true},
      {.id = "after_burst_bytes",
       .title = "The same, 1.2 s after a burst of 300k tasks",
       .unit = "KB",
       .max_rounds = 1,
       .own_process = true},
      {.id = "execute_bytes",
       .title = "Peak memory per task of the execute row",
       .unit = "B",
       .max_rounds = 1,
       .own_process = true},
      {.id = "futures_bytes",
       .title = "Peak memory per task of the futures row",
       .unit = "B",
       .max_rounds = 1,
       .own_process = true},
      {"nested", "A tree of 200k tasks that each submit their two children",
       "ns"},
      {"chain", "Build and run a chain of 50k continuations", "ns"},
      {.id = "blocking_bursts",
       .title = "A burst of 64 tasks that block for 1 ms, p50",
       .unit = "ms",
       .headline = "cached"},
      {"half_load",
       "Wait of 200 us tasks that come at random at half load, p99", "us"},
  };
  for (const int micros : kWorkMicros) {
    rows.push_back({WorkRowId(micros),
                    absl::StrCat("Tasks that compute for ", micros, " us"),
                    "us"});
  }
  for (const int threads : SweptThreads()) {
    rows.push_back({ThreadsRowId(threads),
                    absl::StrCat("1 us tasks on a pool of ", threads), "us"});
  }
  return rows;
}

}  // namespace

const std::vector<Row>& Rows() {
  static const auto* const rows = new std::vector<Row>(MakeRows());
  return *rows;
}

std::string WorkRowId(int micros) {
  return absl::StrCat("work_", micros, "us");
}
std::string ThreadsRowId(int threads) {
  return absl::StrCat("threads_", threads);
}

std::set<int> SweptThreads() {
  const int cpus = AvailableCpus();
  std::set<int> counts = {cpus, 8, 32};
  for (int count = 1; count < cpus; count *= 2) counts.insert(count);
  return counts;
}

std::map<std::string, std::string>& Versions() {
  static auto* const versions = new std::map<std::string, std::string>;
  return *versions;
}

bool NoteVersion(const std::string& library, const std::string& version) {
  return Versions().emplace(library, version).second;
}

std::vector<Entry>& Entries() {
  static auto* const entries = new std::vector<Entry>;
  return *entries;
}

}  // namespace drover::bench
