#include "drover/scheduler/external_work.h"

#include <string>
#include <utility>

#include "drover/runtime/internal/base/console.h"
#include "drover/scheduler/internal/adapters/external_work_core.h"

namespace drover {

ExternalWork::ExternalWork(const Executor& executor, std::string name)
    : core_(internal::ExternalWorkCore::Make(*internal::CoreOf(executor),
                                             std::move(name))) {}

ExternalWork::~ExternalWork() { Drain(); }

void ExternalWork::Post(Task handler) {
  if (!handler) internal::Die("ExternalWork::Post() was given an empty Task");
  core_->Post(std::move(handler));
}

void ExternalWork::AddOperation() { core_->AddOperation(); }

void ExternalWork::RemoveOperation() { core_->RemoveOperation(); }

void ExternalWork::Drain() { core_->Drain(); }

}  // namespace drover
