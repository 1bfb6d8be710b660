#ifndef DROVER_EXAMPLES_GZIP_COMPRESS_H_
#define DROVER_EXAMPLES_GZIP_COMPRESS_H_

#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"

namespace parallel_gzip {

// An open file, and what to call it in errors.
struct Stream {
  std::FILE* file;
  std::string name;
};

// Writes all of `in` to `out` as one gzip member, and flushes it. `level` is
// zlib's. The member's trailer is written only if all else has succeeded, so
// gzip rejects whatever an error leaves in `out`.
//
// It has memory for four blocks for each thread, however long the input is.
absl::Status Compress(const drover::Executor& executor, int level,
                      const Stream& in, const Stream& out);

}  // namespace parallel_gzip

#endif  // DROVER_EXAMPLES_GZIP_COMPRESS_H_
