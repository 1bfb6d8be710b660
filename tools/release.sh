#!/usr/bin/env bash
# Writes the last commit to drover-VERSION.tar.gz in the current folder, and
# prints that name and the checksum that archive_override wants.
set -euo pipefail
root=$(dirname "$0")/..

name=drover-$(sed -n 's/^ *version = "\(.*\)",$/\1/p' "$root/MODULE.bazel")
git -C "$root" archive --prefix="$name/" --output="$PWD/$name.tar.gz" HEAD
echo "$name.tar.gz sha256-$(openssl dgst -sha256 -binary "$name.tar.gz" | base64)"
