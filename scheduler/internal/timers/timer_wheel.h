// Timers in order of their deadlines, with ties in order of insertion. Adding
// and removing take constant time and allocate nothing. Not thread-safe.
//
// This is a hierarchical wheel that is exact to the nanosecond. A slot of level
// 0 spans one nanosecond, and a slot of each further level spans 32 slots of
// the level below. The cursor is a time that no deadline precedes. Each level
// is a ring of 64 slots, which covers two slots of the level above: the one
// that the cursor is in, and the next.
//
// A timer is inserted on the lowest level that covers its deadline. A slot is
// not sorted, so unless all its timers have one deadline they must cascade,
// which is to move down a level, before the earliest can be found. A small slot
// cascades when it is due. A crowded slot would delay every other timer if it
// cascaded all at once. It cascades in small steps instead, from the moment
// that the cursor enters the slot before it. A timer moves at most once for
// each level, and one that is cancelled early not at all.
//
// A slot keeps its timers in several lists, called lanes, and spreads them by a
// hash of the deadline. In a crowded slot nearly every timer visited is a cache
// miss, and taking the lanes in turn lets those misses overlap. A distant slot
// has time to spare, so the timers that are inserted into it share the last
// lane. There neighbours tend to be close in memory, which makes cancelling
// cheaper.
//
// Invariant: timers with equal deadlines are in order of insertion when the
// levels are read from the highest down, a slot's lanes from first to last, and
// each lane from front to back.
//
// Inserting keeps the invariant, since it appends on the lowest level that a
// timer with the same deadline can have reached. Cascading keeps it by moving
// the last of the equal timers in a slot to the front of a lane one level down,
// so it can stop after any timer.
//
// The wheel reads no clock: it is told the time.

#ifndef DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_WHEEL_H_
#define DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_WHEEL_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/os/clock.h"

namespace drover::internal {

// A member of a circular list: a timer, or the head of a lane.
struct TimerLink {
  TimerLink* previous;
  TimerLink* next;
};

class TimerNode : private TimerLink {
 public:
  TimerNode() : TimerLink{nullptr, nullptr} {}

  bool linked() const { return next != nullptr; }
  Nanos deadline() const { return deadline_; }

  // The node must not be in a wheel.
  void set_deadline(Nanos deadline) { deadline_ = deadline; }

 private:
  friend class TimerWheel;

  Nanos deadline_ = 0;
};

class TimerWheel {
 public:
  // The most timers that one call of TryPopDue or CascadeAhead moves. A slot
  // that has been given more than this is crowded.
  static constexpr int kMaxMoves = 256;

  TimerWheel() = default;
  TimerWheel(const TimerWheel&) = delete;
  TimerWheel& operator=(const TimerWheel&) = delete;

  // Adds `node`. A deadline that the wheel has already passed is moved up to
  // the earliest that keeps the order. kNever becomes the nanosecond before it.
  void Insert(TimerNode& node, Nanos now);

  void Remove(TimerNode& node);

  // Removes the earliest timer if it is due, or returns null. It also returns
  // null if kMaxMoves moves were too few to find that timer. In that case
  // next_deadline() is not after `now`, and another call carries on.
  TimerNode* TryPopDue(Nanos now);

  // Like TryPopDue, but it makes as many moves as it needs.
  TimerNode* PopDue(Nanos now);

  // Cascades part of a crowded slot before it is due, if it is time for the
  // next step. Timers come out in the right order without this, but may be
  // late.
  void CascadeAhead(Nanos now);

  // Removes the earliest timer, due or not, or returns null. This searches a
  // whole slot, since the cursor may not run ahead of the clock to sort it.
  TimerNode* PopEarliest();

  // Visits each timer, in no particular order. `visit` may remove that timer.
  void ForEach(absl::FunctionRef<void(TimerNode&)> visit);

  // No timer is due before this; kNever if there is none. It is the earliest
  // deadline unless that timer was removed, and popping then corrects it.
  Nanos next_deadline() const { return next_deadline_; }

