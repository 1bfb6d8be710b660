#include "drover/scheduler/internal/timer_wheel.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/clock.h"

namespace drover::internal {

void TimerWheel::Insert(TimerNode& node, Nanos now) {
  AdvanceCursor(std::min(now, node.deadline_));
  const Nanos deadline = std::clamp(node.deadline_, cursor_, kNever - 1);
  node.deadline_ = deadline;
  Slot& slot = AddToSlot(LevelFor(deadline), deadline);
  LinkAfter(*slot.previous_, node);
  ++size_;
  if (deadline < next_deadline_) {
    first_ = &slot;
    next_deadline_ = deadline;
  }
}

void TimerWheel::Remove(TimerNode& node) {
  TimerNode* const previous = node.previous_;
  TimerNode* const next = std::exchange(node.next_, nullptr);
  previous->next_ = next;
  next->previous_ = previous;
  --size_;
  // Only the head of a ring can be on both sides of a timer.
  if (previous == next) MarkEmpty(static_cast<Slot&>(*next));
}

TimerNode* TimerWheel::TryPopDue(Nanos now) {
  for (int moves_left = kMaxMoves;;) {
    AdvanceCursor(now);
    if (size_ == 0 || next_deadline_ > now) return nullptr;
    if (first_->has_one_deadline()) {
      TimerNode* const node = first_->next_;
      Remove(*node);
      return node;
    }
    if (moves_left == 0) return nullptr;
    moves_left -= Cascade(*first_, moves_left);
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
    Slot& slot = slots_[FirstOf(level, state.crowded)];
    // Steps in quick succession would keep other threads from the owner's lock,
    // which is not fair. So they are spread out, over a quarter of the time
    // that is left in case some are taken late.
    constexpr Nanos kMaxRest = 100'000;
    const int64_t steps = slot.count / kMaxMoves + 1;
    state.rest_until =
        After(now, std::min((slot.earliest() - now) / (4 * steps), kMaxRest));
    Cascade(slot, kMaxMoves);
    return FindNextStep();
  }
}

TimerNode* TimerWheel::PopEarliest() {
  while (size_ > 0) {
    Slot& slot = *first_;
    TimerNode& node = EarliestIn(slot, size_);
    // Once the slot's bound is exact, another level may turn out to be earlier.
    slot.deadline_ = node.deadline_;
    FindFirstSlot();
    if (first_ != &slot) continue;
    Remove(node);
    return &node;
  }
  return nullptr;
}

void TimerWheel::ForEach(absl::FunctionRef<void(TimerNode&)> visit) {
  for (size_t level = 0; level < kLevels; ++level) {
    for (uint64_t bits = levels_[level].occupied; bits != 0; bits &= bits - 1) {
      Slot& slot =
          slots_[level * kSlots + static_cast<size_t>(std::countr_zero(bits))];
      for (TimerNode* node = slot.next_; node != &slot;) {
        visit(*std::exchange(node, node->next_));
      }
    }
  }
}

Nanos TimerWheel::EstimateEarliest() const {
  Nanos earliest = kNever;
  for (size_t level = 0; level < kLevels; ++level) {
    if (levels_[level].occupied == 0) continue;
    const Slot& slot = slots_[FirstOf(level, levels_[level].occupied)];
    if (slot.earliest() >= earliest) continue;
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
  return level > 0 && in_next_slot ? level - 1 : level;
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
  return ((slot.earliest() >> shift) - 1) << shift;
}

TimerNode& TimerWheel::EarliestIn(const Slot& slot, int64_t limit) {
  TimerNode* earliest = slot.next_;
  for (TimerNode* node = earliest;
       node != &slot && earliest->deadline_ != slot.earliest() && limit > 0;
       node = node->next_, --limit) {
    if (node->deadline_ < earliest->deadline_) earliest = node;
  }
  return *earliest;
}

[[gnu::always_inline]] inline TimerWheel::Slot& TimerWheel::AddToSlot(
    size_t level, Nanos deadline) {
  const size_t position =
      static_cast<size_t>(deadline >> level * kDigitBits) % kSlots;
  const uint64_t bit = uint64_t{1} << position;
  Level& state = levels_[level];
  Slot& slot = slots_[level * kSlots + position];
  if ((state.occupied & bit) == 0) {
    state.occupied |= bit;
    occupied_levels_ |= uint32_t{1} << level;
    slot.previous_ = slot.next_ = &slot;
    slot.deadline_ = slot.latest = deadline;
    slot.count = 1;
    return slot;
  }
  if (deadline < slot.deadline_) slot.deadline_ = deadline;
  if (deadline > slot.latest) slot.latest = deadline;
  if (++slot.count > kMaxMoves && (state.crowded & bit) == 0 &&
      !slot.has_one_deadline()) [[unlikely]] {
    state.crowded |= bit;
    FindNextStep();
  }
  return slot;
}

inline void TimerWheel::LinkAfter(TimerNode& previous, TimerNode& node) {
  TimerNode& next = *previous.next_;
  node.previous_ = &previous;
  node.next_ = &next;
  previous.next_ = next.previous_ = &node;
}

void TimerWheel::MarkEmpty(const Slot& slot) {
  const size_t level = IndexOf(slot) / kSlots;
  const uint64_t bit = uint64_t{1} << IndexOf(slot) % kSlots;
  Level& state = levels_[level];
  state.occupied &= ~bit;
  if (state.occupied == 0) occupied_levels_ &= ~(uint32_t{1} << level);
  if (&slot == first_) FindFirstSlot();
  if ((state.crowded & bit) != 0) {
    state.crowded &= ~bit;
    FindNextStep();
  }
}

// Moves the cursor to `now`, or to the next deadline if that comes first.
inline void TimerWheel::AdvanceCursor(Nanos now) {
  cursor_ = std::clamp(std::min(now, next_deadline_), cursor_, kNever - 1);
}

// The slots that get timers cannot become `first_` while `slot` is occupied,
// since its bound is no later than theirs and its level is higher.
int TimerWheel::Cascade(Slot& slot, int limit) {
  const size_t below = IndexOf(slot) / kSlots - 1;
  int moved = 0;
  TimerNode* last = slot.previous_;
  for (; last != &slot && moved < limit; ++moved) {
    TimerNode& node = *std::exchange(last, last->previous_);
    LinkAfter(AddToSlot(below, node.deadline_), node);
  }
  slot.previous_ = last;
  last->next_ = &slot;
  slot.count -= moved;
  moves_ += moved;
  if (last == &slot) MarkEmpty(slot);
  return moved;
}

void TimerWheel::FindFirstSlot() {
  Slot* first = nullptr;
  Nanos earliest = kNever;
  for (uint32_t bits = occupied_levels_; bits != 0; bits &= bits - 1) {
    const auto level = static_cast<size_t>(std::countr_zero(bits));
    Slot& slot = slots_[FirstOf(level, levels_[level].occupied)];
    if (slot.earliest() > earliest) continue;
    first = &slot;
    earliest = slot.earliest();
  }
  first_ = first;
  next_deadline_ = earliest;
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
