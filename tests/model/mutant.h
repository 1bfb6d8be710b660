// Faults that are put into the shipped code, to show that a model can fail.
//
// A mutant changes one kind of operation in one function, as it is run. So it
// needs no edited copy of the code, and one that no longer matches is noticed.

#ifndef DROVER_TESTS_MODEL_MUTANT_H_
#define DROVER_TESTS_MODEL_MUTANT_H_

#include <cstdint>
#include <string_view>

namespace drover::model {

enum class Fault : uint8_t {
  kNone,
  kRelax,         // The operation's order becomes relaxed.
  kReadZero,      // The load is dropped, and gives zero.
  kIgnoreResult,  // The subtraction is done, but gives zero.
  kSkipCompare,   // The compare-and-swap always swaps.
  kClearBits,     // The compare-and-swap leaves out the mutant's `bits`.
  kSkip,          // The fence, wake-up or check is dropped.
};

struct Mutant {
  Fault fault = Fault::kNone;
  std::string_view operation = {};
  std::string_view function = {};
  uint64_t bits = 0;
};

inline Mutant current_mutant;

inline bool Mutated(Fault fault, std::string_view operation,
                    std::string_view function = {}) {
  // The name of a function template may come with its arguments.
  return current_mutant.fault == fault &&
         current_mutant.operation == operation &&
         current_mutant.function == function.substr(0, function.find('<'));
}

}  // namespace drover::model

#endif  // DROVER_TESTS_MODEL_MUTANT_H_
