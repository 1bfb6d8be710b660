// What `co_await future` gives: the future's result, in a type that notices if
// it is thrown away unseen.
//
// Compilers do not all warn about `co_await Save();` as a statement. So the
// result reports its error if it is destroyed before its awaiter, which shows
// that it was a temporary, and no code has looked at it or moved it.

#ifndef DROVER_RUNTIME_INTERNAL_COROUTINE_AWAIT_RESULT_H_
#define DROVER_RUNTIME_INTERNAL_COROUTINE_AWAIT_RESULT_H_

#include <ostream>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover {

template <class T>
struct Completion;

namespace internal {

// One end of a link between a result that has an error to report and its
// awaiter. The link is broken when either end is destroyed, or when code looks
// at the result.
class UnseenError {
 public:
  UnseenError() = default;

  // Copying a result counts as seeing it.
  UnseenError(const UnseenError& other) { other.MarkSeen(); }
  UnseenError& operator=(const UnseenError& other) {
    if (this != &other) other.MarkSeen();
    return *this;
  }
  ~UnseenError() { MarkSeen(); }

  void TieTo(UnseenError& awaiters) {
    other_ = &awaiters;
    awaiters.other_ = this;
  }

  bool unseen() const { return other_ != nullptr; }
  void MarkSeen() const {
    if (unseen()) [[unlikely]] {
      std::exchange(other_, nullptr)->other_ = nullptr;
    }
  }

  // Returns the awaiter's end of the link. Call it on the result's end, and
  // only while unseen() is true.
  UnseenError& awaiters() const { return *other_; }

 private:
  mutable UnseenError* other_ = nullptr;
};

// The awaiter's end of the link, with the outcome to report.
struct AwaitedOutcome : UnseenError {
  Outcome outcome;
  // The errors that the result held when it was made.
  std::vector<absl::Status> errors;
};

// Lists the errors in a result, and in those that a combinator put inside it.
struct ErrorFinder {
  template <class T>
  void operator()(const T& /*value*/) const {}
  void operator()(const absl::Status& status) const {
    if (!status.ok()) errors.push_back(status);
  }
  template <class T>
  void operator()(const absl::StatusOr<T>& result) const {
    result.ok() ? (*this)(*result) : (*this)(result.status());
  }
  template <class T>
  void operator()(const Completion<T>& completion) const {
    (*this)(completion.result);
  }
  template <class T>
    requires IsResult<T>
  void operator()(const std::vector<T>& results) const {
    for (const T& result : results) (*this)(result);
  }
  template <class... T>
  void operator()(const std::tuple<T...>& results) const {
    std::apply([this](const T&... each) { ((*this)(each), ...); }, results);
  }

  std::vector<absl::Status>& errors;
};

template <class Result>
std::vector<absl::Status> ErrorsIn(const Result& result) {
  std::vector<absl::Status> errors;
  ErrorFinder{errors}(result);
  return errors;
}

// Behaves as an absl::StatusOr<T>. It redefines only those members through
// which code can look at a temporary, so that they mark the error as seen.
template <class T>
class AwaitResult : public absl::StatusOr<T> {
  using Base = absl::StatusOr<T>;

 public:
  // `awaited` is null if the result has no sink.
  AwaitResult(Base&& result, AwaitedOutcome* awaited)
      : Base(std::move(result)) {
    if (awaited != nullptr) error_.TieTo(*awaited);
  }

  AwaitResult(std::in_place_t /*tag*/, T&& value, AwaitedOutcome* awaited)
      : Base(std::move(value)) {
    if (awaited != nullptr) error_.TieTo(*awaited);
  }

  AwaitResult(const AwaitResult&) = default;
  AwaitResult(AwaitResult&&) = default;
  AwaitResult& operator=(const AwaitResult&) = default;
  AwaitResult& operator=(AwaitResult&&) = default;
  using Base::operator=;

  DROVER_INLINE_WHOLE ~AwaitResult() {
    if (error_.unseen()) [[unlikely]] {
      ReportUnseen();
    }
  }

  // ok() and status() mark only a failed result as seen, since an OK status
  // says nothing about errors inside the value.
  bool ok() const { return SeeStatus().ok(); }
  const absl::Status& status() const& { return SeeStatus().status(); }
  absl::Status status() && { return SeeStatus().status(); }
  void IgnoreError() const { error_.MarkSeen(); }

  // For a coroutine that returns this result. If it is a value that no code has
  // touched, takes the sink that came with it. Otherwise returns null.
  friend Ref<ErrorSink> TakeSinkOfUntouched(AwaitResult& result) {
    if (!result.error_.unseen() || !result.Base::ok()) return {};
    return std::move(
        static_cast<AwaitedOutcome&>(result.error_.awaiters()).outcome.sink);
  }

