// A DLL with a static pool, for windows_test.cc.

#include "drover/scheduler/fixed_pool.h"

extern "C" __declspec(dllexport) int Answer() {
  static drover::FixedPool<> pool(2);
  return pool.Submit([] { return 42; }).Get().value();
}
