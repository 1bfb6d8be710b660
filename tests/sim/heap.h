// The global operator new of a simulation.
//
// Its addresses are the same in each run, since the order of a hash table of
// pointers would otherwise change the schedule. And it never reuses memory, so
// the use of a freed block can be noticed.

#ifndef DROVER_TESTS_SIM_HEAP_H_
#define DROVER_TESTS_SIM_HEAP_H_

namespace drover::sim {

// Until this is called, operator new uses malloc. Afterwards only one thread at
// a time may allocate or free.
void UseRepeatableHeap();

bool IsFreed(const void* address);

}  // namespace drover::sim

#endif  // DROVER_TESTS_SIM_HEAP_H_
