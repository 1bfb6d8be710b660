#!/usr/bin/env bash
# Writes compile_commands.json, for clangd and clang-tidy.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/provision.sh

# Makes "drover/..." name this checkout. Inside it, Bazel would follow the link.
link_checkout() { mkdir "$1" && ln -s "$PWD" "$1/drover"; }
includes=$(provide includes "$PWD" link_checkout)
libraries=$(peers_env) libcxx=$(clang_env)/include/c++/v1 libc=$(zig_env)/lib/zig/libc/include

# Every file gets these, since clang-tidy guesses the flags of a merged file from
# any of the others.
grpc=$(grpc_env) proto=examples/gateway/gateway.proto generate=examples/gateway/generate.sh
generated=$(provide generated "$grpc $(cat $proto $generate)" $generate "$grpc"/bin/{protoc,grpc_cpp_plugin} $proto)

git ls-files --cached --others --exclude-standard '*.cc' | while read -r file; do
  case $file in
    *macos*) flags=(--target=arm64-apple-macos13 -nostdlibinc -isystem "$libcxx" -idirafter "$libc/any-macos-any") ;;
    *windows*) flags=(--target=x86_64-w64-mingw32 -nostdlibinc -isystem "$libcxx" -idirafter "$libc/any-windows-any") ;;
    *) flags=(--sysroot=/ --gcc-toolchain=/usr "--target=$(g++ -dumpmachine)") ;;
  esac
  flags=(clang++ -std=c++20 "${flags[@]}" -I "$includes" -I . -isystem "$libraries/include" -isystem "$libraries/include/eigen3"
    -isystem "$grpc/include" -isystem "$generated" -DGLOG_USE_GLOG_EXPORT)
  if [[ $file == tests/model/* ]]; then flags+=('-DDROVER_SYNC_HEADER=\"tests/model/relacy_sync.h\"'); fi
  if [[ $file == tests/sim/* ]]; then flags+=('-DDROVER_SYNC_HEADER=\"tests/sim/simulated_sync.h\"'); fi
  printf '{"directory": "%s", "file": "%s", "arguments": [%s"%s"]}\n' \
    "$PWD" "$file" "$(printf '"%s", ' "${flags[@]}")" "$file"
done | sed '1s/^/[/; $!s/$/,/; $s/$/]/' >compile_commands.json
