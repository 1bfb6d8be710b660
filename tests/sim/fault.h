// Faults that are put into the engine, to show that the simulation can fail.
//
// A fault changes the atomic operations of one function as they are run. So it
// needs no edited copy of the code, and one that no longer matches is noticed.

#ifndef DROVER_TESTS_SIM_FAULT_H_
#define DROVER_TESTS_SIM_FAULT_H_

#include <cstdint>
#include <source_location>
#include <string_view>

namespace drover::sim {

struct Fault {
  enum class Kind : uint8_t {
    kNone,
    kHideBits,  // Reads do not show `bits`, and changes leave them as they are.
    kDropStore,    // A plain store is not made.
    kSplit,        // A read-modify-write is a read and then a write.
    kDropWakeOne,  // The kernel wakes nobody where it should wake one thread.
  };

  std::string_view name = {};
  Kind kind = Kind::kNone;
  std::string_view function = {};  // A part of the function's signature.
  uint64_t bits = 0;
};

inline constinit Fault current_fault;

[[gnu::noinline]] inline bool HasFault(Fault::Kind kind,
                                       const std::source_location& where) {
  return current_fault.kind == kind &&
         std::string_view(where.function_name()).find(current_fault.function) !=
             std::string_view::npos;
}

// How many threads a futex call that should wake `wanted` does wake.
inline int LimitWakeUps(int wanted) {
  return current_fault.kind == Fault::Kind::kDropWakeOne && wanted == 1
             ? 0
             : wanted;
}

}  // namespace drover::sim

#endif  // DROVER_TESTS_SIM_FAULT_H_
