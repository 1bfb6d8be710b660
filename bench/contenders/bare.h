// Parts for the bare prototypes of coroutines, which show how fast a row could
// be at best.
//
// A prototype allocates the objects that Drover's interface implies, and makes
// one atomic change wherever another thread may cancel, wait for or list
// them. It has nothing else: no errors, statistics, options, wake-ups or real
// stealing. It runs on one thread, and where the row's work can be shared, its
// time is divided by the number of workers, as if sharing cost nothing.

#ifndef DROVER_BENCH_CONTENDERS_BARE_H_
#define DROVER_BENCH_CONTENDERS_BARE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "bench/harness/row.h"

namespace drover::bench::bare {

inline constexpr char kName[] = "bare prototype";

template <Figure (*kTrial)(const Config&)>
Figure OnAllWorkers(const Config& config) {
  const Figure alone = kTrial(config);
  return alone.ok() ? Figure(*alone / config.threads) : alone;
}

// Keeps every block that is freed, in a list for its size.
class Recycled {
 public:
  // NOLINTNEXTLINE(misc-new-delete-overloads): its partner is the sized one.
  static void* operator new(size_t size) {
    void*& first = free_[size / 8];
    if (first == nullptr) return ::operator new(size);
    return std::exchange(first, *static_cast<void**>(first));
  }
  static void operator delete(void* block, size_t size) {
    *static_cast<void**>(block) = std::exchange(free_[size / 8], block);
  }

 private:
  static inline constinit thread_local std::array<void*, 64> free_ = {};
};

// Costs what a spin lock does when no other thread wants it.
template <class F>
void Locked(std::atomic<bool>& lock, F f) {
  lock.exchange(true);
  f();
  lock.store(false, std::memory_order_release);
}

class Future : public Recycled {
 public:
  virtual ~Future() = default;

  virtual void Run() {}
  virtual void OnInputReady() {}

  bool ready() const { return (word_.load() & kReady) != 0; }

  // Returns false if the future is already ready.
  bool Listen(Future& listener) {
    listener_ = &listener;
    return (word_.fetch_add(kListened) & kReady) == 0;
  }

  void Publish() {
    if ((word_.fetch_add(kReady) & kListened) != 0) listener_->OnInputReady();
  }
  void PublishUnshared() { word_.store(kReady, std::memory_order_relaxed); }

  // Stands for any other step that races with a canceller or a waiter.
  void Change() { word_.fetch_add(kChange); }

  int64_t value = 0;

 private:
  friend class List;

  static constexpr uint64_t kReady = 1;
  static constexpr uint64_t kListened = 2;
  static constexpr uint64_t kChange = 4;

  std::atomic<uint64_t> word_{0};
  Future* listener_ = nullptr;
  Future* previous_ = nullptr;
  Future* next_ = nullptr;
};

// The futures that a canceller must be able to find.
class List {
 public:
  void Add(Future& future) {
    Locked(lock_, [&] {
      future.previous_ = std::exchange(last_, &future);
      if (future.previous_ != nullptr) future.previous_->next_ = &future;
    });
  }

  void Remove(Future& future) {
    Locked(lock_, [&] {
      (future.next_ ? future.next_->previous_ : last_) = future.previous_;
      if (future.previous_ != nullptr) future.previous_->next_ = future.next_;
    });
  }

 private:
  std::atomic<bool> lock_{false};
  Future* last_ = nullptr;
};

// The tasks that a thief could take. The owner runs the newest. While no thief
// comes, a biased lock needs no atomic change.
class Tasks {
 public:
  void Push(Future& task) { tasks_[size_++] = &task; }

  bool RunNewest() {
    if (size_ == 0) return false;
    Future& task = *tasks_[--size_];
    task.Change();  // This claims it.
    task.Run();
    return true;
  }

 private:
  size_t size_ = 0;
  std::array<Future*, 4'096> tasks_ = {};
};

inline constinit Tasks tasks;

}  // namespace drover::bench::bare

#endif  // DROVER_BENCH_CONTENDERS_BARE_H_
