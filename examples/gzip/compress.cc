#include "examples/gzip/compress.h"

#include <zlib.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/flow/pipeline.h"
#include "drover/runtime/executor.h"
#include "examples/gzip/block.h"

namespace parallel_gzip {
namespace {

// RFC 1952: the magic number, deflate, no flags, no time, no hint, and Unix.
constexpr Bytef kHeader[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};

std::vector<Bytef> Trailer(uLong crc, uint64_t length) {
  // An empty deflate block that is marked as the last one ends the stream.
  std::vector<Bytef> bytes = {3, 0};
  for (const uint64_t field : {uint64_t{crc}, length}) {
    for (int shift = 0; shift < 32; shift += 8) {
      bytes.push_back(static_cast<Bytef>(field >> shift));
    }
  }
  return bytes;
}

absl::Status Write(const Stream& out, std::span<const Bytef> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), out.file) != bytes.size() ||
      std::fflush(out.file) != 0) {
    return absl::ErrnoToStatus(errno, "cannot write " + out.name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Compress(const drover::Executor& executor, int level,
                      const Stream& in, const Stream& out) {
  // The source uses these blocks in rotation. At most `max_in_flight` are in
  // the pipeline, and they leave it in order, so a block has always been
  // written by the time that its turn comes again.
  const int64_t max_in_flight = int64_t{4} * executor.parallelism();
  std::vector<std::unique_ptr<Block>> blocks(
      static_cast<size_t>(max_in_flight));
  size_t turn = 0;
  const Block* previous = nullptr;
  const auto read = [&]() -> absl::StatusOr<std::optional<Block*>> {
    if (std::feof(in.file) != 0) return std::nullopt;
    std::unique_ptr<Block>& block = blocks[turn++ % blocks.size()];
    if (block == nullptr) block = std::make_unique<Block>(level);
    block->Read(in.file, previous);
    if (std::ferror(in.file) != 0) {
      return absl::ErrnoToStatus(errno, "cannot read " + in.name);
    }
    if (block->input_size() == 0) return std::nullopt;
    previous = block.get();
    return block.get();
  };

  const auto compress = [](Block* block) -> absl::StatusOr<Block*> {
    if (absl::Status status = block->Compress(); !status.ok()) return status;
    return block;
  };

  uLong crc = 0;
  uint64_t length = 0;
  const auto write = [&](const Block* block) {
    crc = crc32_combine(crc, block->crc(),
                        static_cast<z_off_t>(block->input_size()));
    length += block->input_size();
    return Write(out, block->output());
  };

  if (absl::Status status = Write(out, kHeader); !status.ok()) return status;
  absl::Status status =
      drover::RunPipeline(executor, {.max_in_flight = max_in_flight}, read,
                          drover::Parallel(compress, "compress"),
                          drover::InOrder(write, "write"))
          .Get();
  if (!status.ok()) return status;
  return Write(out, Trailer(crc, length));
}

}  // namespace parallel_gzip
