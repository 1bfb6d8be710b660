# shellcheck shell=bash
# Checks for the shell tests.

fail() { echo "FAILED: $*" >&2 && exit 1; }

# expect_output TEXT COMMAND...: it succeeds, and prints TEXT among the rest.
expect_output() {
  local output
  output=$("${@:2}" 2>&1) || fail "${*:2}: $output"
  [[ $output == *"$1"* ]] || fail "${*:2} printed '$output', not '$1'"
}

# expect_error TEXT COMMAND...: it fails, and prints TEXT among the rest.
expect_error() {
  local output
  if output=$("${@:2}" 2>&1); then fail "${*:2} succeeded"; fi
  [[ $output == *"$1"* ]] || fail "${*:2} printed '$output', not '$1'"
}
