// The rows about recursive parallelism. A contender is a type with:
//
//   explicit Runtime(int threads);
//   int64_t Run(F f);               // Calls `f` where it can fork, and waits.
//   static void Both(A a, B b);     // Calls the two, perhaps in parallel.
//   static void Each(int n, F f);   // Likewise f(0) to f(n - 1).
//
// For the rows of EnterGroups, Both and Each use a group of tasks, and it has:
//
//   static void SpawnEach(int n, F f);  // A group with a task for each call.
//   static void WithGroup(F f);         // Calls f(spawn), and waits.
//
// No workload has a cutoff.

#ifndef DROVER_BENCH_ROWS_FORK_JOIN_ROWS_H_
#define DROVER_BENCH_ROWS_FORK_JOIN_ROWS_H_

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {

// These implement Each for a runtime that does it best with Both: a few calls
// are peeled off one by one, as Join does with its arguments, and many are
// halved.
template <class Runtime, class F>
void Peel(int n, const F& f) {
  Runtime::Both([&f, n] { f(n - 1); },
                [&f, n] { n == 2 ? f(0) : Peel<Runtime>(n - 1, f); });
}

template <class Runtime, class F>
void Halve(int begin, int end, const F& f) {
  if (end - begin == 1) return f(begin);
  const int middle = (begin + end) / 2;
  Runtime::Both([=, &f] { Halve<Runtime>(begin, middle, f); },
                [=, &f] { Halve<Runtime>(middle, end, f); });
}

template <class Runtime, class F>
void EachByBoth(int n, const F& f) {
  if (n == 1) return f(0);
  if (n > 12) return Halve<Runtime>(0, n, f);
  Peel<Runtime>(n, f);
}

template <class Runtime>
int64_t Fib(int n) {
  n = Opaque(n);
  if (n < 2) return n;
  int64_t a = 0;
  int64_t b = 0;
  Runtime::Both([&a, n] { a = Fib<Runtime>(n - 1); },
                [&b, n] { b = Fib<Runtime>(n - 2); });
  return a + b;
}

template <class Runtime>
int64_t Skynet(int64_t first, int64_t leaves) {
  first = Opaque(first);
  if (leaves == 1) return first;
  std::array<int64_t, 10> sums;
  Runtime::Each(10, [&](int i) {
    sums[static_cast<size_t>(i)] =
        Skynet<Runtime>(first + i * (leaves / 10), leaves / 10);
  });
  return std::accumulate(sums.begin(), sums.end(), int64_t{0});
}

// The usual board of one column number for each row, copied at each step.
struct Board {
  bool Allows(int column) const {
    for (int row = 0; row < rows; ++row) {
      const int offset = columns[static_cast<size_t>(row)] - column;
      if (offset == 0 || offset == rows - row || offset == row - rows) {
        return false;
      }
    }
    return true;
  }

  // Not inlined, so that all contenders run the same machine code for it.
  [[gnu::noinline]] int FindFree(std::array<int, 12>& free) const {
    size_t count = 0;
    for (int column = 0; column < size; ++column) {
      if (Allows(column)) free[count++] = column;
    }
    return static_cast<int>(count);
  }

  Board With(int column) const {
    Board next = *this;
    next.columns[static_cast<size_t>(next.rows++)] =
        static_cast<uint8_t>(column);
    return next;
  }

  int size;
  int rows = 0;
  std::array<uint8_t, 12> columns = {};
};

template <class Runtime>
int64_t Queens(const Board& board) {
  if (board.rows == board.size) return 1;
  std::array<int, 12> free;
  const int count = board.FindFree(free);
  if (count == 0) return 0;
  std::array<int64_t, 12> ways;
  Runtime::Each(count, [&](int i) {
    const auto index = static_cast<size_t>(i);
    ways[index] = Queens<Runtime>(board.With(free[index]));
  });
  return std::accumulate(ways.begin(), ways.begin() + count, int64_t{0});
}

// A binomial tree, as in the Unbalanced Tree Search benchmark: a node's hash
// says whether it has four children or none, so that a subtree's size cannot be
// told from outside. Returns the number of nodes.
template <class Runtime>
int64_t SearchTree(uint64_t node) {
  const uint64_t hash = Churn(node, 16);
  if (hash % 10'000 >= 2'490) return 1;
  std::array<int64_t, 4> sizes;
  Runtime::Each(4, [&](int i) {
    sizes[static_cast<size_t>(i)] =
        SearchTree<Runtime>(hash + static_cast<uint64_t>(i));
  });
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1});
}

template <class Runtime>
int64_t SearchForest(int64_t trees) {
  std::vector<int64_t> sizes(static_cast<size_t>(trees));
  Runtime::Each(static_cast<int>(trees), [&](int i) {
    sizes[static_cast<size_t>(i)] =
        SearchTree<Runtime>(static_cast<uint64_t>(i));
  });
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
}

