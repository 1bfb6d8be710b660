// Linking this replaces operator new, so that tests can watch it and break it.

#ifndef DROVER_TESTS_SUPPORT_HEAP_H_
#define DROVER_TESTS_SUPPORT_HEAP_H_

#include <cstdint>

namespace drover::testing {

// By all threads.
int64_t AllocationCount();
int64_t LiveHeapBytes();

// While one lives, the `nth` allocation on this thread fails, counting from 0.
class FailAllocation {
 public:
  explicit FailAllocation(int nth);
  ~FailAllocation();

  static bool happened();
};

}  // namespace drover::testing

#endif  // DROVER_TESTS_SUPPORT_HEAP_H_
