// Getting back an exception that a task threw.
//
//   absl::Status status = pool.Submit([] { throw Timeout(); }).Get();
//   if (std::exception_ptr thrown = drover::ExceptionOf(status)) {
//     std::rethrow_exception(thrown);
//   }

#ifndef DROVER_RUNTIME_EXCEPTION_H_
#define DROVER_RUNTIME_EXCEPTION_H_

#include "drover/runtime/internal/base/standard.h"

#include <exception>

#include "absl/status/status.h"

namespace drover {

// The exception that `status`, or the Status it is a copy of, was made from.
// Null for any other status, including one that has been serialised.
std::exception_ptr ExceptionOf(const absl::Status& status);

}  // namespace drover

#endif  // DROVER_RUNTIME_EXCEPTION_H_
