#!/usr/bin/env bash
set -euo pipefail
source tests/tools/expect.sh

for name in misuse_callables misuse; do
  errors=$(grep ' error: ' tests/tools/$name.txt)
  mapfile -t expected < <(sed -n 's|.*// expect: ||p' tests/tools/$name.cc)
  for message in "${expected[@]}"; do
    grep -q "static.assert.*$message" <<<"$errors" || fail "no '$message' in: $errors"
  done
done
[[ $(wc -l <<<"$errors") == "${#expected[@]}" ]] || fail "other errors too: $errors"
