#!/usr/bin/env bash
set -euo pipefail
source tests/tools/expect.sh

size=bench/size

# A goal that any machine meets, however busy.
expect_output "core_threads=" $size --cpu=1us --rate=500 --p99=1h --duration=100ms
expect_error "impossible: --cpu and --wait alone" $size --wait=30ms --p99=20ms
expect_error "impossible: --cpu at that --rate" $size --cpu=1s --rate=100000 --p99=1m
expect_error "impossible: no setting" $size --cpu=0 --wait=1ms --p99=1001us --duration=10ms
expect_error "--rate must be from 1" $size --rate=nan
expect_error "--cpu must be from 0" $size --cpu=-1ms
expect_error "flag 'p99'" $size --p99=20
expect_error "flag 'rat'" $size --rat=20

expect_output "best fixed" bench/tuning --smoke --filter=phase
# In so short a time there is too little data, which is a miss.
expect_error "1 of 1 rows missed" bench/tuning --smoke --check --filter=neighbours
expect_error "--filter matches no row" bench/tuning --filter=nonesuch

expect_output "Trying" bench/tuning_model --seed=2 --loads=1 --verbose --check
expect_error "--loads must" bench/tuning_model --loads=0
