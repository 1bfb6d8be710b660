#!/usr/bin/env bash
# The model must let independent work scale, and show that a mutex pool collapses.
set -euo pipefail
source tests/tools/expect.sh

# holds WORKLOAD CONDITION [FLAG]: of its speed-ups, with at[cores] for each.
holds() {
  bench/scaling --filter="$1" "${@:3}" | tee /dev/stderr |
    awk "\$1 == \"$1\" { for (i = 2; i <= NF; ++i) at[2 ^ (i - 2)] = \$i } END { exit !($2) }" ||
    fail "$1: not $2"
}

holds independent 'at[2] > 1.9 && at[64] > 55 && at[64] <= 64'
holds mutex_pool 'at[4] > 2 && at[64] < at[4] / 2'
holds loop 'at[64] >= 50'
# A worker must not stand aside for one that has a recursion to share.
holds coroutines 'at[2] > 1.7' --cores=2
holds submit_fixed 'at[64] >= 40'

# Every workload runs, and its count of leaves is checked.
expect_output graph bench/scaling --cores=2
# `bazel run` sets this variable, and the program then changes to that folder.
expect_output "The median error" env BUILD_WORKING_DIRECTORY=/ bench/scaling --validate --filter=loop
expect_error "--filter matches no" bench/scaling --filter=nonesuch
expect_error "powers of two" bench/scaling --cores=3
