#!/usr/bin/env bash
# Runs the tests under gcov and prints the library's lines that never ran, and
# its line coverage.
set -euo pipefail
cd "$(dirname "$0")/.."

export CC=gcc # To match gcov.
flags=(--platform_suffix=coverage --spawn_strategy=local --copt=--coverage
  --copt=-fprofile-update=atomic --linkopt=--coverage --copt=-DDROVER_SANITIZED)
root=$(./bazelw info execution_root)
objects=$(./bazelw info "${flags[@]}" bazel-bin)
if [[ -d $objects ]]; then find "$objects" -name '*.gcda' -delete; fi

# Objects were compiled in /proc/self/cwd, which the strip takes off their paths.
./bazelw test "${flags[@]}" --test_tag_filters=-once --nocache_test_results \
  --test_env=GCOV_PREFIX="$root" --test_env=GCOV_PREFIX_STRIP=3 //tests/...

# A header's lines are counted once, whichever instantiation ran them.
cd "$root"
find "$objects" -name '*.gcda' -print0 | xargs -0 gcov --stdout 2>/dev/null | awk -F: '
  $3 == "Source" {
    file = $4
    sub(/^.*_virtual_includes\/[^\/]*\/drover\/|^\/proc\/self\/cwd\//, "", file)
  }
  file ~ /^(runtime|queues|policies|scheduler|sync|flow)\// && $1 ~ /^ *([0-9]|#|=)/ { runs[file ":" $2 + 0] += $1 }
  END {
    for (line in runs) {
      lines++
      if (runs[line] > 0) covered++; else print line | "sort -V"
    }
    close("sort -V")
    printf "%d of %d lines ran: %.1f%%\n", covered, lines, 100 * covered / lines
  }'
