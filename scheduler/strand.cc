#include "drover/scheduler/strand.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/console.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/scheduler/internal/strand/strand_core.h"

namespace drover {

Strand::Strand(const Executor& executor, int64_t capacity, const TaskInfo& info)
    : Executor(
          internal::Ref<internal::ExecutorCore>::Adopt(new internal::StrandCore(
              *internal::CoreOf(executor), capacity, info))) {
  if (capacity < 1) {
    internal::Die(absl::StrCat("a Strand's capacity (", capacity,
                               ") must be at least 1"));
  }
}

}  // namespace drover
