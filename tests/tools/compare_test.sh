#!/usr/bin/env bash
set -euo pipefail
source tests/tools/expect.sh

compare=bench/compare
json=$TEST_TMPDIR/results.json
report=$TEST_TMPDIR/report.html

# Every contender does every row, and its result is checked.
expect_output "stealing against" $compare --all --smoke --rounds=1 --json="$json" --report="$report"
expect_output '"id": "fib"' cat "$json"
expect_output 'Throughput against threads' cat "$report"
[[ $(grep -c '<svg' "$report") == 5 ]] || fail 'the report lacks a chart'
if grep -qE '\b(nan|inf)\b|src=|href=' "$report"; then fail 'the report is broken'; fi
expect_output '"threads": 3' $compare --smoke --threads=3 --filter=^fib/ --json=-
expect_output "nested_groups" $compare --smoke --threads=3 --rounds=1 --sweep="$TEST_TMPDIR/sweep.svg"
expect_output "<svg" cat "$TEST_TMPDIR/sweep.svg"

expect_error "round_trip_idle" $compare --help
expect_error "--filter matches no row" $compare --filter=nonesuch
expect_error "--filter: " $compare --filter='('
expect_error "--threads must" $compare --threads=0
expect_error "--report: cannot write" $compare --report=/nonesuch/report.html
expect_error "--json: cannot write" $compare --json=/nonesuch/results.json

expect_output "each request got one reply" bench/overload --duration=20ms
expect_error "--duration must" bench/overload --duration=0
