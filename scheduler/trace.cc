#include "drover/scheduler/trace.h"

#include <deque>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/scheduler/internal/monitor/utf8.h"

namespace drover {
namespace {

std::string Quoted(absl::string_view text) {
  std::string quoted = "\"";
  for (const char c : internal::AsUtf8(text)) {
    const bool special =
        static_cast<unsigned char>(c) < ' ' || c == '"' || c == '\\';
    quoted += special ? absl::StrFormat("\\u%04x", c) : std::string(1, c);
  }
  return quoted + '"';
}

}  // namespace

void Trace::Add(absl::string_view pool, absl::string_view task, int thread_id,
                internal::Nanos start, internal::Nanos end) {
  Event event = {std::string(pool.substr(0, kMaxNameBytes)),
                 std::string(task.substr(0, kMaxNameBytes)), thread_id, start,
                 end};
  const internal::MutexLock lock(mutex_);
  events_.push_back(std::move(event));
  if (events_.size() <= capacity_) return;
  events_.pop_front();
  ++overwritten_;
}

std::string Trace::ToJson() const {
  std::unique_lock lock(mutex_);
  const std::deque<Event> events = events_;
  std::string json = absl::StrFormat(
      R"({"otherData": {"overwritten": %d}, "traceEvents": [)", overwritten_);
  lock.unlock();
  const int process = internal::ProcessId();
  const char* separator = "\n";
  for (const Event& event : events) {
    absl::StrAppendFormat(
        &json,
        R"(%s{"ph": "X", "name": %s, "cat": %s, "pid": %d, "tid": %d, "ts": %.3f, "dur": %.3f})",
        std::exchange(separator, ",\n"),
        Quoted(event.task.empty() ? "task" : event.task), Quoted(event.pool),
        process, event.thread_id, static_cast<double>(event.start) / 1e3,
        static_cast<double>(event.end - event.start) / 1e3);
  }
  return json + "\n]}\n";
}

}  // namespace drover
