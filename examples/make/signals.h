// Takes signals synchronously, so that the program needs no signal handler.

#ifndef DROVER_EXAMPLES_MAKE_SIGNALS_H_
#define DROVER_EXAMPLES_MAKE_SIGNALS_H_

#include <csignal>

namespace mini_make {

// Blocks SIGCHLD and the signals that ask a program to end, and returns them
// for sigwait. Call it before starting any thread, since threads inherit the
// mask. A signal that is being ignored, as under nohup, stays ignored.
sigset_t BlockSignals();

// Ends the process by `signal`. A shell stops its script only if the program
// that was interrupted ends in this way.
[[noreturn]] void EndBy(int signal);

}  // namespace mini_make

#endif  // DROVER_EXAMPLES_MAKE_SIGNALS_H_
