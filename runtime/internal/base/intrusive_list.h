#ifndef DROVER_RUNTIME_INTERNAL_BASE_INTRUSIVE_LIST_H_
#define DROVER_RUNTIME_INTERNAL_BASE_INTRUSIVE_LIST_H_

namespace drover::internal {

// The base of an object that can be in one IntrusiveList<T>.
template <class T>
class ListLink {
 public:
  T* previous_in_list() const { return previous_; }
  T* next_in_list() const { return next_; }

 private:
  template <class>
  friend class IntrusiveList;

  T* previous_ = nullptr;
  T* next_ = nullptr;
};

// A doubly linked list that owns and allocates nothing. Not thread-safe.
template <class T>
class IntrusiveList {
 public:
  bool empty() const { return front_ == nullptr; }
  T* front() const { return front_; }
  T* back() const { return back_; }

  void PushBack(T& item) {
    Link(item).previous_ = back_;
    Link(item).next_ = nullptr;
    (back_ != nullptr ? Link(*back_).next_ : front_) = &item;
    back_ = &item;
  }

  void Remove(T& item) {
    T* const previous = Link(item).previous_;
    T* const next = Link(item).next_;
    (previous != nullptr ? Link(*previous).next_ : front_) = next;
    (next != nullptr ? Link(*next).previous_ : back_) = previous;
  }

 private:
  static ListLink<T>& Link(T& item) { return item; }

  T* front_ = nullptr;
  T* back_ = nullptr;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_BASE_INTRUSIVE_LIST_H_
