// A Status carries an exception as a payload whose bytes this file owns, and
// the exception is freed with those bytes. Any code can attach a payload with
// the same URL, so a payload's address is never trusted: it is looked up in a
// table of the live payloads.

#include "drover/runtime/exception.h"

#include <exception>
#include <map>
#include <mutex>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/compiler.h"

namespace drover {
namespace exceptions {

constexpr absl::string_view kPayloadUrl = "drover/exception";

struct DROVER_VISIBLE Payload {
  char text[24] = "see drover::ExceptionOf";
  std::exception_ptr exception = std::current_exception();
};

struct DROVER_VISIBLE LivePayloads {
  std::mutex mutex;
  std::map<const char*, const Payload*> by_text;
};

// DROVER_VISIBLE makes all the shared objects in a process use one table.
DROVER_VISIBLE inline LivePayloads& Live() {
  static auto* const live = new LivePayloads;
  return *live;
}

}  // namespace exceptions

using exceptions::kPayloadUrl;
using exceptions::Live;
using exceptions::Payload;

absl::Status internal::CurrentExceptionAsStatus(const char* what) {
  const auto* const payload = new Payload;
  {
    const std::lock_guard lock(Live().mutex);
    Live().by_text.emplace(payload->text, payload);
  }
  const auto release = [payload] {
    {
      const std::lock_guard lock(Live().mutex);
      Live().by_text.erase(payload->text);
    }
    delete payload;
  };
  absl::Status status =
      absl::UnknownError(absl::StrCat("uncaught exception: ", what));
  status.SetPayload(kPayloadUrl,
                    absl::MakeCordFromExternal(payload->text, release));
  return status;
}

std::exception_ptr ExceptionOf(const absl::Status& status) {
  const auto bytes = status.GetPayload(kPayloadUrl);
  if (!bytes.has_value() || bytes->empty()) return nullptr;
  const std::lock_guard lock(Live().mutex);
  const auto found = Live().by_text.find(bytes->chunk_begin()->data());
  return found == Live().by_text.end() ? nullptr : found->second->exception;
}

}  // namespace drover
