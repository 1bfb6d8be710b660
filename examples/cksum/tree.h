#ifndef DROVER_EXAMPLES_CKSUM_TREE_H_
#define DROVER_EXAMPLES_CKSUM_TREE_H_

#include <filesystem>

#include "drover/runtime/executor.h"

namespace checksum {

// Prints what cksum prints for each regular file below `folder`, in byte order
// of their paths. Symbolic links are not followed. Goes on past what cannot be
// read, naming it on standard error, and returns whether everything could be
// read.
//
// It has one file open for each thread, and memory for one batch of files and
// the listings of the folders that it is in.
bool PrintChecksums(const drover::Executor& executor,
                    const std::filesystem::path& folder);

}  // namespace checksum

#endif  // DROVER_EXAMPLES_CKSUM_TREE_H_
