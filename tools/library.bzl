"""The rule for Drover's own libraries."""

load("@rules_cc//cc:cc_library.bzl", "cc_library")

def drover_library(name, **kwargs):
    """A cc_library whose headers are included as "drover/<package>/...".

    Args:
      name: The target's name.
      **kwargs: Passed on to cc_library.
    """
    cc_library(
        name = name,
        include_prefix = "drover/" + native.package_name(),
        strip_include_prefix = "/" + native.package_name(),
        **kwargs
    )
