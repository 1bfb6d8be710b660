#!/usr/bin/env bash
# Checks that gdb shows what the "Prints" comments in the two programs say.
set -euo pipefail

export LC_ALL=C.UTF-8 # So that gdb does not escape accented letters.
core=$TEST_TMPDIR/core
status=0

# Prints "EXPRESSION: TEXT" for each such comment in that source file.
expectations() {
  awk '/co_return co_await/ { line = NR }
       open && sub(/^ *\/\/     /, " ") { text = text $0; next }
       open { sub(/AWAIT_LINE/, line, text); print text; open = 0 }
       sub(/^ *\/\/ Prints /, "") { text = $0; open = 1 }' "$1"
}

# check PROGRAM GDB_ARGUMENT...: the arguments bring the program to its stop.
check() {
  local program=$1 expected each commands=() output shown pattern before=$status
  mapfile -t expected < <(expectations "$program.cc")
  ((${#expected[@]} > 0))
  for each in "${expected[@]}"; do
    commands+=(-ex "echo \\n${each%%: *}:\\040" -ex "output ${each%%: *}")
  done
  # Loading the printers twice must do no harm, and nor must a later script that
  # uses one of their names.
  output=$(gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set auto-load off' \
    -ex 'set may-call-functions off' -ex 'source tools/gdb/printers.py' \
    -ex 'source tools/gdb/printers.py' -ex 'python word = None' "$program" "${@:2}" \
    -ex 'frame function main' "${commands[@]}" -ex 'echo \n' 2>&1) || status=$((status + 1))
  for each in "${expected[@]}"; do
    shown=$(grep "^${each%%: *}: " <<<"$output") || true
    # Only the star is special in an expectation.
    pattern=${each//\\/\\\\}
    pattern=${pattern//[/\\[}
    # shellcheck disable=SC2053 # The right side is a pattern.
    if [[ $shown != $pattern ]]; then
      printf 'FAILED: %s\n  wanted %s\n  got    %s\n' "$program ${*:2}" "$each" "$shown"
      status=$((status + 1))
    fi
  done
  if grep -E 'Traceback|Python Exception|RTTI symbol' <<<"$output"; then status=$((status + 1)); fi
  if ((status > before)); then echo "$output"; fi
}

check tests/gdb/subjects -ex run -ex "generate-core-file $core"
check tests/gdb/subjects -ex "core-file $core"
check tests/gdb/optimised -ex run
rm -f "$core"
((status == 0))
