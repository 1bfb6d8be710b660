#!/usr/bin/env bash
set -euo pipefail
source tests/tools/expect.sh

expect_output "59542 steps" examples/fixed_pool
expect_output "20 replies" examples/cached_pool
expect_output "first second third" examples/single_thread_executor
expect_output "184756 routes" examples/work_stealing_pool
expect_output "gave up" examples/scheduled_pool
expect_output "3 beats" examples/single_thread_scheduled_executor
expect_output "4 threads, 2 refused" examples/thread_pool
expect_output "refresh 3" examples/refresh
