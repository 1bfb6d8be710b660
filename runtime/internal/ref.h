#ifndef DROVER_RUNTIME_INTERNAL_REF_H_
#define DROVER_RUNTIME_INTERNAL_REF_H_

#include <utility>

namespace drover::internal {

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

#endif  // DROVER_RUNTIME_INTERNAL_REF_H_
