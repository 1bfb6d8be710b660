#include "tests/process/libraries.h"

drover::Pool* drover::testing::NewPoolInOneLibrary() {
  return new WorkStealingPool<>(2);
}
