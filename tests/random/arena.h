// Storage that threads share without being ordered by it.

#ifndef DROVER_TESTS_RANDOM_ARENA_H_
#define DROVER_TESTS_RANDOM_ARENA_H_

#include <atomic>
#include <utility>

namespace drover::random_test {

// An atomic whose operations are all relaxed.
template <class T>
class Relaxed {
 public:
  Relaxed() = default;
  Relaxed(T value) : value_(value) {}  // NOLINT(google-explicit-constructor)

  T load() const { return value_.load(std::memory_order_relaxed); }
  void store(T value) { value_.store(value, std::memory_order_relaxed); }

  // These return the previous value.
  T exchange(T value) {
    return value_.exchange(value, std::memory_order_relaxed);
  }
  T Add(T change) {
    return value_.fetch_add(change, std::memory_order_relaxed);
  }

 private:
  std::atomic<T> value_ = T();
};

// Owns aggregates that any thread may add, and keeps them until it is
// destroyed.
template <class T>
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  ~Arena() {
    for (Link* link = head_.load(); link != nullptr;)
      delete std::exchange(link, link->next);
  }

  // Adds what `make` returns, which need not be movable.
  T& Add(auto make) {
    Link* const link = new Link{make(), head_.load(std::memory_order_relaxed)};
    // Release: publishes the item to the load in ForEach. Adders do not
    // acquire, so they are not ordered with each other.
    while (!head_.compare_exchange_weak(link->next, link,
                                        std::memory_order_release,
                                        std::memory_order_relaxed)) {
    }
    return link->item;
  }

  void ForEach(auto visit) const {
    for (const Link* link = head_.load(std::memory_order_acquire);
         link != nullptr; link = link->next) {
      visit(link->item);
    }
  }

 private:
  struct Link {
    T item;
    Link* next;
  };

  std::atomic<Link*> head_ = nullptr;
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_ARENA_H_
