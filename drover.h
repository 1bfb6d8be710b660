// All of Drover, except for what needs Boost.

#ifndef DROVER_DROVER_H_
#define DROVER_DROVER_H_

// IWYU pragma: begin_exports
#include "drover/policies/growth.h"
#include "drover/policies/keep_alive.h"
#include "drover/policies/rejection.h"
#include "drover/policies/thread_factory.h"
#include "drover/queues/lock_free_queue.h"
#include "drover/queues/mutex_queue.h"
#include "drover/queues/queue.h"
#include "drover/queues/ring_queue.h"
#include "drover/queues/stealing_deque.h"
#include "drover/runtime/cpus.h"
#include "drover/runtime/exception.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/pool_stats.h"
#include "drover/runtime/task.h"
#include "drover/runtime/thread.h"
#include "drover/runtime/unbounded.h"
#include "drover/scheduler/blocking_region.h"
#include "drover/scheduler/cached_pool.h"
#include "drover/scheduler/fixed_pool.h"
#include "drover/scheduler/join.h"
#include "drover/scheduler/parallel_for.h"
#include "drover/scheduler/parallel_reduce.h"
#include "drover/scheduler/parallel_sort.h"
#include "drover/scheduler/pool.h"
#include "drover/scheduler/pool_options.h"
#include "drover/scheduler/scheduled_pool.h"
#include "drover/scheduler/single_thread_executor.h"
#include "drover/scheduler/single_thread_scheduled_executor.h"
#include "drover/scheduler/task_group.h"
#include "drover/scheduler/thread_pool.h"
#include "drover/scheduler/timer_pool.h"
#include "drover/scheduler/work_stealing_pool.h"
// IWYU pragma: end_exports

#endif  // DROVER_DROVER_H_
