#include "bench/row.h"

#include <vector>

namespace drover::bench {

const std::vector<Row>& Rows() {
  static const auto* const rows = new std::vector<Row>{
      {"execute", "Execute 1M empty tasks from one outside thread", "ns"},
      {"execute_1_worker", "The same, with one worker", "ns"},
      {"execute_2_producers", "The same, from two outside threads", "ns"},
      {"futures", "Submit 100k tasks, then get them all", "ns"},
      {"round_trip", "Submit and get, back to back, p50", "us"},
      {"round_trip_idle", "Submit and get after 2 ms idle, p50", "us"},
      {"fib", "fib(32) by fork/join, no cutoff", "ms"},
      {"skynet", "Sum a ten-way tree of 1M leaves", "ms"},
      {"queens", "Count the placements of 12 queens", "ms"},
      {"tree_search", "Search an unbalanced tree of 1M nodes", "ms"},
      {"for_light", "Parallel for over 10M light items", "ms"},
      {"for_skewed", "The same over 10k, the first tenth 100 times dearer",
       "ms"},
      {"sort", "Sort 10M random keys", "ms"},
      {"timers", "Schedule 1M timers 10 to 60 s out, then cancel all", "ns"},
      {"timer_bytes", "Memory per timer, handle included", "B", 1},
      {"timer_lateness", "How late a 1 ms timer starts, p50", "us"},
      {"queue_1_1", "Queue of 1,024, one producer and one consumer", "ns"},
      {"queue_2_2", "The same, two and two", "ns"},
      {"queue_4_4", "The same, four and four", "ns"},
      {"trickle_cpu", "Process CPU per task at one task a millisecond", "us"},
      {"idle_cpu", "Process CPU over two idle seconds", "ms", 1},
  };
  return *rows;
}

std::vector<Entry>& Entries() {
  static auto* const entries = new std::vector<Entry>;
  return *entries;
}

}  // namespace drover::bench
