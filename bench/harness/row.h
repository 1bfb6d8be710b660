// The rows of the comparison, and who takes part in each.

#ifndef DROVER_BENCH_HARNESS_ROW_H_
#define DROVER_BENCH_HARNESS_ROW_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace drover::bench {

struct Config {
  // `full` times the scale, or much less in a run that only checks that
  // everything works.
  int64_t Scaled(int64_t full) const {
    return smoke ? full / 100 + 1 : full * scale;
  }

  int threads;
  bool smoke;
  int scale = 1;
};

// One thing that is measured. Less is better.
struct Row {
  std::string id;
  std::string title;
  std::string unit;
  int max_rounds = 1 << 30;  // For a slow row whose figure is steady.
  bool own_process = false;  // Whether each trial runs in a new process.
  // A regular expression for the Drover contenders that are meant for this
  // row's kind of work.
  std::string headline = "fixed|stealing";
};

enum class Side : uint8_t {
  kDrover,
  kPeer,
  kReference,  // Shown for scale, but not doing the same job.
};

// One measurement, or what was wrong with the result of the work.
using Figure = absl::StatusOr<double>;

struct Entry {
  std::string row;
  std::string contender;
  Side side;
  std::function<Figure(const Config&)> trial;
};

// Returns all the rows, in the order in which they are shown.
const std::vector<Row>& Rows();

// The rows that come in families: by the length of a task, and by the number
// of workers, which goes up to the number of CPUs and on to 8 and 32.
inline constexpr std::array kWorkMicros = {1, 10, 100};
std::string WorkRowId(int micros);
std::set<int> SweptThreads();
std::string ThreadsRowId(int threads);

// Contenders add themselves before main runs.
std::vector<Entry>& Entries();
std::map<std::string, std::string>& Versions();
bool NoteVersion(const std::string& library, const std::string& version);

}  // namespace drover::bench

#endif  // DROVER_BENCH_HARNESS_ROW_H_