// Plain calls on one thread.
struct Serial {
  explicit Serial(int /*threads*/) {}

  int64_t Run(auto f) { return f(); }

  static void Both(auto a, auto b) {
    a();
    b();
  }

  static void Each(int n, auto f) {
    for (int i = 0; i < n; ++i) f(i);
  }
};

template <class Runtime, class Work>
Figure ForkJoinRow(const Config& config, Work work, int64_t expected) {
  Runtime runtime(config.threads);
  runtime.Run([&] { return Fib<Runtime>(config.smoke ? 10 : 27); });
  const Stopwatch watch;
  const int64_t result = runtime.Run(work);
  return Checked(watch.nanos() / 1e6, result, expected);
}

inline int64_t SkynetLeaves(const Config& config) {
  return config.smoke ? 10'000 : config.Scaled(1'000'000);
}

template <class Runtime>
Figure SkynetRow(const Config& config) {
  const int64_t leaves = SkynetLeaves(config);
  return ForkJoinRow<Runtime>(
      config, [=] { return Skynet<Runtime>(0, leaves); },
      leaves * (leaves - 1) / 2);
}

template <class Runtime>
bool EnterForkJoin(const std::string& name, Side side) {
  const auto enter = [&](const char* row, Figure (*trial)(const Config&)) {
    Entries().push_back({row, name, side, trial});
  };
  enter("fib", [](const Config& c) {
    return ForkJoinRow<Runtime>(
        c, [&] { return Fib<Runtime>(c.smoke ? 20 : 32); },
        c.smoke ? 6'765 : 2'178'309);
  });
  enter("skynet", SkynetRow<Runtime>);
  enter("queens", [](const Config& c) {
    return ForkJoinRow<Runtime>(
        c, [&] { return Queens<Runtime>({.size = c.smoke ? 8 : 12}); },
        c.smoke ? 92 : 14'200);
  });
  enter("tree_search", [](const Config& c) {
    const int64_t trees = c.Scaled(4'000);
    static const int64_t expected = SearchForest<Serial>(trees);
    return ForkJoinRow<Runtime>(
        c, [=] { return SearchForest<Runtime>(trees); }, expected);
  });
  return true;
}

// Groups of `kSize` tasks, one after another. The figure is for each task.
template <class Runtime, int kSize>
Figure GroupRow(const Config& config) {
  const int64_t groups = config.Scaled(200'000 / kSize);
  struct alignas(128) Count {
    int64_t value = 0;
  };
  std::vector<Count> counts(kSize);
  const Figure millis = ForkJoinRow<Runtime>(
      config,
      [&] {
        for (int64_t i = 0; i < groups; ++i) {
          Runtime::SpawnEach(kSize, [&](int task) {
            ++counts[static_cast<size_t>(task)].value;
          });
        }
        int64_t total = 0;
        for (const Count& count : counts) total += count.value;
        return total;
      },
      groups * kSize);
  return millis.ok()
             ? Figure(*millis * 1e6 / static_cast<double>(groups * kSize))
             : millis;
}

// A square of cells, each of which can run once those to its left and above it
// have. The cell that frees another spawns it. The figure is for each cell.
template <class Runtime>
Figure WavefrontRow(const Config& config) {
  const auto side = static_cast<size_t>(std::sqrt(config.Scaled(100'000)));
  std::vector<std::atomic<int>> arrivals(side * side);
  const auto visit = [&](const auto& self, auto spawn, size_t cell) -> void {
    const auto arrive = [&](size_t next) {
      const int inputs = (next % side > 0 ? 1 : 0) + (next >= side ? 1 : 0);
      if (++arrivals[next] < inputs) return;
      spawn([&self, spawn, next] { self(self, spawn, next); });
    };
    if (cell % side + 1 < side) arrive(cell + 1);
    if (cell + side < arrivals.size()) arrive(cell + side);
  };
  const Figure millis = ForkJoinRow<Runtime>(
      config,
      [&] {
        Runtime::WithGroup([&](auto spawn) { visit(visit, spawn, 0); });
        return int64_t{arrivals.back()};
      },
      2);
  return millis.ok()
             ? Figure(*millis * 1e6 / static_cast<double>(arrivals.size()))
             : millis;
}

template <class Runtime>
bool EnterGroups(const std::string& name, Side side) {
  const auto fib = [](const Config& c) {
    return ForkJoinRow<Runtime>(
        c, [&] { return Fib<Runtime>(c.smoke ? 20 : 27); },
        c.smoke ? 6'765 : 196'418);
  };
  Entries().insert(Entries().end(),
                   {{"group_4", name, side, GroupRow<Runtime, 4>},
                    {"group_1000", name, side, GroupRow<Runtime, 1'000>},
                    {"group_wavefront", name, side, WavefrontRow<Runtime>},
                    {"group_fib", name, side, fib},
                    {"group_skynet", name, side, SkynetRow<Runtime>}});
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_FORK_JOIN_ROWS_H_
