"""The rule for Drover's GoogleTest tests."""

load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("//:unity.bzl", "unity_srcs")

def drover_test(name, srcs = None, deps = [], **kwargs):
    """A cc_test of the whole library, by default from `name`.cc.

    Args:
      name: The target's name.
      srcs: Its sources.
      deps: What it needs besides the library and the test support.
      **kwargs: Passed on to cc_test.
    """
    cc_test(
        name = name,
        srcs = unity_srcs(name, srcs or [name + ".cc"], always = True),
        deps = deps + [
            "//:drover",
            "//queues",
            "//runtime",
            "//runtime:os",
            "//runtime:protocols",
            "//scheduler:pools",
            "//scheduler:timers",
            "//tests/support:foreign",
            "//tests/support:testing",
            "@abseil-cpp//absl/functional:function_ref",
            "@abseil-cpp//absl/status",
            "@abseil-cpp//absl/strings",
            "@abseil-cpp//absl/strings:cord",
            "@abseil-cpp//absl/time",
            "@googletest//:gtest",
            "@googletest//:gtest_main",
        ],
        **kwargs
    )
