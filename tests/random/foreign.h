// The foreign awaitable of a kAwaitEvent node.

#ifndef DROVER_TESTS_RANDOM_FOREIGN_H_
#define DROVER_TESTS_RANDOM_FOREIGN_H_

#include <atomic>
#include <coroutine>
#include <memory>
#include <stop_token>

#include "tests/random/interpreter.h"
#include "tests/random/program.h"
#include "tests/support/foreign_coroutines.h"

namespace drover::random_test {

// An event that a thread of its own sets after the node's delay. If the node is
// endless, the thread waits for the awaiter's stop request instead. If it is
// abandoned, the thread destroys the awaiter.
class TimedEvent {
 public:
  TimedEvent(Interpreter& interpreter, const Node& node);
  TimedEvent(const TimedEvent&) = delete;
  TimedEvent& operator=(const TimedEvent&) = delete;

  // Checks that the coroutine does not end while the event has its handle.
  ~TimedEvent();

  bool await_ready() const { return shared_->event.await_ready(); }

  template <class PromiseType>
  bool await_suspend(std::coroutine_handle<PromiseType> awaiter) {
    shared_->stop = awaiter.promise().get_stop_token();
    return shared_->event.await_suspend(awaiter);
  }

  static void await_resume() {}

  // Checks that the coroutine was right to go on after its co_await.
  void CheckResumption() const;

 private:
  struct Shared {
    testing::ForeignEvent event;
    std::stop_token stop;  // It may be read once the event has an awaiter.
    // A coroutine that is cancelled already ends without awaiting the event.
    std::atomic<bool> coroutine_left = false;
  };

  static void Fire(const Node& node, Shared& shared);

  const Node& node_;
  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_FOREIGN_H_
