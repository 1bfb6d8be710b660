#!/usr/bin/env bash
# Runs a command, such as bazelw, with a recent clang and libc++, and with
# Abseil and GoogleTest built to match. Needs Debian's libgmock-dev and dpkg-dev.
set -euo pipefail
# shellcheck source=tools/provision.sh
source "$(dirname "$0")/provision.sh"

clang=$(clang_env)
abseil=$("$(dirname "$0")/abseil_source.sh") packaged=$(libraries_env) gtest=/usr/src/googletest

# shellcheck disable=SC2329 # provide calls it.
build_libraries() (
  mkdir -p "$1"/{include,lib} && cd "$1/lib" || exit
  ln -s "$abseil/absl" "$packaged"/include/{benchmark,boost,eigen3,oneapi,taskflow,zconf.h,zlib.h} $gtest/google*/include/* ../include
  ln -s "$packaged"/lib/libz.so* .
  shared=("$clang/bin/clang++" -std=c++20 -stdlib=libc++ -w -shared -fPIC -I../include -I"$gtest"/google{test,mock})
  "${shared[@]}" -o libabsl.so "$abseil"/unity_*.cc &&
    "${shared[@]}" -o libgmock.so $gtest/google*/src/*-all.cc &&
    "${shared[@]}" -o libgmock_main.so $gtest/googlemock/src/gmock_main.cc || exit
  # The stand-in modules ask for each library by its packaged name.
  echo 'INPUT(-lgmock)' >libgtest.so
  for library in "$packaged"/lib/libabsl_*.so; do echo 'INPUT(-labsl)' >"${library##*/}"; done
)

DROVER_LIBRARIES=$(provide libcxx "$(<"$0") $abseil $packaged" build_libraries)
export DROVER_LIBRARIES CC=$clang/bin/clang PATH=$PATH:$clang/bin
BAZEL_CXXOPTS=-stdlib=libc++ BAZEL_LINKLIBS=-lc++:-lc++abi:-lm exec "$@"
