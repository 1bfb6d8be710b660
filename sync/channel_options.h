#ifndef DROVER_SYNC_CHANNEL_OPTIONS_H_
#define DROVER_SYNC_CHANNEL_OPTIONS_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "drover/runtime/unbounded.h"  // IWYU pragma: export

namespace drover {

template <class T>
struct ChannelOptions {
  // Appears in errors and in dumps of jobs.
  std::string name = {};

  // Gets each item that the channel has taken and will never deliver, with the
  // reason: that of a Send that fails while it is waiting, and any that is left
  // when the channel is destroyed. It is called on any thread, with no lock
  // held, before that Send is ready, and must not throw. An item that a
  // future gives back after the channel is destroyed comes here too, so what
  // this captures must outlive the channel's futures.
  std::function<void(T item, const absl::Status& reason)> on_drop = {};
};

}  // namespace drover

#endif  // DROVER_SYNC_CHANNEL_OPTIONS_H_
