// An object that must not outlive an Asio context, for an owner that may.
//
// Asio's executors and handlers must not be used, or even destroyed, once their
// context is gone. But a Drover executor may be kept, and a future may become
// ready, at any later time. So such objects live in a table that the context
// empties when it shuts down.

#ifndef DROVER_SCHEDULER_ASIO_CONTEXT_BOUND_H_
#define DROVER_SCHEDULER_ASIO_CONTEXT_BOUND_H_

#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include <boost/asio/execution_context.hpp>

namespace drover::asio_internal {

struct BoundObjects {
  // It is recursive, since destroying or posting a handler may come back here.
  std::recursive_mutex mutex;
  std::unordered_map<const void*, std::shared_ptr<void>> by_owner;
};

class BoundObjectService final
    : public boost::asio::execution_context::service {
 public:
  using key_type = BoundObjectService;
  static inline boost::asio::execution_context::id id;

  explicit BoundObjectService(boost::asio::execution_context& context)
      : service(context) {}

  const std::shared_ptr<BoundObjects>& objects() const { return objects_; }

 private:
  void shutdown() override {
    decltype(objects_->by_owner) doomed;  // Destroyed once the lock is free.
    const std::lock_guard lock(objects_->mutex);
    doomed.swap(objects_->by_owner);
  }

  const std::shared_ptr<BoundObjects> objects_ =
      std::make_shared<BoundObjects>();
};

// Holds a `T` until this or the context is destroyed. Thread-safe.
template <class T>
class ContextBound {
 public:
  ContextBound(boost::asio::execution_context& context, T object)
      : objects_(
            boost::asio::use_service<BoundObjectService>(context).objects()) {
    const std::lock_guard lock(objects_->mutex);
    objects_->by_owner.emplace(this, std::make_shared<T>(std::move(object)));
  }
  ContextBound(const ContextBound&) = delete;
  ContextBound& operator=(const ContextBound&) = delete;

  ~ContextBound() {
    const std::lock_guard lock(objects_->mutex);
    const auto destroyed_under_the_lock = objects_->by_owner.extract(this);
  }

  // Calls `use` with the object, during which the context cannot shut down.
  // Returns false instead if it has done so.
  template <class Use>
  bool With(Use use) const {
    const std::lock_guard lock(objects_->mutex);
    const auto found = objects_->by_owner.find(this);
    if (found == objects_->by_owner.end()) return false;
    use(*static_cast<T*>(found->second.get()));
    return true;
  }

 private:
  const std::shared_ptr<BoundObjects> objects_;
};

}  // namespace drover::asio_internal

#endif  // DROVER_SCHEDULER_ASIO_CONTEXT_BOUND_H_
