#!/usr/bin/env bash
# shellcheck disable=SC2329 # The cases are called by name.
set -euo pipefail
source tests/tools/expect.sh

zip=$PWD/examples/parallel_gzip
cd "$TEST_TMPDIR"
seq 300000 >text
head -c 2000000 /dev/urandom >noise

expect_cut_short() { expect_error "unexpected end of file" gzip -t <"$1"; }
expect_no_output() { if compgen -G "$1.gz*"; then fail "$1 left a file"; fi; }
with_file_limit() (ulimit -f 200 && exec "$@")

# The sizes are around one block, and more blocks than may be in flight.
gzip_reads_it_back() {
  for input in text noise; do
    for size in 0 1 131071 131072 131073 1900000; do
      head -c "$size" "$input" | tee piece | "$zip" --threads=3 --level=1 >piece.gz
      gzip -dc piece.gz | cmp - piece
    done
  done
}

file_keeps_its_original_and_its_permissions() {
  cp text kept && chmod 640 kept
  "$zip" kept --threads=3
  gzip -dc kept.gz | cmp - kept
  [[ $(stat -c %a kept.gz*) == 640 ]] || fail "$(ls -l kept.gz*)"
  expect_error "kept.gz exists" "$zip" kept --level=1
  "$zip" kept --stdout --threads=1 | cmp - kept.gz
}

# A block that was not primed would have to spell out the 20,000 bytes again.
blocks_refer_to_the_previous_block() {
  for _ in {1..50}; do head -c 20000 noise; done >repeats
  ours=$("$zip" <repeats | wc -c) theirs=$(gzip <repeats | wc -c)
  ((ours < theirs * 105 / 100)) || fail "$ours bytes, against gzip's $theirs"
}

level_reaches_zlib() {
  head -c 300000 text | sed 's/$/ and the same words on each line/' >words
  (($("$zip" --level=6 <words | wc -c) < $("$zip" --level=1 <words | wc -c)))
}

# A write to the fifo returns only when all but a pipe's worth has been read.
memory_does_not_grow() {
  mkfifo zeros
  "$zip" --threads=2 --level=1 <zeros >/dev/null &
  pid=$!
  exec 3>zeros
  peak_kib() { awk '/^VmHWM/ { print $2 }' "/proc/$pid/status"; }
  head -c 4M /dev/zero >&3
  before=$(peak_kib)
  head -c 48M /dev/zero >&3
  after=$(peak_kib)
  exec 3>&-
  wait "$pid"
  ((before > 0 && after - before < 8192)) || fail "from $before KiB to $after KiB"
}

full_disk_leaves_nothing_whole() {
  expect_error "cannot write standard output: No space left" bash -c "'$zip' <text >/dev/full"
  expect_error "cannot write noise.gz: File too large" with_file_limit "$zip" noise
  expect_no_output noise
  expect_error "File too large" with_file_limit bash -c "'$zip' <noise >limited"
  expect_cut_short limited
}

# A folder can be opened, so it fails only in the pipeline's source.
unreadable_input_leaves_nothing_whole() {
  mkdir folder
  expect_error "cannot read missing: No such file" "$zip" missing
  expect_no_output missing
  expect_error "cannot read folder: Is a directory" "$zip" folder
  expect_no_output folder
  expect_error "cannot read standard input: Is a directory" bash -c "'$zip' <folder >unread"
  expect_cut_short unread
}

killed_run_leaves_nothing_whole() {
  mkfifo endless
  "$zip" endless --threads=1 &
  exec 3>endless
  cat noise >&3
  kill -KILL $!
  wait $! || true
  [[ ! -e endless.gz ]] || fail "endless.gz exists"
  expect_cut_short endless.gz.partial-*
}

bad_arguments_are_named() {
  expect_error "--level must be" "$zip" text --level=10
  expect_error "--threads must be" "$zip" text --threads=0
  expect_error "at most one file" "$zip" text noise
}

run_cases gzip_reads_it_back file_keeps_its_original_and_its_permissions \
  blocks_refer_to_the_previous_block level_reaches_zlib memory_does_not_grow \
  full_disk_leaves_nothing_whole unreadable_input_leaves_nothing_whole \
  killed_run_leaves_nothing_whole bad_arguments_are_named
