#ifndef DROVER_RUNTIME_INTERNAL_OS_LINUX_KERNEL_FILE_H_
#define DROVER_RUNTIME_INTERNAL_OS_LINUX_KERNEL_FILE_H_

#include <fstream>
#include <locale>
#include <string>

namespace drover::internal {

// Opens a file of /proc or /sys for reading in the classic locale. A stream has
// the global locale by default, and one that groups digits with a space would
// read "100000 100000" as a single, malformed number.
inline std::ifstream OpenKernelFile(const std::string& path) {
  std::ifstream file;
  file.imbue(std::locale::classic());
  file.open(path);
  return file;
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_OS_LINUX_KERNEL_FILE_H_
