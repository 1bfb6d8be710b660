// Interpreter: the nodes that involve callbacks and another library's
// coroutines.

#include "tests/random/foreign.h"

#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/interpreter.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/sleep_until.h"
#include "tests/random/value.h"
#include "tests/support/foreign_coroutines.h"

namespace drover::random_test {

// --- A Drover coroutine awaits a foreign awaitable ---

TimedEvent::TimedEvent(Interpreter& interpreter, const Node& node)
    : node_(node) {
  // Each event has its own thread, because setting one may run other code.
  interpreter.KeepThread(
      std::jthread([&node, shared = shared_,
                    capture = Capture(interpreter.oracle(), node, Scope())] {
        Fire(node, *shared);
      }));
}

TimedEvent::~TimedEvent() {
  if (shared_->event.has_awaiter())
    Fail("foreign awaitable", node_, "was destroyed while it was awaited");
  shared_->coroutine_left = true;
}

void TimedEvent::CheckResumption() const {
  if (node_.variant != Variant::kDefault || !await_ready()) {
    Fail("foreign awaitable", node_,
         "went on although it was cancelled, or its event was not set");
  }
}

void TimedEvent::Fire(const Node& node, Shared& shared) {
  absl::SleepFor(absl::Microseconds(node.micros));
  if (node.variant == Variant::kDefault) return shared.event.Set();
  SleepUntil(
      [&] { return shared.event.has_awaiter() || shared.coroutine_left; });
  if (shared.coroutine_left) return;
  if (node.variant == Variant::kAbandoned) return shared.event.DestroyAwaiter();
  SleepUntil([&] { return shared.stop.stop_requested(); });
  shared.event.Set();
}

// --- Foreign code waits for a Future ---

testing::LazyTask<int> Interpreter::StartAndAwaitInput(const Node& node,
                                                       Scope scope) {
  // Cancelling the Drover coroutine does not reach the input. That coroutine
  // still waits for this one, so the input may borrow from it.
  scope.cancel = nullptr;
  Future<Value> input = StartAsValue(node.inputs[0], scope);
  const Result result = co_await input;
  Read(node.inputs[0], result);
  co_return node.id;
}

testing::LazyTask<int> Interpreter::AwaitAndSet(const Node& node,
                                                Future<Value> input,
                                                Promise<Value> promise,
                                                Capture capture) {
  // The parameters would live as long as the frame, until the program ends.
  const Capture own_capture = std::move(capture);
  Promise<Value> own_promise = std::move(promise);
  Future<Value> own_input = std::move(input);
  const Result result = co_await own_input;
  own_capture.OnRun();
  Read(node.inputs[0], result);
  own_promise.Set(node.id);
  co_return node.id;
}

Future<Value> Interpreter::StartOnReady(const Node& node, Scope scope) {
  // Cancelling through a stop token does not wait for the input's own inputs,
  // and a foreign coroutine passes no cancellation on.
  scope.lender = nullptr;
  if (node.variant == Variant::kViaCoroutine) scope.cancel = nullptr;
  Future<Value> input = StartAsValue(node.inputs[0], scope);
  Promise<Value> promise;
  Future<Value> future = promise.GetFuture();
  Capture capture(oracle_, node, scope);
  capture.record().accepted.store(true);

  if (node.variant == Variant::kViaCoroutine) {
    std::unique_lock lock(mutex_);
    testing::LazyTask<int>& task = foreign_coroutines_.emplace_back(AwaitAndSet(
        node, std::move(input), std::move(promise), std::move(capture)));
    lock.unlock();
    task.Start();
    return future;
  }
  if (node.variant == Variant::kMarkedRunning) promise.MarkRunning();
  const std::stop_token stop = promise.stop_token();
  std::move(input).OnReady(
      [this, &node, promise = std::move(promise),
       capture = std::move(capture)](const Result& result) mutable {
        capture.OnRun();
        Read(node.inputs[0], result);
        promise.Set(node.id);
      },
      stop);
  return future;
}

}  // namespace drover::random_test
