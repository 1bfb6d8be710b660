#include "drover/runtime/internal/lodger.h"

#include <map>

#include "drover/runtime/internal/sync.h"

namespace drover::internal {

// Visible, so that all shared objects in a process have one.
struct [[gnu::visibility("default")]] Lodgers {
  static Lodgers& Get() {
    static auto* const lodgers = new Lodgers;
    return *lodgers;
  }

  Mutex mutex;
  std::map<const ExecutorCore*, Lodger*> listed;
};

Ref<FutureCore> Lodger::TurnOf(const ExecutorCore* home) {
  Lodgers& lodgers = Lodgers::Get();
  const MutexLock lock(lodgers.mutex);
  const auto found = lodgers.listed.find(home);
  return found != lodgers.listed.end() ? found->second->turn()
                                       : Ref<FutureCore>();
}

void Lodger::List(const ExecutorCore* self) {
  const MutexLock lock(Lodgers::Get().mutex);
  Lodgers::Get().listed.emplace(self, this);
}

void Lodger::Unlist(const ExecutorCore* self) {
  const MutexLock lock(Lodgers::Get().mutex);
  Lodgers::Get().listed.erase(self);
}

}  // namespace drover::internal
