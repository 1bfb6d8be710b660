#include "examples/gzip/block.h"

#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "absl/status/status.h"

namespace parallel_gzip {
namespace {

constexpr int kMemoryLevel = 8;  // This is zlib's default.

// deflateBound does not allow for the empty stored block that ends a flush.
constexpr uLong kFlushBytes = 16;

absl::Status ZlibError(int code) {
  return absl::InternalError(std::string("zlib: ") + zError(code));
}

}  // namespace

void Block::Read(std::FILE* file, const Block* previous) {
  dictionary_size_ = 0;
  if (previous != nullptr) {
    dictionary_size_ =
        std::min(previous->input_size_, static_cast<uInt>(dictionary_.size()));
    std::copy_n(
        previous->input_.data() + previous->input_size_ - dictionary_size_,
        dictionary_size_, dictionary_.data());
  }
  input_size_ =
      static_cast<uInt>(std::fread(input_.data(), 1, input_.size(), file));
}

absl::Status Block::Compress() {
  // A negative window size asks for deflate with no header or trailer.
  int code = stream_.state != nullptr
                 ? deflateReset(&stream_)
                 : deflateInit2(&stream_, level_, Z_DEFLATED, -MAX_WBITS,
                                kMemoryLevel, Z_DEFAULT_STRATEGY);
  if (code != Z_OK) return ZlibError(code);
  code = deflateSetDictionary(&stream_, dictionary_.data(), dictionary_size_);
  if (code != Z_OK) return ZlibError(code);

  output_.resize(deflateBound(&stream_, input_.size()) + kFlushBytes);
  stream_.next_in = input_.data();
  stream_.avail_in = input_size_;
  stream_.next_out = output_.data();
  stream_.avail_out = static_cast<uInt>(output_.size());
  code = deflate(&stream_, Z_SYNC_FLUSH);
  if (code != Z_OK) return ZlibError(code);
  // A full buffer would mean that zlib has kept some of the output back.
  if (stream_.avail_out == 0) return ZlibError(Z_BUF_ERROR);
  output_size_ = output_.size() - stream_.avail_out;
  crc_ = crc32(0, input_.data(), input_size_);
  return absl::OkStatus();
}

}  // namespace parallel_gzip
