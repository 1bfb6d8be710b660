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

double Micros(internal::Nanos time) { return static_cast<double>(time) / 1e3; }

}  // namespace

void Trace::Add(absl::string_view pool, absl::string_view task, int thread_id,
                internal::Nanos start, internal::Nanos end) {
  Event event = {Clip(pool), Clip(task), thread_id, start, end, nullptr};
  const internal::MutexLock lock(mutex_);
  Keep(std::move(event));
}

void Trace::BeginJob(const void* job, absl::string_view pool,
                     absl::string_view task, internal::Nanos start) {
  Event event = {Clip(pool), Clip(task),       internal::ThisThreadId(),
                 start,      internal::kNever, job};
  const internal::MutexLock lock(mutex_);
  unfinished_jobs_.insert_or_assign(job, std::move(event));
}

void Trace::EndJob(const void* job, internal::Nanos end) {
  const internal::MutexLock lock(mutex_);
  Event event = std::move(unfinished_jobs_.extract(job).mapped());
  event.end = end;
  Keep(std::move(event));
}

void Trace::Keep(Event event) {
  events_.push_back(std::move(event));
  if (events_.size() <= capacity_) return;
  events_.pop_front();
  ++overwritten_;
}

std::string Trace::ToJson() const {
  std::unique_lock lock(mutex_);
  std::deque<Event> events = events_;
  for (const auto& [job, event] : unfinished_jobs_) events.push_back(event);
  std::string json = absl::StrFormat(
      R"({"otherData": {"overwritten": %d}, "traceEvents": [)", overwritten_);
  lock.unlock();

  const int process = internal::ProcessId();
  const char* separator = "\n";
  for (const Event& event : events) {
    const auto write = [&](char phase, absl::string_view category,
                           internal::Nanos time, const std::string& rest) {
      absl::StrAppendFormat(
          &json,
          R"(%s{"ph": "%c", "name": %s, "cat": %s, "pid": %d, "tid": %d, "ts": %.3f, %s})",
          std::exchange(separator, ",\n"), phase,
          Quoted(event.task.empty() ? "task" : event.task), Quoted(category),
          process, event.thread_id, Micros(time), rest);
    };
    if (event.job == nullptr) {
      write('X', event.pool, event.start,
            absl::StrFormat(R"("dur": %.3f)", Micros(event.end - event.start)));
      continue;
    }
    const std::string rest = absl::StrFormat(
        R"("id": "%p", "args": {"pool": %s})", event.job, Quoted(event.pool));
    write('b', "job", event.start, rest);
    if (event.end != internal::kNever) write('e', "job", event.end, rest);
  }
  return json + "\n]}\n";
}

}  // namespace drover
