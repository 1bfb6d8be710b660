#!/usr/bin/env bash
set -euo pipefail
source tests/tools/expect.sh

# bazelw gets a PATH with only the basics and the stand-ins made here.
bin=$TEST_TMPDIR/bin
mkdir "$bin"
for tool in bash cat cksum cp cut dirname flock ln mkdir rm tee touch; do
  ln -s "$(command -v $tool)" "$bin"
done
export XDG_CACHE_HOME="$TEST_TMPDIR/my cache" LOG=$TEST_TMPDIR/log
bazelw() { PATH=$bin ./bazelw "$@"; }
stand_in() { printf '#!/bin/bash\n%s\n' "$2" >"$bin/$1" && chmod +x "$bin/$1"; }

compiler() { stand_in "$1" "echo '#define DROVER_COMPILER_MISCOMPILES_COROUTINES $2'"; }
unset CC DROVER_GRPC DROVER_LIBRARIES

compiler gcc 0
expect_error "install micromamba" bazelw version
for tool in npx bazel bazelisk; do
  stand_in $tool "echo $tool \"\${@: -1}\" \${CC-}"
  expect_output "$tool a b" bazelw run "a b"
done

compiler gcc 1 && compiler clang 0
expect_output "bazelisk version clang" bazelw version
compiler gcc 0

# shellcheck disable=SC2016 # The stand-ins expand these.
stand_in micromamba 'prefix=${*: -1}
  mkdir -p "$prefix"/{bin,include/absl/base,share/bazel/install/x/platforms}
  [[ -z ${INTERRUPT-} ]] || exit 130
  echo "$prefix" >>"$LOG" && cp "$(command -v bazel)" "$prefix/bin/bazel-real"'
INTERRUPT=1 expect_error "could not set up bazel" bazelw version

expect_output "bazel a b" bazelw run "a b" &
expect_output "bazel a b" bazelw run "a b"
wait $!
[[ $(bazelw version 2>&1) == "bazel version" ]] || fail "set up again"
[[ $(wc -l <"$LOG") == 2 ]] || fail "each environment should be made once"

compiler gcc 1
expect_output "/drover/gcc-" bazelw version
[[ $(bazelw version) == "bazel version "*/bin/gcc ]] || fail "a faulty compiler should be replaced"
[[ $(CC=mine bazelw version) == "bazel version mine" ]] || fail "CC should be kept"

# shellcheck disable=SC2016 # The stand-in expands this.
echo 'echo "gRPC: ${DROVER_GRPC-none}"' | tee -a "$XDG_CACHE_HOME"/drover/bazel-*/bin/bazel-real >/dev/null
expect_output "gRPC: none" bazelw test //...
if grep -q /drover/grpc- "$LOG"; then fail "only the gateway should set up gRPC"; fi
expect_output "gRPC: $XDG_CACHE_HOME/drover/grpc-" bazelw run //examples/gateway
DROVER_GRPC=mine expect_output "gRPC: mine" bazelw run //examples/gateway
