// Drover and Boost.Asio together. With Bazel, depend on //scheduler:asio and on
// your own Boost.Asio, which must be release 1.81 or later.
//
//   AsioContext   runs Asio's handlers on a Drover executor.
//   FromAsio      runs Drover's tasks and coroutines on an Asio executor.
//   kUseFuture    makes an Asio operation return a Future.
//   AsyncGet      makes an Asio operation of a Future.

#ifndef DROVER_SCHEDULER_ASIO_H_
#define DROVER_SCHEDULER_ASIO_H_

#if !__has_include(<boost/asio/execution.hpp>)
#include "AsioContext needs Boost.Asio: add it to the dependencies of your own target"
#endif

// IWYU pragma: begin_exports
#include "drover/scheduler/asio/async_get.h"
#include "drover/scheduler/asio/context.h"
#include "drover/scheduler/asio/from_asio.h"
#include "drover/scheduler/asio/use_future.h"
// IWYU pragma: end_exports

#endif  // DROVER_SCHEDULER_ASIO_H_
