#ifndef DROVER_FLOW_INTERNAL_ANNOTATE_H_
#define DROVER_FLOW_INTERNAL_ANNOTATE_H_

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace drover::flow_internal {

// Returns `error` with `where` before its message. It keeps its code and its
// payloads, so ExceptionOf still works.
inline absl::Status Annotate(const absl::Status& error,
                             absl::string_view where) {
  absl::Status annotated(error.code(),
                         absl::StrCat(where, ": ", error.message()));
  error.ForEachPayload([&](absl::string_view url, const absl::Cord& payload) {
    annotated.SetPayload(url, payload);
  });
  return annotated;
}

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_ANNOTATE_H_
