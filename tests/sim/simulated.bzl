"""Running a program with the library built for simulation."""

_SYNC = str(Label("//runtime:sync"))

def _simulate(_settings, _attributes):
    return {_SYNC: Label("//tests/sim:simulator")}

_simulated = transition(implementation = _simulate, inputs = [], outputs = [_SYNC])

def _link(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.executable.binary, is_executable = True)
    return [DefaultInfo(executable = link, runfiles = ctx.runfiles(ctx.files.data))]

_ATTRIBUTES = {
    "binary": attr.label(cfg = _simulated, executable = True, mandatory = True),
    "data": attr.label_list(doc = "Files for the program, built as usual."),
}

simulated_binary = rule(
    doc = "Runs `binary`, built with the primitives of simulated_sync.h.",
    implementation = _link,
    attrs = _ATTRIBUTES,
    executable = True,
)

simulated_test = rule(
    doc = "The same, as a test.",
    implementation = _link,
    attrs = _ATTRIBUTES,
    test = True,
)
