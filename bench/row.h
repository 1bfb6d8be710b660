// The rows of the comparison, and who takes part in each.

#ifndef DROVER_BENCH_ROW_H_
#define DROVER_BENCH_ROW_H_

#include <cstdint>
#include <functional>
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

// In the order they are shown.
const std::vector<Row>& Rows();

// Contenders add themselves before main runs.
std::vector<Entry>& Entries();

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROW_H_
