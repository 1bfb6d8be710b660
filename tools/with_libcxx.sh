#!/usr/bin/env bash
# Runs a command, such as bazelw, with a recent clang and libc++, and with
# Abseil and GoogleTest built to match. Needs Debian, cmake and ninja.
set -euo pipefail
source "$(dirname "$0")/provision.sh"

clang=$(conda_env clang {clangxx,compiler-rt,libcxx,libcxx-devel,lld}=22.1.0)
sources=$(sources_dir) boost=$(libraries_env)/include/boost

# shellcheck disable=SC2329 # provide calls it.
build_libraries() {
  for name in abseil googletest; do
    cmake -G Ninja -S "$sources/$name" -B "$1/$name" -DCMAKE_INSTALL_PREFIX="$1" -DCMAKE_INSTALL_LIBDIR=lib \
      -DCMAKE_INSTALL_RPATH="$1/lib" -DBUILD_SHARED_LIBS=ON -DBUILD_TESTING=OFF -DCMAKE_CXX_STANDARD=20 \
      -DCMAKE_CXX_COMPILER="$clang/bin/clang++" -DCMAKE_CXX_FLAGS="-stdlib=libc++ -w" >/dev/null &&
      cmake --build "$1/$name" --target install -- --quiet >/dev/null || return
  done
  ln -s "$boost" "$1/include"
}

DROVER_LIBRARIES=$(provide libcxx "$clang $sources $boost" build_libraries) CC=$clang/bin/clang \
  BAZEL_CXXOPTS=-stdlib=libc++ BAZEL_LINKLIBS=-lc++:-lm PATH=$PATH:$clang/bin exec "$@"
