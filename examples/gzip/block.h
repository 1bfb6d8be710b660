// A piece of the input, which is compressed independently of the others.

#ifndef DROVER_EXAMPLES_GZIP_BLOCK_H_
#define DROVER_EXAMPLES_GZIP_BLOCK_H_

#include <zlib.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <span>
#include <vector>

#include "absl/status/status.h"

namespace parallel_gzip {

// A block is meant to be used many times, and keeps its buffers and zlib's
// tables from one use to the next. It is thread-compatible.
class Block {
 public:
  explicit Block(int level) : level_(level) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { deflateEnd(&stream_); }

  // Reads the piece of `file` that follows `previous`, which is null for the
  // first piece. Another thread may be compressing `previous` meanwhile. If the
  // piece is short, then `file` has ended or failed: see std::ferror.
  void Read(std::FILE* file, const Block* previous);

  // Sets output() and crc(). The output ends on a byte boundary and leaves the
  // deflate stream open, so the next block's output can simply follow it.
  absl::Status Compress();

  size_t input_size() const { return input_size_; }
  uLong crc() const { return crc_; }
  std::span<const Bytef> output() const {
    return {output_.data(), output_size_};
  }

 private:
  const int level_;
  z_stream stream_ = {};

  // The end of the previous piece. Deflate can refer this far back, so with it
  // the output is nearly as small as if the input had not been split.
  std::array<Bytef, size_t{32} * 1024> dictionary_;
  uInt dictionary_size_ = 0;

  std::array<Bytef, size_t{128} * 1024> input_;
  uInt input_size_ = 0;

  std::vector<Bytef> output_;
  size_t output_size_ = 0;
  uLong crc_ = 0;
};

}  // namespace parallel_gzip

#endif  // DROVER_EXAMPLES_GZIP_BLOCK_H_
