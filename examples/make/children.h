// The shell commands that are running. No thread waits for any one of them.

#ifndef DROVER_EXAMPLES_MAKE_CHILDREN_H_
#define DROVER_EXAMPLES_MAKE_CHILDREN_H_

#include <sys/types.h>

#include <map>
#include <mutex>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

namespace mini_make {

// Every member is thread-safe.
class Children {
 public:
  using OnExit = absl::AnyInvocable<void(absl::Status)>;

  // Starts `command` in a process group of its own, with no standard input.
  // `on_exit` is called once: by Reap, or here if the command cannot start.
  void Start(std::string command, OnExit on_exit);

  // Calls `on_exit` for each command that has ended. Call this on SIGCHLD.
  void Reap();

  // Sends `signal` to each command's process group, and makes Start fail from
  // now on.
  void Interrupt(int signal);

 private:
  // This is held while a child is started or reaped. Otherwise Interrupt could
  // miss a new child, or signal a process ID that has been reused.
  std::mutex mutex_;
  std::map<pid_t, OnExit> running_;
  bool interrupted_ = false;
};

}  // namespace mini_make

#endif  // DROVER_EXAMPLES_MAKE_CHILDREN_H_
