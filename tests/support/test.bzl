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
        srcs = unity_srcs(name, srcs or [name + ".cc"]),
        deps = deps + [
            "//tests/support:testing",
            "@googletest//:gtest_main",
        ],
        **kwargs
    )
