#include <pthread.h>

#include <array>
#include <cstdint>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "tests/support/threads.h"

namespace drover::testing {
namespace {

std::string StatusField(int thread_id, const std::string& name) {
  std::ifstream file(absl::StrCat("/proc/self/task/", thread_id, "/status"));
  std::string word;
  while (file >> word && word != name) {
  }
  file >> word;
  return word;
}

}  // namespace

std::string NameOfThisThread() {
  std::array<char, 16> name = {};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

bool IsAsleep(int thread_id) { return StatusField(thread_id, "State:") == "S"; }

int64_t CountSleeps(int thread_id) {
  return std::stoll(StatusField(thread_id, "voluntary_ctxt_switches:"));
}

}  // namespace drover::testing
