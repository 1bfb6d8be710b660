#!/usr/bin/env bash
set -euo pipefail
source tests/tools/expect.sh

errors=$(grep ' error: ' tests/tools/misuse.txt)
mapfile -t expected < <(sed -n 's|.*// expect: ||p' tests/tools/misuse.cc)
for message in "${expected[@]}"; do
  grep -q "static.assert.*$message" <<<"$errors" || fail "no '$message' in: $errors"
done
[[ $(wc -l <<<"$errors") == "${#expected[@]}" ]] || fail "other errors too: $errors"
