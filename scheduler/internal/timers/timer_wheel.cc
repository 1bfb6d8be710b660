#include "drover/scheduler/internal/timers/timer_wheel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/os/processor.h"

namespace drover::internal {
namespace {

void Link(TimerLink& link, TimerLink& previous, TimerLink& next) {
  link = {&previous, &next};
  previous.next = next.previous = &link;
}

// Removes `link` from its lane. Returns the lane's head if the lane is now
// empty, or else null. The lane is empty if both neighbours were the same link,
// since only the head can be on both sides of a timer.
TimerLink* Unlink(TimerLink& link) {
  const auto [previous, next] = link;
  previous->next = next;
  next->previous = previous;
  return previous == next ? next : nullptr;
}

// A timer that reaches this level is due within about 64 microseconds.
constexpr size_t kImminentLevel = 2;

// A slot of this level or above has at least a second in which to cascade.
constexpr size_t kDistantLevel = 6;

// A TimerNode lies in the middle of a Timer, after the future's state and
// before the callable. Fetching those early spares the wheel's owner a cache
// miss while it holds its lock. A prefetch never faults, so a node that stands
// alone is safe too.
DROVER_ALWAYS_INLINE void PrefetchTimerOf(const TimerNode& node) {
  const auto address = reinterpret_cast<uintptr_t>(&node);
  for (const uintptr_t line : {address - 56, address + 40}) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    Prefetch(reinterpret_cast<const void*>(line));
  }
}

}  // namespace

void TimerWheel::Insert(TimerNode& node, Nanos now) {
  AdvanceCursor(std::min(now, node.deadline_));
  const Nanos deadline = std::clamp(node.deadline_, cursor_, kNever - 1);
  node.deadline_ = deadline;
  const size_t level = LevelFor(deadline);
  const size_t slot = SlotFor(level, deadline);
  TimerLink& head = AddToSlot(
      slot, level < kDistantLevel ? HashedLane(deadline) : kInsertionLane,
      deadline);
  Link(node, *head.previous, head);
  ++size_;
  if (deadline < next_deadline_) {
    first_ = slot;
    next_deadline_ = deadline;
  }
}

void TimerWheel::Remove(TimerNode& node) {
  // Time-outs tend to be cancelled in the order in which they were set, and
  // removing the next timer will write to the one after it.
  Prefetch(node.next->next);
  const TimerLink* const emptied = Unlink(node);
  node.next = nullptr;
  --size_;
  if (emptied != nullptr) MarkEmpty(*emptied);
}

TimerNode* TimerWheel::TryPopDue(Nanos now) {
  for (int moves_left = kMaxMoves;;) {
    AdvanceCursor(now);
    if (size_ == 0 || next_deadline_ > now) return nullptr;
    if (const Slot& first = slots_[first_]; first.has_one_deadline()) {
      auto* const node =
          static_cast<TimerNode*>(heads_[FirstLane(first_, first.lanes)].next);
      Remove(*node);
      return node;
    }
    if (moves_left == 0) return nullptr;
    moves_left -= Cascade(first_, moves_left);
  }
}

TimerNode* TimerWheel::PopDue(Nanos now) {
  for (;;) {
    TimerNode* const node = TryPopDue(now);
    if (node != nullptr || size_ == 0 || next_deadline_ > now) return node;
  }
}

void TimerWheel::CascadeAhead(Nanos now) {
  if (next_step_ > now) return;
  AdvanceCursor(now);
  // The lowest level goes first, since it has the least time to spare.
  for (size_t level = 1; level < kLevels; ++level) {
    Level& state = levels_[level];
    if (state.crowded == 0 || state.rest_until > now ||
        CascadeStart(level) > cursor_) {
      continue;
    }
    const size_t slot = FirstOf(level, state.crowded);
    // Steps in quick succession would starve other threads of the lock that
    // guards the wheel, since that lock is not fair. So the steps are spread
    // out, but over only a quarter of the time left, in case some are taken
    // late.
    constexpr Nanos kMaxRest = 100'000;
    const int64_t steps = slots_[slot].count / kMaxMoves + 1;
    const Nanos time_left = slots_[slot].earliest - now;
    state.rest_until = After(now, std::min(time_left / (4 * steps), kMaxRest));
    Cascade(slot, kMaxMoves);
    return FindNextStep();
  }
}

TimerNode* TimerWheel::PopEarliest() {
  while (size_ > 0) {
    const size_t slot = first_;
    TimerNode& node = EarliestIn(slot, size_);
    // Once the slot's bound is exact, another level may turn out to be earlier.
    slots_[slot].earliest = node.deadline_;
    FindFirstSlot();
    if (first_ != slot) continue;
    Remove(node);
    return &node;
  }
  return nullptr;
}

