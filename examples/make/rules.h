// The input, which has one rule on each line:
//
//   NAME: DEPENDENCY...: COMMAND
//
// Blank lines and lines that start with # are skipped.

#ifndef DROVER_EXAMPLES_MAKE_RULES_H_
#define DROVER_EXAMPLES_MAKE_RULES_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace mini_make {

struct Rule {
  int line;
  std::string name;
  std::string command;
  std::vector<size_t> dependencies = {};  // Positions in the list of rules.
};

// An error names the file, and the line if there is one. This does not look for
// cycles, since TaskGraph does.
absl::StatusOr<std::vector<Rule>> ReadRules(const std::string& path);

}  // namespace mini_make

#endif  // DROVER_EXAMPLES_MAKE_RULES_H_