  using Base::value;
  using Base::value_or;
  using Base::operator*;
  T&& value() && { return SeeAll().value(); }
  T&& operator*() && { return *SeeAll(); }
  T* operator->() { return SeeAll().operator->(); }
  const T* operator->() const { return Base::operator->(); }
  template <class U>
  T value_or(U&& fallback) && {
    return SeeAll().value_or(std::forward<U>(fallback));
  }

 private:
  // Moving this into a plain StatusOr calls no member of this class, but it
  // does move the errors out. So they are reported only if they are still here.
  DROVER_NOINLINE void ReportUnseen() const {
    const auto& awaited = static_cast<AwaitedOutcome&>(error_.awaiters());
    if (ErrorsIn<Base>(*this) == awaited.errors) awaited.outcome.ReportUnread();
  }

  const Base& SeeStatus() const {
    if (!Base::ok()) error_.MarkSeen();
    return *this;
  }
  Base&& SeeAll() {
    error_.MarkSeen();
    return std::move(*this);
  }

  UnseenError error_;
};

// absl::Status is final, so this class cannot derive from it. It converts to a
// Status instead, and repeats its observers.
template <>
class AwaitResult<void> {
 public:
  AwaitResult(absl::Status status, AwaitedOutcome* awaited)
      : status_(std::move(status)) {
    if (awaited != nullptr) error_.TieTo(*awaited);
  }
  AwaitResult(const AwaitResult&) = default;
  AwaitResult& operator=(const AwaitResult&) = default;
  AwaitResult& operator=(absl::Status status) {
    status_ = std::move(status);
    return *this;
  }

  ~AwaitResult() {
    if (!error_.unseen()) return;
    static_cast<AwaitedOutcome&>(error_.awaiters()).outcome.ReportUnread();
  }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator absl::Status() const { return See(); }

  bool ok() const { return See().ok(); }
  absl::StatusCode code() const { return See().code(); }
  int raw_code() const { return See().raw_code(); }
  absl::string_view message() const { return See().message(); }
  std::string ToString(absl::StatusToStringMode mode =
                           absl::StatusToStringMode::kDefault) const {
    return See().ToString(mode);
  }
  auto GetPayload(absl::string_view url) const { return See().GetPayload(url); }
  void IgnoreError() const { See(); }
  void Update(const absl::Status& later) { status_.Update(later); }

  friend bool operator==(const AwaitResult& a, const absl::Status& b) {
    return a.See() == b;
  }
  friend bool operator==(const AwaitResult& a, const AwaitResult& b) {
    return a.See() == b.See();
  }
  friend std::ostream& operator<<(std::ostream& out, const AwaitResult& self) {
    return out << self.See();
  }
  template <class Sink>
  friend void AbslStringify(Sink& sink, const AwaitResult& self) {
    sink.Append(self.ToString());
  }

 private:
  const absl::Status& See() const {
    error_.MarkSeen();
    return status_;
  }

  absl::Status status_;
  UnseenError error_;
};

// What `co_await` gives for a Future<T>. If `T` can be made from anything, as
// std::any can, converting an AwaitResult to a StatusOr<T> would store the
// AwaitResult as the value. So such a `T` gets the plain result.
template <class T>
using AwaitResultOf =
    std::conditional_t<std::is_constructible_v<T, AwaitResult<T>>, ResultOf<T>,
                       AwaitResult<T>>;

template <class T>
AwaitResultOf<T> MakeAwaitResult(ResultOf<T>&& result,
                                 [[maybe_unused]] AwaitedOutcome* awaited) {
  if constexpr (std::is_same_v<AwaitResultOf<T>, ResultOf<T>>) {
    return std::move(result);
  } else {
    return {std::move(result), awaited};
  }
}

// A quicker MakeAwaitResult for the value of `future`, which has succeeded.
// `Core` is FutureCore, or the future's own type.
template <class T, class Core>
DROVER_ALWAYS_INLINE AwaitResultOf<T> MakeAwaitValue(Core& future,
                                                     AwaitedOutcome* awaited) {
  if constexpr (std::is_void_v<T>) {
    return {absl::OkStatus(), awaited};
  } else if constexpr (std::is_constructible_v<T, absl::Status> ||
                       std::is_same_v<AwaitResultOf<T>, ResultOf<T>>) {
    return MakeAwaitResult<T>(MakeResult<T>(absl::OkStatus(), future), awaited);
  } else {
    return {std::in_place, *std::move(ValueIn<T>(future)), awaited};
  }
}

// A task that returns an AwaitResult succeeds or fails as if it had returned
// the StatusOr or Status inside.
template <class T>
struct Flatten<AwaitResult<T>> : Flatten<absl::StatusOr<T>> {};
template <>
struct Flatten<AwaitResult<void>> : Flatten<absl::Status> {};

}  // namespace internal
}  // namespace drover

#endif  // DROVER_RUNTIME_INTERNAL_COROUTINE_AWAIT_RESULT_H_
