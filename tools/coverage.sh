#!/usr/bin/env bash
# Runs the tests under gcov and prints the library's line coverage.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/provision.sh

gcovr=$(conda_env coverage gcovr)/bin/gcovr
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
"$gcovr" --root . --gcov-object-directory . --gcov-ignore-errors=all --merge-lines \
  --merge-mode-functions=merge-use-line-min --gcov-ignore-parse-errors=all \
  --filter '(.*/)?(runtime|queues|policies|scheduler)/.*' --exclude '.*tests/.*' "$objects"
