#!/usr/bin/env bash
set -euo pipefail
source tests/tools/expect.sh

checksum=$PWD/examples/checksum
cd "$TEST_TMPDIR"

# More files than one batch, a few of many pieces, and awkward names.
mkdir -p tree/a/deep/er tree/many tree/empty "tree/a b"
seq 5000 | split -l 1 -a 3 - tree/many/
seq 1000000 >tree/a/deep/er/large
head -c 2097152 tree/a/deep/er/large >tree/a.two-pieces
printf x >"tree/a b/é"
printf y >$'tree/new\nline'
touch tree/a-empty tree/a0
ln -s .. tree/a/loop
mkfifo tree/pipe

find tree -type f -print0 | LC_ALL=C sort -z | xargs -0 cksum >expected
for executor in fixed cached single stealing; do
  (ulimit -n $((16 + 2 * $(nproc))) && "$checksum" tree --executor="$executor") >actual
  cmp expected actual || fail "$executor differs from cksum"
done

expect_error 'not "fast"' "$checksum" tree --executor=fast
expect_error "exector" "$checksum" tree --exector=fixed
expect_error "name one folder" "$checksum"
expect_error "missing: No such file" "$checksum" missing
expect_error "tree/a0: Not a directory" "$checksum" tree/a0
expect_error "cannot write" bash -c "'$checksum' tree >/dev/full"

# The other files are still printed. Root has to give up reading everything.
chmod 0 tree/a0 tree/many
as_user=(env)
if [[ -r tree/a0 ]]; then as_user=(setpriv "--bounding-set=-dac_override,-dac_read_search"); fi
expect_error "tree/a0: Permission denied" "${as_user[@]}" "$checksum" tree
expect_error "tree/many/: Permission denied" "${as_user[@]}" "$checksum" tree
expect_error "$(cksum tree/a-empty)" "${as_user[@]}" "$checksum" tree
chmod u+rwx tree/many
