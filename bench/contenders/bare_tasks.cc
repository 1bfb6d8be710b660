// Bare prototypes of task groups and of a graph of futures: see bare.h.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "bench/contenders/bare.h"
#include "bench/harness/row.h"
#include "bench/rows/flow_rows.h"
#include "bench/rows/fork_join_rows.h"

namespace drover::bench::bare {
namespace {

class Group {
 public:
  template <class F>
  void Spawn(F f) {
    Future& task = *new Task<F>(f, unfinished_);
    unfinished_.Add(task);
    tasks.Push(task);
  }

  void Wait() const {
    while (!unfinished_.empty()) tasks.RunNewest();
  }

 private:
  template <class F>
  struct Task final : Future {
    Task(F callable, List& list) : f(callable), unfinished(list) {}

    void Run() override {
      f();
      unfinished.Remove(*this);
      delete this;
    }

    F f;
    List& unfinished;
  };

  List unfinished_;
};

struct Groups {
  explicit Groups(int /*threads*/) {}

  static int64_t Run(auto f) { return f(); }

  static void WithGroup(auto f) {
    Group group;
    f([&group](auto task) { group.Spawn(task); });
    group.Wait();
  }

  static void Both(auto a, auto b) {
    WithGroup([&](auto spawn) {
      spawn(b);
      a();
    });
  }

  static void SpawnEach(int n, const auto& f) {
    WithGroup([&](auto spawn) {
      for (int i = 0; i < n; ++i) spawn([&f, i] { f(i); });
    });
  }
};

// One wait for a SharedFuture, which can be cancelled by itself.
struct Reader final : Future {
  Reader* next = nullptr;
};

class Shared final : public Future {
 public:
  explicit Shared(Future& source) : source_(&source) { source.Listen(*this); }

  Reader& Read() {
    Reader& reader = *new Reader;
    Locked(lock_, [&] { reader.next = std::exchange(readers_, &reader); });
    return reader;
  }

 private:
  void OnInputReady() override {
    Reader* next = nullptr;
    Locked(lock_, [&] { next = std::exchange(readers_, nullptr); });
    while (next != nullptr) {
      Reader& reader = *std::exchange(next, next->next);
      reader.Change();  // This claims it.
      reader.Publish();
    }
  }

  const std::unique_ptr<Future> source_;
  std::atomic<bool> lock_{false};
  Reader* readers_ = nullptr;
};

class WhenBoth final : public Future {
 public:
  WhenBoth(Future& a, Future& b) : a_(&a), b_(&b) {
    a.Listen(*this);
    b.Listen(*this);
  }

 private:
  void OnInputReady() override {
    if (--pending_ > 0) return;
    Change();  // This claims it.
    Publish();
  }

  const std::unique_ptr<Future> a_;
  const std::unique_ptr<Future> b_;
  std::atomic<int> pending_{2};
};

template <class F>
class Then final : public Future {
 public:
  Then(Future* input, F f) : input_(input), f_(f) {
    if (input != nullptr) input->Listen(*this);
  }

 private:
  void OnInputReady() override {
    Change();  // It stops waiting.
    tasks.Push(*this);
  }

  void Run() override {
    f_();
    input_.reset();
    Publish();
  }

  std::unique_ptr<Future> input_;
  F f_;
};

// As Drover's contender. Nothing runs until the graph is built, so no input is
// ever ready early.
class Futures {
 public:
  explicit Futures(int /*threads*/) {}

  void Build(const Shape& shape, auto body) {
    nodes_.clear();
    nodes_.reserve(shape.nodes);
    const auto add = [&](Future* input, size_t node) -> Future& {
      Future& task = *new Then(input, [body, node] { body(node); });
      nodes_.push_back(std::make_unique<Shared>(task));
      return task;
    };
    tasks.Push(add(nullptr, 0));
    for (auto edge = shape.edges.begin(); edge != shape.edges.end(); ++edge) {
      const auto [first, node] = *edge;
      Future* input = &nodes_[first]->Read();
      if (edge + 1 != shape.edges.end() && edge[1].second == node) {
        input = new WhenBoth(*input, nodes_[(++edge)->first]->Read());
      }
      add(input, node);
    }
  }

  void Run() {
    while (tasks.RunNewest()) {
    }
    nodes_.clear();
  }

 private:
  std::vector<std::unique_ptr<Shared>> nodes_;
};

bool Enter() {
  Entries().insert(Entries().end(),
                   {{"group_4", kName, Side::kReference, GroupRow<Groups, 4>},
                    {"group_wavefront", kName, Side::kReference,
                     OnAllWorkers<WavefrontRow<Groups>>},
                    {"futures_wavefront", kName, Side::kReference,
                     OnAllWorkers<GraphRow<Futures, WavefrontShape, false>>}});
  return true;
}

const bool kEntered = Enter();

}  // namespace
}  // namespace drover::bench::bare