void TimerWheel::ForEach(absl::FunctionRef<void(TimerNode&)> visit) {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if ((levels_[slot / kSlots].occupied >> slot % kSlots & 1) == 0) continue;
    for (uint32_t bits = slots_[slot].lanes; bits != 0; bits &= bits - 1) {
      TimerLink& head = heads_[FirstLane(slot, bits)];
      for (TimerLink* link = head.next; link != &head;) {
        visit(static_cast<TimerNode&>(*std::exchange(link, link->next)));
      }
    }
  }
}

Nanos TimerWheel::EstimateEarliest() const {
  Nanos earliest = kNever;
  for (size_t level = 0; level < kLevels; ++level) {
    if (levels_[level].occupied == 0) continue;
    const size_t slot = FirstOf(level, levels_[level].occupied);
    if (slots_[slot].earliest >= earliest) continue;
    earliest = std::min(earliest, EarliestIn(slot, kMaxMoves).deadline_);
  }
  return earliest;
}

inline size_t TimerWheel::LevelFor(Nanos deadline) const {
  // The level of the distance's highest digit covers the deadline. So does the
  // level below, if the deadline is in the slot after the cursor's.
  const auto distance = static_cast<uint64_t>(deadline - cursor_);
  const size_t level =
      static_cast<size_t>(63 - std::countl_zero(distance | 1)) / kDigitBits;
  const size_t shift = level * kDigitBits;
  const bool in_next_slot = (deadline >> shift) - (cursor_ >> shift) == 1;
  // This has no branch, since random delays would make one unpredictable.
  return level - (size_t{level > 0} & size_t{in_next_slot});
}

inline size_t TimerWheel::SlotFor(size_t level, Nanos deadline) {
  return level * kSlots +
         static_cast<size_t>(deadline >> level * kDigitBits) % kSlots;
}

inline size_t TimerWheel::FirstLane(size_t slot, uint32_t bits) {
  return slot * kLanes + static_cast<size_t>(std::countr_zero(bits));
}

inline size_t TimerWheel::FirstOf(size_t level, uint64_t bits) const {
  const size_t start =
      static_cast<size_t>(cursor_ >> level * kDigitBits) % kSlots;
  const auto ahead = static_cast<size_t>(
      std::countr_zero(std::rotr(bits, static_cast<int>(start))));
  return level * kSlots + (start + ahead) % kSlots;
}

Nanos TimerWheel::CascadeStart(size_t level) const {
  const Slot& slot = slots_[FirstOf(level, levels_[level].crowded)];
  const size_t shift = level * kDigitBits;
  return ((slot.earliest >> shift) - 1) << shift;
}

TimerNode& TimerWheel::EarliestIn(size_t slot, int64_t limit) const {
  const uint32_t lanes = slots_[slot].lanes;
  if ((lanes & kInsertionBit) == 0 || lanes == kInsertionBit) {
    return EarliestInLanes(slot, lanes, limit);
  }
  TimerNode& cascaded = EarliestInLanes(slot, lanes & ~kInsertionBit, limit);
  if (cascaded.deadline_ == slots_[slot].earliest) return cascaded;
  TimerNode& inserted = EarliestInLanes(slot, kInsertionBit, limit);
  return inserted.deadline_ < cascaded.deadline_ ? inserted : cascaded;
}

TimerNode& TimerWheel::EarliestInLanes(size_t slot, uint32_t bits,
                                       int64_t limit) const {
  // The lanes advance together, so the search ends as soon as any of them
  // reaches a timer at the slot's bound.
  uint32_t unfinished = bits;
  std::array<const TimerLink*, kLanes> places;
  for (size_t i = 0; i < kLanes; ++i) places[i] = &heads_[slot * kLanes + i];
  auto* earliest =
      static_cast<TimerNode*>(heads_[FirstLane(slot, unfinished)].next);
  for (; limit > 0 && unfinished != 0 &&
         earliest->deadline_ != slots_[slot].earliest;
       --limit) {
    for (uint32_t turns = unfinished; turns != 0; turns &= turns - 1) {
      const size_t lane = FirstLane(slot, turns);
      auto* const node = static_cast<TimerNode*>(places[lane % kLanes]->next);
      if (node->deadline_ < earliest->deadline_) earliest = node;
      if (node->next == &heads_[lane]) unfinished &= ~(1U << lane % kLanes);
      places[lane % kLanes] = node;
    }
  }
  return *earliest;
}

