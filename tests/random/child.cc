#include "tests/random/child.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "tests/random/oracle.h"

namespace drover::random_test {
namespace {

void Require(bool succeeded, const char* call) {
  if (succeeded) return;
  std::perror(call);
  std::abort();
}

// The log is a file that the parent and the child share. It holds the index of
// the call under way, followed by that call's standard error.
void RestartLog(int log, int index) {
  Require(ftruncate(log, 0) == 0 && lseek(log, 0, SEEK_SET) == 0 &&
              write(log, &index, sizeof(index)) > 0,
          "writing the log");
}

Failure ReadLog(int log) {
  Failure failure;
  failure.log.resize(size_t{64} * 1024);
  Require(pread(log, &failure.index, sizeof(failure.index), 0) > 0, "pread");
  const ssize_t size =
      pread(log, failure.log.data(), failure.log.size(), sizeof(failure.index));
  Require(size >= 0, "pread");
  failure.log.resize(static_cast<size_t>(size));

  failure.check = "crash";
  if (size_t start = failure.log.find(kFailurePrefix);
      start != std::string::npos) {
    start += kFailurePrefix.size();
    failure.check =
        failure.log.substr(start, failure.log.find(':', start) - start);
  }
  return failure;
}

}  // namespace

std::optional<Failure> RunInChild(int calls, absl::FunctionRef<void(int)> run) {
  const int log = memfd_create("log", 0);
  Require(log >= 0, "memfd_create");
  RestartLog(log, 0);
  std::fflush(nullptr);
  const pid_t child = fork();
  Require(child >= 0, "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Require(dup2(log, STDERR_FILENO) >= 0, "dup2");
    for (int i = 0; i < calls; ++i) {
      run(i);
      RestartLog(log, i + 1);
    }
    std::exit(EXIT_SUCCESS);
  }

  int status = 0;
  Require(waitpid(child, &status, 0) == child, "waitpid");
  std::optional<Failure> failure;
  if (status != 0) failure = ReadLog(log);
  if (WIFSIGNALED(status))
    absl::StrAppend(&failure->log, "Ended by signal ", WTERMSIG(status), ".\n");
  close(log);
  return failure;
}

}  // namespace drover::random_test
