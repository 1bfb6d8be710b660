"""The rule for Drover's own libraries."""

load("@rules_cc//cc:cc_library.bzl", "cc_library")
load(":unity.bzl", "unity_srcs")

def drover_library(name, srcs = [], **kwargs):
    """A cc_library whose headers are included as "drover/<package>/...".

    Args:
      name: The target's name.
      srcs: Its .cc files.
      **kwargs: Passed on to cc_library.
    """
    cc_library(
        name = name,
        srcs = unity_srcs(name, srcs),
        include_prefix = "drover/" + native.package_name(),
        strip_include_prefix = "/" + native.package_name(),
        **kwargs
    )
