#include "drover/runtime/internal/task/outcome.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/error_log.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/task_metadata.h"

namespace drover::internal {
namespace {

class ConsoleSink final : public ErrorSink {
 public:
  void Report(const absl::Status& error) override {
    log_.Write("a task outside any pool", error);
  }
  bool has_executor() const override { return false; }

 private:
  ErrorLog log_;
};

class NamingSink final : public ErrorSink {
 public:
  NamingSink(Ref<ErrorSink> next, std::string name)
      : next_(std::move(next)), name_(std::move(name)) {}

  void Report(const absl::Status& error) override {
    absl::Status named = error;
    TryAllocate([&] { named.SetPayload(kTaskNameUrl, absl::Cord(name_)); });
    next_->Report(named);
  }
  absl::string_view name() const override { return name_; }

  bool takes_back() const override { return next_->takes_back(); }

 private:
  const Ref<ErrorSink> next_;
  const std::string name_;
};

// Wraps `sink` so that it adds the task's name to errors. If memory runs out,
// errors are reported without the name.
Ref<ErrorSink> WithName(Ref<ErrorSink> sink, const TaskMetadata* metadata) {
  if (metadata == nullptr || metadata->name.empty()) return sink;
  TryAllocate([&] {
    sink = Ref<ErrorSink>::Adopt(new NamingSink(sink, metadata->name));
  });
  return sink;
}

}  // namespace

Ref<ErrorSink> SinkFor(ExecutorCore* host, const TaskMetadata* metadata) {
  if (host != nullptr) return WithName(Ref<ErrorSink>::Share(host), metadata);
  static auto* const console = new ConsoleSink;
  return WithName(Ref<ErrorSink>::Share(console), metadata);
}

void Attribute(Outcome& outcome, ExecutorCore* host,
               const TaskMetadata* metadata) {
  if (outcome.status.ok() || !outcome.sink || outcome.sink->has_name()) return;
  if (outcome.sink->has_executor()) {
    outcome.sink = WithName(std::move(outcome.sink), metadata);
  } else if (AnswersShutdown(host, outcome.status)) {
    outcome.sink = {};
  } else {
    outcome.sink = SinkFor(host, metadata);
  }
}

absl::Status ToNamedStatus(Outcome outcome) {
  if (outcome.sink && outcome.sink->has_name()) {
    TryAllocate([&] {
      outcome.status.SetPayload(kTaskNameUrl, absl::Cord(outcome.sink->name()));
    });
  }
  return std::move(outcome.status);
}

Outcome FromNamedStatus(absl::Status error, ExecutorCore* host,
                        const TaskMetadata* metadata) {
  const auto name = error.GetPayload(kTaskNameUrl);
  Ref<ErrorSink> sink = SinkFor(host, name ? nullptr : metadata);
  if (name) {
    TryAllocate([&] {
      sink = Ref<ErrorSink>::Adopt(new NamingSink(sink, std::string(*name)));
      error.ErasePayload(kTaskNameUrl);
    });
  }
  return {std::move(error), std::move(sink)};
}

class InnerOutcomes::Sink final : public ErrorSink {
 public:
  Sink(std::vector<Part> parts, GiveBackPart give_back)
      : parts_(std::move(parts)),
        give_back_(give_back),
        has_errors_(std::ranges::any_of(parts_, [](const Part& part) {
          return part.outcome.sink->has_errors();
        })) {}

  void Report(const absl::Status& /*ok*/) override {
    for (const Part& part : parts_) part.outcome.ReportUnread();
  }

  void GiveBack(void* whole) override {
    if (give_back_ == nullptr) return;
    for (const Part& part : parts_) {
      give_back_(whole, part.index, *part.outcome.sink);
    }
  }

  bool has_errors() const override { return has_errors_; }
  bool takes_back() const override { return give_back_ != nullptr; }

 private:
  const std::vector<Part> parts_;
  const GiveBackPart give_back_;
  const bool has_errors_;
};

Ref<ErrorSink> InnerOutcomes::ToSink(GiveBackPart give_back) && {
  if (parts_.empty()) return {};
  return Ref<ErrorSink>::Adopt(new Sink(std::move(parts_), give_back));
}

Ref<ErrorSink> ReportingOnly(Ref<ErrorSink> sink) {
  if (!sink->takes_back()) return sink;
  InnerOutcomes wrapper;
  wrapper.Add({{}, std::move(sink)});
  return std::move(wrapper).ToSink(/*give_back=*/nullptr);
}

}  // namespace drover::internal