  // When TryPopDue or CascadeAhead will next have something to do.
  Nanos next_work() const { return std::min(next_deadline_, next_step_); }

  // The deadline of a timer that is in the wheel; kNever if there is none. It
  // is the earliest, unless that timer is deep in a crowded slot.
  Nanos EstimateEarliest() const;

  int64_t size() const { return size_; }

  // How often a timer has moved down a level, which is the measure of the
  // wheel's work.
  int64_t moves() const { return moves_; }

 private:
  static constexpr size_t kDigitBits = 5;
  static constexpr size_t kSlots = 2 << kDigitBits;
  static constexpr size_t kLevels = 13;
  static constexpr size_t kLanes = 8;
  static constexpr size_t kInsertionLane = kLanes - 1;
  static constexpr uint32_t kInsertionBit = 1 << kInsertionLane;

  // Removing a timer does not update `earliest`, `latest` or `count`, so they
  // are only bounds.
  struct Slot {
    bool has_one_deadline() const { return earliest == latest; }

    Nanos earliest;
    Nanos latest;
    int64_t count;
    uint32_t lanes;  // Has a bit for each lane that is not empty.
  };

  struct Level {
    // These have a bit for each slot.
    uint64_t occupied = 0;
    uint64_t crowded = 0;  // Leaves out slots that have only one deadline.

    Nanos rest_until = 0;  // CascadeAhead takes no step here before this.
  };

  // Below, a `slot` is an index in `slots_`, and a `lane` is one in `heads_`.

  size_t LevelFor(Nanos deadline) const;
  static size_t SlotFor(size_t level, Nanos deadline);

  // Returns the earliest slot of `level` whose bit is set in the nonzero
  // `bits`.
  size_t FirstOf(size_t level, uint64_t bits) const;

  // Returns the first lane of `slot` whose bit is set in the nonzero `bits`.
  static size_t FirstLane(size_t slot, uint32_t bits);

  // When the level below starts to cover the first crowded slot of `level`.
  Nanos CascadeStart(size_t level) const;

  // The first timer with the least deadline in `slot`, looking at no more than
  // `limit` timers of each lane.
  TimerNode& EarliestIn(size_t slot, int64_t limit) const;

  // Like EarliestIn, for the lanes whose bits are set in the nonzero `bits`. Of
  // equal deadlines in different lanes, it may return either.
  TimerNode& EarliestInLanes(size_t slot, uint32_t bits, int64_t limit) const;

  // Picks a lane for `deadline` from those before the insertion lane.
  static size_t HashedLane(Nanos deadline);

  // Counts a timer into the `nth` lane of `slot`, and returns that lane's head.
  // The caller must link the timer there.
  TimerLink& AddToSlot(size_t slot, size_t nth, Nanos deadline);

  // Called when the last timer has left the lane of `head`.
  void MarkEmpty(const TimerLink& head);

  void AdvanceCursor(Nanos now);

  // Moves up to `limit` timers of `slot` down a level, and returns how many.
  int Cascade(size_t slot, int limit);

  void FindFirstSlot();
  void FindNextStep();

  Nanos cursor_ = 0;
  int64_t size_ = 0;
  int64_t moves_ = 0;

  // The slot with the least `earliest`, and that value. Of several, it is the
  // one on the highest level, whose timers were inserted first.
  size_t first_ = 0;
  Nanos next_deadline_ = kNever;

  Nanos next_step_ = kNever;  // When CascadeAhead takes its next step.
  uint32_t occupied_levels_ = 0;
  std::array<Level, kLevels> levels_;

  // Each of these is set up when it gets its first timer, so that a wheel with
  // few timers touches little of its memory.
  std::array<Slot, kLevels * kSlots> slots_;
  std::array<TimerLink, kLevels * kSlots * kLanes> heads_;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_TIMERS_TIMER_WHEEL_H_
