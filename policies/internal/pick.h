// Picking policies out of a pack that is in no particular order.

#ifndef DROVER_POLICIES_INTERNAL_PICK_H_
#define DROVER_POLICIES_INTERNAL_PICK_H_

#include <tuple>
#include <type_traits>
#include <utility>

namespace drover::internal {

// The first of `Pack` that is of the given kind, or else `Default`.
template <template <class> class IsKind, class Default, class... Pack>
struct Pick : std::type_identity<Default> {};

template <template <class> class IsKind, class Default, class First,
          class... Rest>
struct Pick<IsKind, Default, First, Rest...>
    : std::conditional_t<IsKind<First>::value, std::type_identity<First>,
                         Pick<IsKind, Default, Rest...>> {};

template <template <class> class IsKind, class... Pack>
inline constexpr int kCountOf = (0 + ... + int{IsKind<Pack>::value});

template <class T, class... Pack>
inline constexpr bool kIsAmong = (std::is_same_v<T, Pack> || ...);

// Moves the `Policy` out of `given`, or makes one if it is not there.
template <class Policy, class... Given>
Policy PickInstance(Given&... given) {
  if constexpr (kIsAmong<Policy, Given...>) {
    return std::move(std::get<Policy&>(std::tie(given...)));
  } else {
    static_assert(std::is_default_constructible_v<Policy>,
                  "this policy has no default constructor, so pass one to the "
                  "pool's constructor, after the options");
    return Policy();
  }
}

}  // namespace drover::internal

#endif  // DROVER_POLICIES_INTERNAL_PICK_H_
