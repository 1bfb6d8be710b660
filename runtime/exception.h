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
#include "drover/runtime/internal/base/invoke.h"

namespace drover {

// The exception that `status`, or the Status it is a copy of, was made from.
// Null for any other status, including one that has been serialised.
std::exception_ptr ExceptionOf(const absl::Status& status);

#ifdef __cpp_exceptions
// The error of a task that threw `exception`, or OK if that is null. This is
// for passing on an exception that another library has caught.
inline absl::Status StatusFromException(const std::exception_ptr& exception) {
  return internal::CatchAsStatus([&] {
    if (exception) std::rethrow_exception(exception);
  });
}
#endif

}  // namespace drover

#endif  // DROVER_RUNTIME_EXCEPTION_H_
