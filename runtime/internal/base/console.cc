#include "drover/runtime/internal/base/console.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

namespace drover::internal {

void WriteLine(std::string text) {
  // Control characters are replaced, so that a message cannot forge another
  // line or send escape sequences to the terminal.
  std::replace_if(
      text.begin(), text.end(),
      [](unsigned char c) { return c < ' ' || c == '\x7f'; }, ' ');
  std::fprintf(stderr, "drover: %s\n", text.c_str());
}

void Die(std::string message) {
  WriteLine(std::move(message));
  std::abort();
}

}  // namespace drover::internal
