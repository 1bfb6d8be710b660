#include "bench/harness/measure.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/cpu_usage.h"

namespace drover::bench {

int64_t TaskCounter::AwaitTotal(int64_t count) const {
  for (const Stopwatch waited;;) {
    int64_t total = 0;
    for (size_t i = 0; i < enrolled_; ++i) total += counts_[i].value;
    if (total >= count || waited.nanos() > 60e9) return total;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

void TaskCounter::Enrol() {
  own_counter_ = id_;
  own_count_ = &counts_.at(enrolled_++).value;
}

double UnitsPerNano(absl::FunctionRef<void(int)> work) {
  constexpr int kUnits = 200'000;
  double most = 0;
  for (int i = 0; i < 20; ++i) {
    const Stopwatch watch;
    work(kUnits);
    most = std::max(most, kUnits / watch.nanos());
  }
  return most;
}

void Burn(double nanos) {
  const auto churn = [](int steps) {
    Opaque(Churn(Opaque(uint64_t{1}), steps));
  };
  static const double steps_per_nano = UnitsPerNano(churn);
  churn(static_cast<int>(nanos * steps_per_nano));
}

Figure Checked(double figure, int64_t result, int64_t expected) {
  if (result == expected) return figure;
  return absl::InternalError(
      absl::StrCat("the result was ", result, ", not ", expected));
}

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double Percentile(std::vector<double> values, double share) {
  if (values.empty()) return std::numeric_limits<double>::infinity();
  const auto nth =
      values.begin() +
      static_cast<ptrdiff_t>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, nth);
  return *nth;
}

absl::StatusOr<std::string> OutputOf(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor)
  FILE* const pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return absl::ErrnoToStatus(errno, command);
  std::string output(4'096, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  if (pclose(pipe) != 0) return absl::InternalError(command + " failed");
  return std::string(absl::StripAsciiWhitespace(output));
}

Figure FigureFrom(const std::string& command) {
  const absl::StatusOr<std::string> output = OutputOf(command);
  if (!output.ok()) return output.status();
  if (double figure = 0; absl::SimpleAtod(*output, &figure)) return figure;
  return absl::InternalError(absl::StrCat(command, " printed ", *output));
}

std::string ProcField(const char* file, absl::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (!absl::StartsWith(line, key)) continue;
    return std::string(
        absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
  }
  return "";
}

double ProcessBytes(absl::string_view key) {
  return 1024 * std::stod(ProcField("/proc/self/status", key));
}

double ProcessCpuNanos() {
  return static_cast<double>(internal::ProcessCpuTime());
}

double HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

void Pin(const std::vector<int>& cpus, int index) {
  internal::SetAffinity({cpus[static_cast<size_t>(index) % cpus.size()]});
}

std::vector<int> UsableCpus() { return internal::GetAffinity(); }

double CacheLineRoundTripNanos() {
  constexpr int kTrips = 10'000;
  const std::vector<int> cpus = UsableCpus();
  if (cpus.size() < 2) return 0;
  alignas(128) std::atomic<int> ball{0};
  double nanos = 0;
  const auto play = [&](int side) {
    Pin(cpus, side);
    Stopwatch watch;
    for (int turn = side; turn < 2 * kTrips + 2; turn += 2) {
      while (ball.load(std::memory_order_acquire) != turn) {
      }
      // Start timing once both threads are running.
      if (turn == 2) watch = Stopwatch();
      ball.store(turn + 1, std::memory_order_release);
    }
    if (side == 0) nanos = watch.nanos() / kTrips;
  };
  std::thread other(play, 1);
  std::thread(play, 0).join();
  other.join();
  return nanos;
}

}  // namespace drover::bench
