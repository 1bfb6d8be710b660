#!/usr/bin/env bash
# shellcheck disable=SC2329 # The cases are called by name.
set -euo pipefail
source tests/tools/expect.sh

make=$PWD/examples/mini_make

# given LINE...: enters a new folder, with those lines in `rules`. A command
# writes a line to the fifo `started`, and waits for one from the fifo `gate`.
given() {
  cd "$(mktemp -d -p "$TEST_TMPDIR")"
  printf '%s\n' "$@" >rules
  mkfifo started gate errors
  exec 3<>started 4<>gate
}

# start FLAG...: runs the rules in the background, where bash would make the
# program ignore SIGINT. Its standard error can be read from descriptor 5.
start() {
  env --default-signal=INT "$make" rules "$@" >output 2>errors 3>&- 4>&- &
  pid=$!
  exec 5<errors
}

await_error() {
  while read -r -u 5 line; do [[ $line != *"$1"* ]] || return 0; done
  fail "it never printed '$1'"
}

# finish STATUS TEXT: the program ends with STATUS, and has printed TEXT.
finish() {
  local status=0
  wait "$pid" || status=$?
  ((status == $1)) || fail "exit status $status, not $1"
  expect_output "$2" cat output
}

# The critical path is a, b, c whatever the times are, since it has every node.
dependencies_come_first() {
  given '# A comment' 'c: a b: echo c:3 >>log' '' 'b: a: echo b >>log' 'a:: echo a >>log'
  "$make" rules --jobs=3 >output
  diff log <(printf '%s\n' a b c:3)
  diff <(sed -E 's/ [0-9][0-9.ms]*$//' output) <(printf '%s\n' '[1/3] a' '[2/3] b' '[3/3] c' \
    '3 succeeded, 0 failed, 0 not run' 'Critical path:' '  a' '  b' '  c')
}

jobs_are_limited_and_hold_no_thread() {
  given job{1..24}':: echo 1 >>log; echo >started; read x <gate; echo -1 >>log'
  start --jobs=8
  for _ in {1..8}; do read -r -u 3; done
  threads=("/proc/$pid/task"/*)
  for _ in {1..24}; do echo >&4; done
  finish 0 "24 succeeded"
  ((${#threads[@]} < 8)) || fail "${#threads[@]} threads"
  most=$(awk '{ now += $1; if (now > most) most = now } END { print most }' log)
  ((most == 8)) || fail "$most commands ran at once"
}

failing=('bad:: exit 3' 'slow:: echo >started; read x <gate' 'after_bad: bad:' 'after_slow: slow:')

failure_lets_running_commands_finish_and_starts_no_more() {
  given 'bad:: read x <started; exit 3' "${failing[@]:1}"
  start --jobs=2
  await_error "FAILED bad: exit status 3"
  echo >&4
  finish 1 "1 succeeded, 1 failed, 2 not run"
}

keep_going_skips_only_what_depends_on_a_failure() {
  given "${failing[@]}" 'skipped: bad_too:' 'bad_too: slow: kill -KILL $$'
  start --jobs=2 --keep_going
  await_error "FAILED bad: exit status 3"
  echo >&4
  await_error "FAILED bad_too: killed by signal 9"
  finish 1 "2 succeeded, 2 failed, 2 not run"
}

# cat is a grandchild, which only a signal to the group reaches. The shell runs
# its trap once cat has ended.
signal_reaches_the_children() {
  for signal in INT TERM; do
    given "a:: trap 'touch trapped; exit' $signal; echo | cat - gate >started" 'b::'
    start --jobs=1 --keep_going
    read -r -u 3
    kill -"$signal" "$pid"
    finish $((128 + $(kill -l "$signal"))) "1 not run"
    [[ -e trapped ]] || fail "the command did not get SIG$signal"
  done
}

second_signal_kills_the_children() {
  given "stubborn:: trap '' INT; echo >started; read x <gate"
  start
  read -r -u 3
  kill -INT "$pid"
  await_error Interrupted
  kill -INT "$pid"
  await_error "FAILED stubborn: killed by signal 9"
  finish 130 "1 failed"
}

command_that_cannot_start_fails() {
  given "long:: : $(printf '%03000000d' 0)"
  expect_error "FAILED long: cannot start /bin/sh: Argument list too long" "$make" rules
}

# refuses TEXT LINE...: those lines are an error, and nothing runs.
refuses() {
  given 'first:: touch ran' "${@:2}"
  expect_error "$1" "$make" rules
  [[ ! -e ran ]] || fail "a command ran despite: $1"
}

bad_input_is_named() {
  refuses 'rules:3: unknown dependency "frist"' '' 'a: frist:'
  refuses 'rules:2: "first" is already defined on line 1' 'first::'
  refuses 'cycle: "a (line 2)" -> "b (line 3)" -> "a (line 2)"' 'a: b:' 'b: a:'
  refuses 'rules:2: expected NAME' 'a: true'
  refuses 'rules:2: expected NAME' 'two names:: true'
  expect_error "/dev/zero:1: a NUL byte" "$make" /dev/zero
  expect_error "cannot read missing: No such file" "$make" missing
  expect_error "cannot read .: Is a directory" "$make" .
  expect_error "--jobs must be" "$make" rules --jobs=0
  expect_error "name one file" "$make"
}

empty_input_succeeds() { expect_output "0 succeeded" "$make" /dev/null; }

lost_output_is_an_error() {
  given 'a::'
  expect_error "cannot write" bash -c "'$make' rules >/dev/full"
}

run_cases dependencies_come_first jobs_are_limited_and_hold_no_thread \
  failure_lets_running_commands_finish_and_starts_no_more \
  keep_going_skips_only_what_depends_on_a_failure signal_reaches_the_children \
  second_signal_kills_the_children command_that_cannot_start_fails bad_input_is_named \
  empty_input_succeeds lost_output_is_an_error
