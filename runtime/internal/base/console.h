#ifndef DROVER_RUNTIME_INTERNAL_BASE_CONSOLE_H_
#define DROVER_RUNTIME_INTERNAL_BASE_CONSOLE_H_

#include <string>

namespace drover::internal {

// Writes `text` to standard error as one line, whatever it contains.
void WriteLine(std::string text);

// Ends the process over a mistake that no return value can report.
[[noreturn]] void Die(std::string message);

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_CONSOLE_H_