// Fibonacci hashing spreads deadlines over the lanes even if they are all round
// numbers.
inline size_t TimerWheel::HashedLane(Nanos deadline) {
  const uint64_t hash =
      static_cast<uint64_t>(deadline) * 0x9E3779B97F4A7C15 >> 32;
  return hash * kInsertionLane >> 32;
}

DROVER_ALWAYS_INLINE TimerLink& TimerWheel::AddToSlot(size_t slot, size_t nth,
                                                      Nanos deadline) {
  Level& level = levels_[slot / kSlots];
  const uint64_t bit = uint64_t{1} << slot % kSlots;
  Slot& state = slots_[slot];
  if ((level.occupied & bit) == 0) {
    level.occupied |= bit;
    occupied_levels_ |= uint32_t{1} << slot / kSlots;
    state = {.earliest = deadline, .latest = deadline, .count = 1, .lanes = 0};
  } else {
    if (deadline < state.earliest) state.earliest = deadline;
    if (deadline > state.latest) state.latest = deadline;
    if (++state.count > kMaxMoves && (level.crowded & bit) == 0 &&
        !state.has_one_deadline()) [[unlikely]] {
      level.crowded |= bit;
      FindNextStep();
    }
  }
  TimerLink& head = heads_[slot * kLanes + nth];
  if ((state.lanes >> nth & 1) == 0) {
    state.lanes |= uint32_t{1} << nth;
    head = {&head, &head};
  }
  return head;
}

void TimerWheel::MarkEmpty(const TimerLink& head) {
  const auto lane = static_cast<size_t>(&head - heads_.data());
  const size_t slot = lane / kLanes;
  slots_[slot].lanes &= ~(uint32_t{1} << lane % kLanes);
  if (slots_[slot].lanes != 0) return;

  Level& level = levels_[slot / kSlots];
  const uint64_t bit = uint64_t{1} << slot % kSlots;
  level.occupied &= ~bit;
  if (level.occupied == 0) occupied_levels_ &= ~(uint32_t{1} << slot / kSlots);
  if (slot == first_) FindFirstSlot();
  if ((level.crowded & bit) != 0) {
    level.crowded &= ~bit;
    FindNextStep();
  }
}

// Moves the cursor to `now`, or to the next deadline if that comes first.
inline void TimerWheel::AdvanceCursor(Nanos now) {
  cursor_ = std::clamp(std::min(now, next_deadline_), cursor_, kNever - 1);
}

// The slots that get timers cannot become `first_` while `slot` is occupied,
// since its bound is no later than theirs and its level is higher.
int TimerWheel::Cascade(size_t slot, int limit) {
  const size_t level_below = slot / kSlots - 1;
  Slot& state = slots_[slot];
  int moved = 0;
  for (uint32_t turns = 0; state.lanes != 0 && moved < limit; ++moved) {
    if (turns == 0) {
      // Among timers with equal deadlines, those in the insertion lane were
      // inserted last, so they must move first.
      turns = (state.lanes & kInsertionBit) != 0 ? kInsertionBit : state.lanes;
    }
    auto& node =
        static_cast<TimerNode&>(*heads_[FirstLane(slot, turns)].previous);
    turns &= turns - 1;
    Prefetch(node.previous);  // For this lane's next turn.
    if (level_below == kImminentLevel) PrefetchTimerOf(node);
    const TimerLink* const emptied = Unlink(node);
    TimerLink& head = AddToSlot(SlotFor(level_below, node.deadline_),
                                HashedLane(node.deadline_), node.deadline_);
    Link(node, head, *head.next);
    if (emptied != nullptr) MarkEmpty(*emptied);
  }
  state.count -= moved;
  moves_ += moved;
  return moved;
}

void TimerWheel::FindFirstSlot() {
  next_deadline_ = kNever;
  for (uint32_t bits = occupied_levels_; bits != 0; bits &= bits - 1) {
    const auto level = static_cast<size_t>(std::countr_zero(bits));
    const size_t slot = FirstOf(level, levels_[level].occupied);
    if (slots_[slot].earliest > next_deadline_) continue;
    first_ = slot;
    next_deadline_ = slots_[slot].earliest;
  }
}

void TimerWheel::FindNextStep() {
  next_step_ = kNever;
  for (size_t level = 1; level < kLevels; ++level) {
    if (levels_[level].crowded == 0) continue;
    next_step_ = std::min(
        next_step_, std::max(CascadeStart(level), levels_[level].rest_until));
  }
}

}  // namespace drover::internal
