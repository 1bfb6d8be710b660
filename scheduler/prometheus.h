#ifndef DROVER_SCHEDULER_PROMETHEUS_H_
#define DROVER_SCHEDULER_PROMETHEUS_H_

#include <string>
#include <vector>

#include "drover/scheduler/pool.h"

namespace drover {

// The statistics of `pools` in Prometheus's text format, labelled with their
// names. A name that repeats gets "#2", "#3" and so on.
std::string PrometheusText(const std::vector<const Pool*>& pools);

}  // namespace drover

#endif  // DROVER_SCHEDULER_PROMETHEUS_H_
