"""Captures what the compiler says about a file that is not meant to compile."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _diagnostics_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    context = ctx.attr.dep[CcInfo].compilation_context
    output = ctx.actions.declare_file(ctx.label.name + ".txt")
    arguments = ctx.actions.args()
    arguments.add_all([output, toolchain.compiler_executable, ctx.file.src])
    arguments.add_all(["-std=c++20", "-fsyntax-only", "-w", "-DDROVER_ALLOW_UNSAFE_COROUTINES"])
    for folders in (context.includes, context.quote_includes, context.system_includes, context.external_includes):
        arguments.add_all(folders, before_each = "-I")
    ctx.actions.run_shell(
        command = '"${@:2}" 2>"$1" || true',
        arguments = [arguments],
        inputs = depset([ctx.file.src], transitive = [context.headers, toolchain.all_files]),
        outputs = [output],
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([output]))

diagnostics = rule(
    implementation = _diagnostics_impl,
    attrs = {
        "dep": attr.label(),
        "src": attr.label(allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)
