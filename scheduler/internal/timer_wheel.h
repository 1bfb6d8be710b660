// Timers in order of their deadlines, with ties in order of insertion. Adding
// and removing take constant time and allocate nothing. Not thread-safe.
//
// A hierarchical wheel that is exact to the nanosecond. Write a time in base
// 64. The cursor is a time that no deadline precedes.
//
// Invariant: a timer is on the level of the highest digit in which its deadline
// differs from the cursor, in the slot for its own value of that digit.
//
// So the earliest timer is in the first occupied slot of the lowest occupied
// level, and the timers in one slot of level 0 have one deadline. When the
// cursor enters a slot of a higher level, its timers move down. A timer moves
// at most once for each level, and one that is cancelled early not at all.
//
// The wheel reads no clock: it is told the time.

#ifndef DROVER_SCHEDULER_INTERNAL_TIMER_WHEEL_H_
#define DROVER_SCHEDULER_INTERNAL_TIMER_WHEEL_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/clock.h"

namespace drover::internal {

class TimerNode {
 public:
  bool linked() const { return next_ != nullptr; }
  Nanos deadline() const { return deadline_; }

  // Only while it is not linked.
  void set_deadline(Nanos deadline) { deadline_ = deadline; }

 private:
  friend class TimerWheel;

  TimerNode* previous_ = nullptr;
  TimerNode* next_ = nullptr;
  Nanos deadline_ = 0;
};

class TimerWheel {
 public:
  TimerWheel() = default;
  TimerWheel(const TimerWheel&) = delete;
  TimerWheel& operator=(const TimerWheel&) = delete;

  // A deadline that the wheel has already passed is moved up to the earliest
  // that keeps the order. kNever becomes the nanosecond before it.
  void Insert(TimerNode& node, Nanos now);

  void Remove(TimerNode& node);

  // Removes the earliest timer if it is due, or returns null.
  TimerNode* PopDue(Nanos now);

  // Removes the earliest timer, due or not, or returns null.
  TimerNode* PopEarliest();

  // Visits each timer, in no particular order. `visit` may remove that timer.
  void ForEach(absl::FunctionRef<void(TimerNode&)> visit);

  // No timer is due before this; kNever if there is none. It is the earliest
  // deadline unless that timer was removed, and PopDue then corrects it.
  Nanos next_deadline() const {
    if (size_ == 0) return kNever;
    const Place first = First();
    return heads_[first.level][first.slot].deadline_;
  }

  int64_t size() const { return size_; }

 private:
  static constexpr int kDigitBits = 6;
  static constexpr size_t kSlots = 1 << kDigitBits;
  static constexpr size_t kLevels = 11;

  struct Place {
    size_t level;
    size_t slot;
  };

  Place PlaceOf(Nanos deadline) const;
  Place First() const {
    const auto level = static_cast<size_t>(std::countr_zero(occupied_levels_));
    return {level,
            static_cast<size_t>(std::countr_zero(occupied_slots_[level]))};
  }
  Nanos StartOf(Place place) const;

  // The head of a slot's ring of timers. Its deadline is the least that was
  // added. Meaningless while the slot is unoccupied.
  TimerNode& HeadOf(Place place) { return heads_[place.level][place.slot]; }

  void Link(TimerNode& node);
  void MarkEmpty(Place place);
  void Advance(Nanos now);

  Nanos cursor_ = 0;
  int64_t size_ = 0;
  uint32_t occupied_levels_ = 0;
  std::array<uint64_t, kLevels> occupied_slots_ = {};
  std::array<std::array<TimerNode, kSlots>, kLevels> heads_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_TIMER_WHEEL_H_
