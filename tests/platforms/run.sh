#!/usr/bin/env bash
# Cross-builds Drover through CMake, and runs what can be run. Arguments pick
# cases. Needs a conda tool, and the Debian packages that .ci/run lists. The exit
# status is the number of cases that failed. With --build-only first, nothing
# is run, and a later call finds the programs built.
# shellcheck disable=SC2329 # The cases are called by name.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tools/provision.sh
source tests/tools/expect.sh

build_only=false
if [[ ${1-} == --build-only ]]; then build_only=true && shift; fi

zig=$(zig_env)/bin/zig abseil=$(tools/abseil_source.sh) boost=$(libraries_env)/include/boost
builds=$cache/platforms-$(digest "$PWD")
export ZIG_GLOBAL_CACHE_DIR=$cache/zig ZIG_LOCAL_CACHE_DIR=$cache/zig
export WINEPREFIX=$cache/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe='

# configure SYSTEM PROCESSOR OPTION...: for the case that is running.
configure() {
  build=$builds/$name
  cmake -G Ninja -S tests/platforms -B "$build" -DABSEIL="$abseil" -DBOOST="$boost" \
    -DCMAKE_SYSTEM_NAME="$1" -DCMAKE_SYSTEM_PROCESSOR="$2" "${@:3}"
}

# with_zig SYSTEM TARGET: zig is clang with libc++ and the C library of any target.
with_zig() {
  mkdir -p "$builds"
  # Left to itself, zig adds debug information, UBSan and flags that clang warns of.
  for tool in "c++ -target $2 -g0 -fno-sanitize=all -Qunused-arguments" ar ranlib; do
    printf '#!/bin/sh\nexec "%s" %s "$@"\n' "$zig" "$tool" >"$builds/$2-${tool%% *}"
  done
  chmod +x "$builds/$2"-*
  configure "$1" "${2%%-*}" -DCMAKE_CXX_COMPILER="$builds/$2-c++" -DCMAKE_AR="$builds/$2-ar" -DCMAKE_RANLIB="$builds/$2-ranlib"
}

# run_main EMULATOR SUFFIX
run_main() { $build_only || expect_output "The answer is 42" "$1" "$build/consumer/main$2"; }

# run_all EMULATOR SUFFIX [GTEST_FLAG]
run_all() {
  cmake --build "$build" --target main behaviour random -- -k 0
  if $build_only; then return; fi
  run_main "$1" "$2"
  # The tests mostly keep one CPU busy or none, so they run in shards.
  seq 0 3 | GTEST_TOTAL_SHARDS=4 xargs -P 4 -I {} env GTEST_SHARD_INDEX={} \
    timeout 600 "$1" "$build/behaviour$2" --gtest_brief=1 "${@:3}"
  timeout 600 "$1" "$build/random$2"
}

windows() {
  with_zig Windows x86_64-windows-gnu
  run_all wine .exe
}

aarch64_musl() {
  with_zig Linux aarch64-linux-musl
  # That test starts its own program again, which QEMU cannot.
  run_all qemu-aarch64 "" '--gtest_filter=-*.ProcessExitsWithAStaticPool'
}

windows_mingw() {
  configure Windows x86_64 -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix -DCMAKE_EXE_LINKER_FLAGS=-static
  cmake --build "$build"
  run_main wine .exe
}

macos() { with_zig Darwin aarch64-macos && cmake --build "$build" ; }

x86() {
  configure Linux i686 -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS="-m32 -idirafter /usr/include/x86_64-linux-gnu"
  cmake --build "$build"
  run_main qemu-i386 ""
}

(($# > 0)) || set -- windows windows_mingw aarch64_musl macos x86
run_cases "$@"
