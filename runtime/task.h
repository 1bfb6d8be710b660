// A unit of work: any callable, owned, and run at most once.
//
//   drover::Task task = [request = std::move(request)] { Serve(*request); };
//   if (!pool.TryExecute(task).ok()) task();  // Refused, so it is still ours.
//
// The callable may be move-only and may take a std::stop_token. If it throws or
// returns an error, the error goes to the error handler of the pool that ran
// it; any other result is dropped. If it returns a Future, it lives until that
// is ready, so it may be a coroutine with captures. Any other callable of up to
// 48 bytes whose move cannot throw is stored without allocating. Such a move,
// and destroying what it leaves behind, happen inside queues and must not call
// into a pool.
//
// The tasks that a pool hands back may have a Future. Running such a task
// gives the future its result, and destroying it unrun gives it kCancelled.

#ifndef DROVER_RUNTIME_TASK_H_
#define DROVER_RUNTIME_TASK_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/stop_token.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/task_info.h"
#include "drover/runtime/task_options.h"

namespace drover {
namespace internal {
class TaskAccess;

// A callable that wraps another task. Policies see the wrapped task's TaskInfo.
template <class F>
concept TaskWrapper = requires(const F& f) { f.drover_wrapped_task_info(); };
}  // namespace internal

class Task {
 public:
  static constexpr size_t kInlineBytes = 48;

  // An empty task, as is one that has been run or moved from.
  Task() : storage_() {}

  template <class F, class Callable = std::decay_t<F>>
    requires(!std::is_same_v<Callable, Task> && internal::TaskBody<Callable>)
  Task(F&& f) : storage_() {  // NOLINT(google-explicit-constructor)
    if constexpr (internal::IsFuture<internal::ValueOf<Callable>>) {
      using State = internal::VoidState<internal::UnreadFuture, Callable>;
      SetFuture((new State(std::in_place, std::forward<F>(f)))->DropReader());
    } else {
      if constexpr (kFitsInline<Callable>) {
        ::new (storage_) Callable(std::forward<F>(f));
      } else {
        ::new (storage_) Box<Callable>*(
            new Box<Callable>(std::in_place, std::forward<F>(f)));
      }
      ops_ = reinterpret_cast<uintptr_t>(&kOps<Callable>);
    }
  }

  Task(Task&& other) noexcept { MoveFrom(other); }

  Task& operator=(Task&& other) noexcept {
    if (this != &other) {
      const Task old(std::move(*this));
      MoveFrom(other);
    }
    return *this;
  }

  ~Task() {
    if (ops_ != 0 && ops().destroy != nullptr) ops().destroy(storage_);
  }

  explicit operator bool() const { return ops_ != 0; }

  // These come from the task's TaskOptions, for the use of a queue policy or an
  // ExecutorBackend.
  TaskInfo info() const;
  Priority priority() const { return info().priority; }

  // Runs the callable on this thread and destroys it. The task must not be
  // empty.
  void operator()();

 private:
  friend class internal::TaskAccess;

  // The alignment leaves the low bits of `ops_` free for TaskAccess to use.
  struct alignas(128) Ops {
    // Runs the callable and destroys it. Returns whether it succeeded.
    bool (*run)(void* storage, internal::ExecutorCore* host);
    // Moves the callable. Null if copying its bytes is enough.
    void (*relocate)(void* from, void* to) noexcept;
    // Destroys the callable without running it. Null if that is trivial.
    void (*destroy)(void* storage);
    // Null if the task has no options.
    TaskInfo (*info)(const void* storage);
    // Whether the storage holds a FutureCore pointer.
    bool has_future;
  };

  template <class F>
  static constexpr bool kFitsInline =
      sizeof(F) <= kInlineBytes && alignof(F) <= alignof(void*) &&
      std::is_nothrow_move_constructible_v<F>;

  // Holds a callable that does not fit inline.
  template <class F>
  struct Box : internal::Recycled {
    template <class Source>
    Box(std::in_place_t /*tag*/, Source&& f)
        : callable(std::forward<Source>(f)) {}

    F callable;
  };

  template <class F>
  static F& Stored(void* storage) {
    if constexpr (kFitsInline<F>) {
      return *std::launder(static_cast<F*>(storage));
    } else {
      return Stored<Box<F>*>(storage)->callable;
    }
  }

  template <class F>
  static bool Run(void* storage, internal::ExecutorCore* host) {
    const absl::Status status = internal::InvokeBody(
        Stored<F>(storage),
        [host] { return host ? host->stop_token() : std::stop_token(); },
        [](auto&& /*value*/) {});
    Destroy<F>(storage);
    if (!status.ok()) ReportFailure(host, status);
    return status.ok();
  }

  template <class F>
  static void Relocate(void* from, void* to) noexcept {
    if constexpr (kFitsInline<F>) {
      ::new (to) F(std::move(Stored<F>(from)));
      Destroy<F>(from);
    }
  }

  template <class F>
  static void Destroy(void* storage) {
    if constexpr (kFitsInline<F>) {
      Stored<F>(storage).~F();
    } else {
      delete Stored<Box<F>*>(storage);
    }
  }

  template <class F>
  static constexpr auto InfoGetter() -> TaskInfo (*)(const void*) {
    if constexpr (internal::TaskWrapper<F>) {
      return [](const void* storage) {
        return Stored<F>(const_cast<void*>(storage)).drover_wrapped_task_info();
      };
    } else {
      return nullptr;
    }
  }

  template <class F>
  static constexpr Ops kOps = {
      &Run<F>,
      kFitsInline<F> && !std::is_trivially_copyable_v<F> ? &Relocate<F>
                                                         : nullptr,
      kFitsInline<F>&& std::is_trivially_destructible_v<F> ? nullptr
                                                           : &Destroy<F>,
      InfoGetter<F>(),
      false,
  };
  static const Ops kFutureOps;

  static void ReportFailure(internal::ExecutorCore* host,
                            const absl::Status& error);

  // Takes over a reference. The task must be empty.
  void SetFuture(internal::FutureCore* future) {
    ::new (storage_) internal::FutureCore*(future);
    ops_ = reinterpret_cast<uintptr_t>(&kFutureOps);
  }

  const Ops& ops() const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return *reinterpret_cast<const Ops*>(ops_ & ~(alignof(Ops) - 1));
  }

  void MoveFrom(Task& other) noexcept {
    ops_ = std::exchange(other.ops_, 0);
    // Copying the bytes in any case is quicker than clearing them first.
    std::memcpy(storage_, other.storage_, kInlineBytes);
    if (ops_ != 0 && ops().relocate != nullptr) {
      ops().relocate(other.storage_, storage_);
    }
  }

  // With a queue's sequence word, a task fills one cache line.
  alignas(void*) std::byte storage_[kInlineBytes];
  uintptr_t ops_ = 0;
};

}  // namespace drover

#endif  // DROVER_RUNTIME_TASK_H_
