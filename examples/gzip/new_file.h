#ifndef DROVER_EXAMPLES_GZIP_NEW_FILE_H_
#define DROVER_EXAMPLES_GZIP_NEW_FILE_H_

#include <cstdio>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace parallel_gzip {

// Makes the file `path`, which must not exist yet, from what `write` writes. It
// gets the group and the permissions of `original`.
//
// The file is called `path`.partial-XXXXXX until it is complete. An error
// removes it, and a process that is killed leaves it under that name.
absl::Status WriteNewFile(const std::string& path, std::FILE* original,
                          absl::FunctionRef<absl::Status(std::FILE*)> write);

}  // namespace parallel_gzip

#endif  // DROVER_EXAMPLES_GZIP_NEW_FILE_H_
