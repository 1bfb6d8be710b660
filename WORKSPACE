# Dependencies are declared in MODULE.bazel.
workspace(name = "drover")
