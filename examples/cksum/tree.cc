#include "examples/cksum/tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <limits>
#include <string>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/drover.h"
#include "examples/cksum/crc.h"

namespace checksum {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kPieceBytes = 1 << 20;
constexpr size_t kBatchFiles = 4096;

absl::Status LastError() {
  return absl::UnknownError(std::generic_category().message(errno));
}

absl::StatusOr<Crc> ReadPiece(int file, int64_t begin, int64_t end) {
  std::array<char, 1 << 16> buffer;
  Crc crc;
  while (begin < end) {
    const auto wanted =
        std::min(buffer.size(), static_cast<size_t>(end - begin));
    const ssize_t got = pread(file, buffer.data(), wanted, begin);
    if (got < 0) return LastError();
    if (got == 0) break;
    crc.Append({buffer.data(), static_cast<size_t>(got)});
    begin += got;
  }
  return crc;
}

// A large file is read by all the threads that have nothing else to do.
absl::StatusOr<Crc> ReadFile(const drover::Executor& executor,
                             const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return LastError();
  const absl::Cleanup close_file = [file] { close(file); };
  struct stat facts = {};
  if (fstat(file, &facts) != 0) return LastError();

  // The last piece goes on to the end, since a size may be wrong, as in /proc.
  const int64_t last = facts.st_size / kPieceBytes;
  return drover::ParallelReduce(
      executor, 0, last + 1, Crc(), Concatenate, [&](int64_t piece) {
        return ReadPiece(file, piece * kPieceBytes,
                         piece == last ? std::numeric_limits<int64_t>::max()
                                       : (piece + 1) * kPieceBytes);
      });
}

class Walk {
 public:
  explicit Walk(const drover::Executor& executor) : executor_(executor) {}

  void Visit(const fs::path& folder) {
    for (const std::string& path : List(folder)) {
      if (path.ends_with('/')) {
        Visit(path);
        continue;
      }
      batch_.push_back({path});
      if (batch_.size() == kBatchFiles) Flush();
    }
  }

  // Returns whether all has gone well so far.
  bool Flush() {
    const absl::Status ran = drover::ParallelFor(
        executor_, batch_,
        [&](File& file) { file.crc = ReadFile(executor_, file.path); });
    for (const auto& [path, crc] : batch_) {
      if (crc.ok()) {
        std::cout << crc->Finish() << ' ' << crc->length << ' ' << path << '\n';
      } else {
        Complain(path, std::string((ran.ok() ? crc.status() : ran).message()));
      }
    }
    batch_.clear();
    return ok_;
  }

 private:
  struct File {
    std::string path;
    absl::StatusOr<Crc> crc = absl::UnknownError("not read");
  };

  // Folders end in a slash, so they sort as the paths inside them do.
  std::vector<std::string> List(const fs::path& folder) {
    std::vector<std::string> paths;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end;
         entry.increment(error)) {
      const fs::file_status status = entry->symlink_status(error);
      if (error) Complain(entry->path(), error.message());
      if (fs::is_regular_file(status)) paths.push_back(entry->path());
      if (fs::is_directory(status)) paths.push_back(entry->path() / "");
    }
    if (error) Complain(folder, error.message());
    std::ranges::sort(paths);
    return paths;
  }

  void Complain(const std::string& path, const std::string& problem) {
    std::cerr << "checksum: " << path << ": " << problem << '\n';
    ok_ = false;
  }

  const drover::Executor& executor_;
  std::vector<File> batch_;
  bool ok_ = true;
};

}  // namespace

bool PrintChecksums(const drover::Executor& executor, const fs::path& folder) {
  Walk walk(executor);
  walk.Visit(folder);
  return walk.Flush();
}

}  // namespace checksum
