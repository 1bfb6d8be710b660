#!/usr/bin/env bash
set -euo pipefail
source tests/tools/expect.sh

log=$TEST_TMPDIR/log
mkfifo "$log"
examples/server --port=0 --pool='name=a"é\n\xff, max_threads=2, queue_capacity=20' >"$log" &
server=$!
trap 'kill $server 2>/dev/null || true' EXIT
exec 3<"$log"
read -r _ _ address <&3
[[ $address == 127.0.0.1:* ]] || fail "listens on $address"

get() { curl --silent --noproxy '*' --write-out '%{http_code}\n' "${@:2}" "http://$address$1"; }
await_metric() { until get /metrics | grep -E "^drover_$1" >/dev/null; do :; done; }

expect_output 200 get '/work?ms=1'
expect_output 400 get '/work?ms=soon'
expect_output 404 get /nonesuch
expect_output 'unknown key "max_treads"' get /pool --data max_treads=3

# 100 at once, which the pool cannot hold. Each gets one reply.
codes=$TEST_TMPDIR/codes
get '/work?ms=100#[1-100]' --parallel --parallel-immediate --parallel-max 100 >"$codes" 2>/dev/null &
await_metric 'tasks_total.*"evicted"\} [1-9]'
expect_output 200 get /health
expect_output max_threads=4 get /pool --data 'Max_Threads = 4'
wait $!
served=$(grep -c '^200$' "$codes") refused=$(grep -c '^503$' "$codes")
((served >= 2 && refused > 0 && served + refused == 100)) || fail "$served served, $refused refused"
get /metrics --write-out '' | promtool check metrics || fail "promtool rejects /metrics"

# A request in hand is answered, and an idle connection holds nothing up.
await_metric 'active_threads.* 0$'
exec 4<>"/dev/tcp/${address/://}"
expect_output 200 get '/work?ms=1000' &
await_metric 'active_threads.* 1$'
kill -TERM $server
wait $! || fail "the last request got no reply"
wait $server || fail "the server exited with $?"
expect_output "drained: $((served + 3)) served, $refused turned away" cat <&3

expect_error "nowhere:8080" examples/server --address=nowhere
expect_error "core_threads must be" examples/server --pool=core_threads=many
