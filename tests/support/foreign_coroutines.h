// A coroutine type and an awaitable such as another library would have. They
// know nothing of Drover, and need no GoogleTest.

#ifndef DROVER_TESTS_SUPPORT_FOREIGN_COROUTINES_H_
#define DROVER_TESTS_SUPPORT_FOREIGN_COROUTINES_H_

#include <atomic>
#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace drover::testing {

// A coroutine that starts when it is awaited or told to, and then resumes its
// awaiter by symmetric transfer. Destroying it destroys the frame.
template <class T>
class LazyTask {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  struct ResumeAwaiter : std::suspend_always {
    std::coroutine_handle<> await_suspend(Handle self) const noexcept {
      return self.promise().awaiter;
    }
  };

  struct promise_type {
    LazyTask get_return_object() {
      return LazyTask(Handle::from_promise(*this));
    }
    static std::suspend_always initial_suspend() { return {}; }
    static ResumeAwaiter final_suspend() noexcept { return {}; }
    void return_value(T result) { value.emplace(std::move(result)); }
    void unhandled_exception() { thrown = std::current_exception(); }

    std::coroutine_handle<> awaiter = std::noop_coroutine();
    std::optional<T> value;
    std::exception_ptr thrown;
  };

  struct Awaiter : std::suspend_always {
    Handle await_suspend(std::coroutine_handle<> awaiter) const {
      frame.promise().awaiter = awaiter;
      return frame;
    }
    T await_resume() const {
      if (frame.promise().thrown)
        std::rethrow_exception(frame.promise().thrown);
      return *std::move(frame.promise().value);
    }

    Handle frame;
  };

  LazyTask(LazyTask&& other) noexcept
      : frame_(std::exchange(other.frame_, {})) {}
  ~LazyTask() {
    if (frame_) frame_.destroy();
  }

  Awaiter operator co_await() const { return {{}, frame_}; }

  // These two are for code that is no coroutine, on one thread.
  void Start() { frame_.resume(); }
  const std::optional<T>& value() const { return frame_.promise().value; }

 private:
  explicit LazyTask(Handle frame) : frame_(frame) {}

  Handle frame_;
};

// Resumes its one awaiter on the thread that calls Set. Thread-safe.
class ForeignEvent {
 public:
  bool await_ready() const { return state_ == this; }
  bool await_suspend(std::coroutine_handle<> awaiter) {
    void* unset = nullptr;
    return state_.compare_exchange_strong(unset, awaiter.address());
  }
  static void await_resume() {}

  bool has_awaiter() const { return state_ != nullptr && state_ != this; }

  void Set() {
    if (const std::coroutine_handle<> awaiter = Take()) awaiter.resume();
  }

  // What a library does with its awaiters when it is shut down.
  void DestroyAwaiter() { Take().destroy(); }

 private:
  std::coroutine_handle<> Take() {
    return std::coroutine_handle<>::from_address(state_.exchange(this));
  }

  // Null, then the awaiter's frame, and `this` once it is set.
  std::atomic<void*> state_ = nullptr;
};

}  // namespace drover::testing

#endif  // DROVER_TESTS_SUPPORT_FOREIGN_COROUTINES_H_
