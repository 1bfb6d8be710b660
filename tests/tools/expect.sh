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

# run_cases FUNCTION...: calls each with its name in $name, and shows the output
# of those that fail. Exits with the number of those.
run_cases() {
  local name log status=0
  log=$(mktemp)
  set +e
  for name; do
    (set -e && "$name") >"$log" 2>&1
    # shellcheck disable=SC2181 # In a condition, set -e would be ignored.
    if (($? == 0)); then echo "PASSED $name ($SECONDS s)"; else cat "$log" && echo "FAILED $name" && ((status += 1)); fi
  done
  rm "$log"
  exit $status
}
