#include "examples/gzip/new_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace parallel_gzip {
namespace {

// Where this fails, the file stays as mkstemp made it: private to its owner.
void CopyPermissions(int from, int to) {
  struct stat facts = {};
  if (fstat(from, &facts) == 0 &&
      fchown(to, static_cast<uid_t>(-1), facts.st_gid) == 0) {
    fchmod(to, facts.st_mode & 0777);
  }
}

}  // namespace

absl::Status WriteNewFile(const std::string& path, std::FILE* original,
                          absl::FunctionRef<absl::Status(std::FILE*)> write) {
  if (struct stat facts = {}; lstat(path.c_str(), &facts) == 0) {
    return absl::AlreadyExistsError(path +
                                    " exists; remove it, or use --stdout");
  }
  const std::string problem = "cannot write " + path;
  std::string partial = path + ".partial-XXXXXX";
  const int descriptor = mkstemp(partial.data());
  if (descriptor < 0) return absl::ErrnoToStatus(errno, problem);
  absl::Cleanup remove_partial = [&partial] { unlink(partial.c_str()); };
  CopyPermissions(fileno(original), descriptor);

  std::FILE* const file = fdopen(descriptor, "wb");
  if (file == nullptr) {
    const absl::Cleanup close_descriptor = [descriptor] { close(descriptor); };
    return absl::ErrnoToStatus(errno, problem);
  }
  absl::Status status = write(file);
  // Some file systems report a full disk only when the file is closed.
  if (std::fclose(file) != 0)
    status.Update(absl::ErrnoToStatus(errno, problem));
  if (!status.ok()) return status;
  if (std::rename(partial.c_str(), path.c_str()) != 0) {
    return absl::ErrnoToStatus(errno, problem);
  }
  std::move(remove_partial).Cancel();
  return absl::OkStatus();
}

}  // namespace parallel_gzip
