#include "drover/runtime/internal/task/wait_graph.h"

#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/sync/adaptive_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

// A copy of all the listed waits, and the search for those that cannot end.
class DeadlockSearch {
 public:
  explicit DeadlockSearch(WaitBoard* boards) {
    for (WaitBoard* board = boards; board != nullptr; board = board->next_) {
      if (board->waiting_ > 0) Copy(*board);
    }
  }

  void InterruptStuckWaits(const ScopedWait* self) {
    std::vector<const Wait*> stuck;
    for (const bool opaque_is_stuck : {false, true}) {
      FindStuckWaits(opaque_is_stuck);
      for (const Wait& wait : waits_) {
        if (wait.stuck && wait.wanted != nullptr &&
            opaque_is_stuck == (wait.wanted == wait.board)) {
          stuck.push_back(&wait);
        }
      }
    }
    // A wait that has just closed a cycle is part of it, so its escape is
    // enough, and the other producers stay held back.
    const auto own = std::ranges::find(stuck, self, &Wait::original);
    if (own != stuck.end()) return Interrupt(**own);
    for (const Wait* wait : stuck) Interrupt(*wait);
  }

 private:
  struct Wait {
    const ScopedWait* original;  // It may be gone.
    WaitBoard* board;
    const WaitBoard* wanted;
    const void* pool;
    WaitEdges edges = {};
    bool stuck = true;
  };

  struct Workers {
    int threads = 0;
    int stuck = 0;
  };

  void Copy(WaitBoard& board) {
    const AdaptiveLock lock(board.mutex_);
    pools_[board.owner_].threads = board.threads_;
    for (const ScopedWait* each = board.waits_.front(); each != nullptr;
         each = each->next_in_list()) {
      Wait wait = {each, &board, each->wanted_, board.owner_};
      each->describe_(wait.edges);
      if (wait.wanted != nullptr) {
        wait.edges.pools.push_back(wait.wanted->owner_);
      }
      wait_of_[each->thread_] = waits_.size();
      for (const RunScope* scope = each->running_; scope != nullptr;
           scope = scope->outer()) {
        if (scope->future() != nullptr) {
          wait_of_[scope->future()] = waits_.size();
        }
      }
      waits_.push_back(std::move(wait));
    }
  }

  // Takes every wait to be stuck, and then clears those that need nothing that
  // is stuck, until none is left to clear.
  void FindStuckWaits(bool opaque_is_stuck) {
    for (auto& [executor, pool] : pools_) pool.stuck = 0;
    for (Wait& wait : waits_) {
      wait.stuck = true;
      ++pools_[wait.pool].stuck;
    }
    for (bool changed = true; std::exchange(changed, false);) {
      for (Wait& wait : waits_) {
        if (!wait.stuck || (wait.edges.opaque && opaque_is_stuck) ||
            NeedsSomethingStuck(wait.edges)) {
          continue;
        }
        wait.stuck = false;
        --pools_[wait.pool].stuck;
        changed = true;
      }
    }
  }

  bool NeedsSomethingStuck(const WaitEdges& edges) const {
    const auto all_workers_stuck = [this](const void* executor) {
      const auto found = pools_.find(executor);
      return found != pools_.end() &&
             found->second.stuck >= found->second.threads;
    };
    const auto on_stuck_thread = [this](const void* task_or_thread) {
      const auto found = wait_of_.find(task_or_thread);
      return found != wait_of_.end() && waits_[found->second].stuck;
    };
    return std::ranges::any_of(edges.pools, all_workers_stuck) ||
           std::ranges::any_of(edges.tasks, on_stuck_thread) ||
           std::ranges::any_of(edges.threads, on_stuck_thread);
  }

  static void Interrupt(const Wait& wait) {
    const AdaptiveLock lock(wait.board->mutex_);
    for (ScopedWait* each = wait.board->waits_.front(); each != nullptr;
         each = each->next_in_list()) {
      if (each != wait.original || each->wanted_ == nullptr) continue;
      each->deadlocked_ = true;
      each->interrupt_();
    }
  }

  std::vector<Wait> waits_;
  std::unordered_map<const void*, Workers> pools_;
  // For each waiting thread and each task on its stack, an index into `waits_`.
  std::unordered_map<const void*, size_t> wait_of_;
};

WaitBoard& WaitBoard::Acquire(const void* owner, int threads) {
  // The child of a fork() starts a new list, since the threads that the old
  // boards list are not there, and may have held their locks.
  [[maybe_unused]] static const bool registered = CallInForkedChildren([] {
    boards_ = nullptr;
    this_thread.board = nullptr;
  });

  for (WaitBoard* board = boards_; board != nullptr; board = board->next_) {
    if (const void* none = nullptr;
        board->owner_ == nullptr &&
        board->owner_.compare_exchange_strong(none, owner)) {
      board->threads_ = threads;
      return *board;
    }
  }
  auto* const board = new WaitBoard;
  board->owner_ = owner;
  board->threads_ = threads;
  board->next_ = boards_;
  while (!boards_.compare_exchange_weak(board->next_, board)) {
  }
  return *board;
}

WaitBoard* WaitBoard::OfThisThread() {
  ExecutorCore* const executor = this_thread.executor;
  WaitBoard* const board =
      executor != nullptr ? executor->wait_board() : nullptr;
  return board != nullptr ? board : this_thread.board;
}

void WaitBoard::RemoveThisThread() {
  this_thread.board = nullptr;
  --threads_;
  if (waiting_ > 0) BreakDeadlocks(nullptr);
}

void WaitBoard::BreakDeadlocks(const ScopedWait* self) {
  for (const WaitBoard* board = boards_; board; board = board->next_) {
    if (board->wanted_ > 0 && board->waiting_ >= board->threads_) {
      return DeadlockSearch(boards_).InterruptStuckWaits(self);
    }
  }
}

namespace {
void NeverInterrupted() {}
}  // namespace

ScopedWait::ScopedWait(Describe describe)
    : ScopedWait(describe, nullptr, NeverInterrupted) {}

ScopedWait::ScopedWait(Describe describe, WaitBoard* wanted,
                       absl::FunctionRef<void()> interrupt)
    : wanted_(wanted), describe_(describe), interrupt_(interrupt) {
  if (board_ == nullptr) return;
  {
    const AdaptiveLock lock(board_->mutex_);
    board_->waits_.PushBack(*this);
    ++board_->waiting_;
  }
  if (wanted_ != nullptr) ++wanted_->wanted_;
  WaitBoard::BreakDeadlocks(this);
}

ScopedWait::~ScopedWait() {
  if (board_ == nullptr) return;
  if (wanted_ != nullptr) --wanted_->wanted_;
  {
    const AdaptiveLock lock(board_->mutex_);
    board_->waits_.Remove(*this);
    --board_->waiting_;
  }
  if (board_->owner_ == this) board_->Release();
}

// A thread outside any pool can hold up a worker by running a task that the
// worker waits for, or by having its index. While such a thread waits for room,
// it gets a board to itself.
WaitBoard* ScopedWait::FindBoard() {
  if (WaitBoard* const board = WaitBoard::OfThisThread()) return board;
  const bool may_be_needed =
      running_ != nullptr || this_thread.leases != nullptr;
  return wanted_ != nullptr && may_be_needed ? &WaitBoard::Acquire(this)
                                             : nullptr;
}

}  // namespace drover::internal
