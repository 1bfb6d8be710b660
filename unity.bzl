"""Compiling a target's sources as one file, for --config=unity.

Most of the time of a build goes into parsing the same headers again.
"""

def unity_srcs(name, srcs, always = False):
    """Declares one file that has all of `srcs`.

    Args:
      name: The name of the target that they are for.
      srcs: Its .cc files.
      always: Whether to use the one file in every configuration, as tests do.

    Returns:
      That file if `always` or under --config=unity, and otherwise `srcs`.
    """
    if len(srcs) < 2:
        return srcs
    native.genrule(
        name = name + "_unity",
        srcs = srcs,
        outs = [name + "_unity.cc"],
        cmd = """for f in $(SRCS); do echo "#line 1 \\"$$f\\"" && cat $$f; done >$@""",
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )
    if always:
        return [name + "_unity.cc"]
    return select({
        Label("//:unity"): [name + "_unity.cc"],
        "//conditions:default": srcs,
    })
