#include "bench/harness/mutex_pool.h"

#include "bench/rows/cost_rows.h"

namespace drover::bench {
namespace {

const bool kEntered[] = {
    EnterPoolEverywhere<MutexPool>("mutex pool", Side::kPeer),
};

}  // namespace
}  // namespace drover::bench
