#ifndef DROVER_RUNTIME_INTERNAL_BASE_REF_H_
#define DROVER_RUNTIME_INTERNAL_BASE_REF_H_

#include <atomic>
#include <cstddef>
#include <utility>

#include "drover/runtime/internal/sync/sync.h"

namespace drover::internal {

// The base of a `T` that is deleted with its last reference. A new object has
// one reference.
template <class T>
class RefCounted {
 public:
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;

  void AddRef() { references_.fetch_add(1, std::memory_order_relaxed); }

  void DropRef() {
    // Acquire-release: pairs with the other calls of DropRef, so the thread
    // that deletes the object sees what all the other owners wrote.
    if (references_.load(std::memory_order_acquire) == 1 ||
        references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete static_cast<T*>(this);
    }
  }

 protected:
  RefCounted() = default;
  ~RefCounted() = default;

 private:
  Atomic<size_t> references_{1};
};

// An owning pointer to an object that counts its own references, with AddRef
// and DropRef.
template <class T>
class Ref {
 public:
  Ref() = default;

  // Takes over a reference that the caller holds.
  static Ref Adopt(T* object) { return Ref(object); }

  static Ref Share(T* object) {
    if (object != nullptr) object->AddRef();
    return Ref(object);
  }

  Ref(const Ref& other) : Ref(Share(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}

  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  ~Ref() {
    if (object_ != nullptr) object_->DropRef();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

  [[nodiscard]] T* release() { return std::exchange(object_, nullptr); }

 private:
  explicit Ref(T* object) : object_(object) {}

  T* object_ = nullptr;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_REF_H_
