// Bare prototypes of coroutines that start at once: see bare.h.

#include <array>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "bench/contenders/bare.h"
#include "bench/harness/row.h"
#include "bench/rows/coroutine_rows.h"

namespace drover::bench::bare {
namespace {

constinit List suspended_jobs;

// The futures that a coroutine makes must be able to find it.
constinit thread_local Future* running = nullptr;

struct Coroutine final : Future {
  void OnInputReady() override {
    Change();  // It stops waiting.
    caller = std::exchange(running, this);
    frame.resume();
  }

  std::coroutine_handle<> frame;  // Null until it first suspends.
  Future* caller = std::exchange(running, this);
};

struct Result {
  struct promise_type : Recycled {
    Result get_return_object() const {
      return {std::unique_ptr<Future>(state)};
    }
    static std::suspend_never initial_suspend() { return {}; }
    void return_value(const absl::StatusOr<int64_t>& result) const {
      state->value = *result;
    }
    static void unhandled_exception() { std::terminate(); }

    // It never suspends here, so a parent that it resumes runs before its frame
    // is freed.
    std::suspend_never final_suspend() const noexcept {
      running = state->caller;
      if (state->frame) {
        suspended_jobs.Remove(*state);
        state->Publish();
      } else {
        state->PublishUnshared();
      }
      return {};
    }

    Coroutine* const state = new Coroutine;
  };

  bool await_ready() const { return future->ready(); }

  void await_suspend(std::coroutine_handle<promise_type> frame) const {
    Coroutine& waiter = *frame.promise().state;
    running = waiter.caller;
    if (!std::exchange(waiter.frame, frame)) suspended_jobs.Add(waiter);
    waiter.Change();  // It starts waiting.
    future->Listen(waiter);
  }

  absl::StatusOr<int64_t> await_resume() const { return future->value; }

  std::unique_ptr<Future> future;
};

// A task that returns a future, and lasts until that is ready.
template <class F>
struct Job final : Future {
  explicit Job(F callable) : f(callable) {}

  void Run() override {
    returned = f().future;
    if (returned->ready()) return End();
    suspended_jobs.Add(*this);
    returned->Listen(*this);
  }

  void OnInputReady() override {
    suspended_jobs.Remove(*this);
    End();
  }

  void End() {
    value = returned->value;
    Publish();
  }

  F f;
  std::unique_ptr<Future> returned;
};

template <class F>
Result Submit(F f) {
  Result result = {std::make_unique<Job<F>>(f)};
  tasks.Push(*result.future);
  return result;
}

int64_t Get(const Result& result) {
  while (tasks.RunNewest()) {
  }
  return result.future->value;
}

Result Next(int64_t number) { co_return number + 1; }

Result AwaitOften(int64_t times) {
  int64_t done = 0;
  for (int64_t i = 0; i < times; ++i) done = *co_await Next(done);
  co_return done;
}

Result Fork(int n) {
  if (n < 2) co_return n;
  Result first = Submit([n] { return Fork(n - 1); });
  const int64_t second = *co_await Fork(n - 2);
  co_return *co_await std::move(first) + second;
}

Result ForkTen(int64_t first, int64_t leaves) {
  if (leaves == 1) co_return first;
  const int64_t each = leaves / 10;
  std::array<Result, 9> others;
  int64_t next = first;
  for (Result& other : others) {
    next += each;
    other = Submit([next, each] { return ForkTen(next, each); });
  }
  int64_t sum = *co_await ForkTen(first, each);
  for (Result& other : others) sum += *co_await std::move(other);
  co_return sum;
}

struct Coroutines {
  explicit Coroutines(int /*threads*/) {}

  static int64_t AwaitReady(Coroutines& /*self*/, int64_t times) {
    return Get(AwaitOften(times));
  }
  static int64_t Fib(int n) { return Get(Fork(n)); }
  static int64_t Skynet(int64_t leaves) { return Get(ForkTen(0, leaves)); }
};

bool Enter() {
  constexpr char kForking[] = "bare prototype of Submit";
  Entries().insert(Entries().end(),
                   {{"await_ready", kName, Side::kReference,
                     CoroutineRow<Coroutines, &Coroutines::AwaitReady>},
                    {"group_fib", kForking, Side::kReference,
                     OnAllWorkers<ForkingFibRow<Coroutines>>},
                    {"group_skynet", kForking, Side::kReference,
                     OnAllWorkers<ForkingSkynetRow<Coroutines>>}});
  return true;
}

const bool kEntered = Enter();

}  // namespace
}  // namespace drover::bench::bare
