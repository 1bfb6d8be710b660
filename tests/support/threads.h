// What the system says of threads. Each system that the tests run on has a file
// of its own for these.

#ifndef DROVER_TESTS_SUPPORT_THREADS_H_
#define DROVER_TESTS_SUPPORT_THREADS_H_

#include <cstdint>
#include <string>

namespace drover::testing {

std::string NameOfThisThread();

// Whether the thread with that ThisThreadId is asleep in a wait of Drover's. It
// may also be true of a thread that is asleep for another reason.
bool IsAsleep(int thread_id);

// How often that thread has gone to sleep.
int64_t CountSleeps(int thread_id);

}  // namespace drover::testing

#endif  // DROVER_TESTS_SUPPORT_THREADS_H_
