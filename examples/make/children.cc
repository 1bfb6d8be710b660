#include "examples/make/children.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace mini_make {
namespace {

absl::StatusOr<pid_t> Spawn(std::string command) {
  // The child would otherwise inherit our mask, which blocks SIGINT.
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  // A background process group that read from the terminal would be stopped.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO,
                                               "/dev/null", O_RDONLY, 0);

  char shell[] = "/bin/sh";
  char option[] = "-c";
  char* const arguments[] = {shell, option, command.data(), nullptr};
  pid_t pid = 0;
  if (error == 0)
    error = posix_spawn(&pid, shell, &actions, &attributes, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start /bin/sh");
  return pid;
}

absl::Status ToStatus(int wait_status) {
  if (wait_status == 0) return absl::OkStatus();
  return absl::UnknownError(
      WIFSIGNALED(wait_status)
          ? absl::StrCat("killed by signal ", WTERMSIG(wait_status))
          : absl::StrCat("exit status ", WEXITSTATUS(wait_status)));
}

}  // namespace

void Children::Start(std::string command, OnExit on_exit) {
  std::unique_lock lock(mutex_);
  absl::StatusOr<pid_t> pid = absl::CancelledError("interrupted");
  if (!interrupted_) pid = Spawn(std::move(command));
  if (pid.ok()) {
    running_.emplace(*pid, std::move(on_exit));
  } else {
    lock.unlock();
    on_exit(pid.status());
  }
}

void Children::Reap() {
  while (true) {
    std::unique_lock lock(mutex_);
    int wait_status = 0;
    const pid_t pid = waitpid(-1, &wait_status, WNOHANG);
    if (pid <= 0) return;
    // This is empty for a child that we inherited through exec.
    auto child = running_.extract(pid);
    lock.unlock();
    if (!child.empty()) child.mapped()(ToStatus(wait_status));
  }
}

void Children::Interrupt(int signal) {
  const std::lock_guard lock(mutex_);
  interrupted_ = true;
  for (const auto& [pid, on_exit] : running_) kill(-pid, signal);
}

}  // namespace mini_make
