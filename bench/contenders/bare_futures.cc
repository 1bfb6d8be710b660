// A bare prototype of a graph of futures.
//
// It has the objects that Then, WhenAll and Share imply, with the atomic
// changes that running and cancelling them need, and nothing else. Unlike the
// prototypes of bare.h it runs on Drover's pool and allocator, since most of
// this row's time goes on moving those objects between cores.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <semaphore>
#include <utility>
#include <vector>

#include "bench/harness/row.h"
#include "bench/rows/flow_rows.h"
#include "drover/runtime/extension.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/scheduler/work_stealing_pool.h"

namespace drover::bench::bare_futures {
namespace {

class Future : public internal::Recycled {
 public:
  virtual ~Future() = default;

  virtual void OnInputReady() {}

  void Listen(Future& listener) {
    listener_ = &listener;
    if ((word_ & kReady) != 0 || (word_.fetch_add(kListened) & kReady) != 0) {
      listener.OnInputReady();
    }
  }

  // Stands for any step that races with a canceller.
  void Claim() { word_.fetch_add(kClaim); }

  void Publish() {
    if ((word_.fetch_add(kReady) & kListened) != 0) listener_->OnInputReady();
  }
  void PublishUnshared() { word_.store(kReady, std::memory_order_relaxed); }

 private:
  static constexpr uint64_t kReady = 1;
  static constexpr uint64_t kListened = 2;
  static constexpr uint64_t kClaim = 4;

  std::atomic<uint64_t> word_{0};
  Future* listener_ = nullptr;
};

// One wait for a SharedFuture, which can be cancelled by itself.
struct Reader final : Future {
  Reader* next = nullptr;
};

class Shared final : public Future {
 public:
  explicit Shared(Future* source) : source_(source) { source->Listen(*this); }

  Reader* Read() {
    auto* const reader = new Reader;
    const std::lock_guard lock(lock_);
    if (has_result_) {
      reader->PublishUnshared();
    } else {
      reader->next = std::exchange(readers_, reader);
    }
    return reader;
  }

 private:
  void OnInputReady() override {
    std::unique_lock lock(lock_);
    has_result_ = true;
    Reader* next = readers_;
    lock.unlock();
    while (next != nullptr) {
      Reader& reader = *std::exchange(next, next->next);
      reader.Claim();
      reader.Publish();
    }
  }

  const std::unique_ptr<Future> source_;
  extension::SpinLock lock_;
  bool has_result_ = false;
  Reader* readers_ = nullptr;
};

class WhenBoth final : public Future {
 public:
  WhenBoth(Future* a, Future* b) : a_(a), b_(b) {
    a->Listen(*this);
    b->Listen(*this);
  }

 private:
  void OnInputReady() override {
    if (--pending_ > 0) return;
    Claim();
    Publish();
  }

  const std::unique_ptr<Future> a_;
  const std::unique_ptr<Future> b_;
  std::atomic<int> pending_{2};
};

template <class F>
class Then final : public Future {
 public:
  // `input` is null for the first node.
  Then(WorkStealingPool<>& pool, Future* input, F f)
      : pool_(pool), input_(input), f_(f) {
    input != nullptr ? input->Listen(*this) : OnInputReady();
  }

 private:
  void OnInputReady() override {
    Claim();
    const auto run = [this] {
      Claim();
      f_();
      input_.reset();
      Publish();
    };
    pool_.Execute(run).IgnoreError();
  }

  WorkStealingPool<>& pool_;
  std::unique_ptr<Future> input_;
  F f_;
};

// As Drover's contender.
class Futures final : private Future {
 public:
  explicit Futures(int threads) : pool_(threads) {}

  void Build(const Shape& shape, auto body) {
    // Nothing counts references to the nodes.
    pool_.AwaitIdle().IgnoreError();
    nodes_.clear();
    nodes_.reserve(shape.nodes);
    const auto add = [&](Future* input, size_t node) {
      nodes_.push_back(std::make_unique<Shared>(
          new Then(pool_, input, [body, node] { body(node); })));
    };
    add(nullptr, 0);
    for (auto edge = shape.edges.begin(); edge != shape.edges.end(); ++edge) {
      const auto [first, node] = *edge;
      Future* input = nodes_[first]->Read();
      if (edge + 1 != shape.edges.end() && edge[1].second == node) {
        input = new WhenBoth(input, nodes_[(++edge)->first]->Read());
      }
      add(input, node);
    }
  }

  void Run() {
    const std::unique_ptr<Reader> last(nodes_.back()->Read());
    last->Listen(*this);
    done_.acquire();
  }

 private:
  void OnInputReady() override { done_.release(); }

  std::binary_semaphore done_{0};
  std::vector<std::unique_ptr<Shared>> nodes_;
  WorkStealingPool<> pool_;  // Its destructor waits for the users of the rest.
};

const bool kEntered =
    EnterFuturesWavefront<Futures>("bare prototype", Side::kReference);

}  // namespace
}  // namespace drover::bench::bare_futures
