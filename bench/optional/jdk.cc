// The JDK's pools. Each trial is a new JVM, which runs Jdk.java.

#include <initializer_list>
#include <string>

#include "absl/strings/str_format.h"
#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {
namespace {

// `./bazelw run` sets both variables.
constexpr const char* kJava = R"("$JAVA_HOME/bin/java")";
constexpr const char* kSource =
    R"("$BUILD_WORKSPACE_DIRECTORY/bench/optional/Jdk.java")";

// The ratios are to the fastest C++ peer, so the JDK stands as a reference.
bool EnterJdk(const std::string& pool,
              std::initializer_list<std::string> rows) {
  for (const std::string& row : rows) {
    Entries().push_back(
        {row, "JDK " + pool, Side::kReference, [=](const Config& config) {
           return FigureFrom(
               absl::StrFormat("%s -XX:+UseParallelGC -XX:+UseCondCardMark "
                               "-XX:+AlwaysPreTouch -Xms%dg %s %s %s %d %d",
                               kJava, config.scale == 1 ? 1 : 4, kSource, pool,
                               row, config.threads, config.Scaled(1'000'000)));
         }});
  }
  return true;
}

const bool kEntered[] = {
    EnterJdk("ForkJoinPool",
             {"execute", "execute_1_worker", "execute_2_producers", "futures",
              "round_trip", "chain", "fib", "skynet"}),
    EnterJdk("ThreadPoolExecutor",
             {"execute", "execute_1_worker", "execute_2_producers", "futures",
              "round_trip"}),
    EnterJdk("ScheduledThreadPoolExecutor", {"timers", "timer_lateness"}),
    NoteVersion("JDK",
                OutputOf(R"(. "$JAVA_HOME/release" && echo "$JAVA_VERSION")")
                    .value_or("not found")),
};

}  // namespace
}  // namespace drover::bench
