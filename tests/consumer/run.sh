#!/usr/bin/env bash
# Builds and runs a program outside the checkout, in each way that the docs
# describe. Arguments pick cases. Needs a conda tool, cmake, g++ 12, clang, and Debian's
# Abseil and Skylib. It runs Bazel, so it is not a Bazel test. The exit status is
# the number of cases that failed.
# shellcheck disable=SC2329 # The cases are called by name.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tools/provision.sh
source tests/tools/expect.sh

bazelw=$PWD/bazelw libraries=$(libraries_env) work=$(mktemp -d)
bazel() { "$bazelw" --output_base="$work/output" "$@"; }
trap 'bazel shutdown; chmod -R u+w "$work"; rm -rf "$work"' EXIT

# What a commit of the working tree would have.
mkdir "$work/drover"
git ls-files --cached --others --exclude-standard | tar -c --ignore-failed-read -T - | tar -xC "$work/drover"
git -C "$work/drover" init --quiet
git -C "$work/drover" add --all
git -C "$work/drover" -c user.name=test -c user.email=test@invalid commit --quiet --message=test
cp -R tests/consumer/project "$work" && cp .bazelversion "$work/project" && cd "$work/project"
echo 'build --cxxopt=-std=c++20 --define=drover_unity=true' >.bazelrc
echo 'module(name = "consumer")' >MODULE.bazel

# The system's compiler, which on Debian 12 is one that miscompiles coroutines.
export CC=gcc

# With no stand-in and no registry, any other module that reached a user's graph
# would not resolve. Bazel itself depends on zlib, so that stand-in has to stay.
mapfile -t no_dev < <(sed -nE '/"(abseil-cpp|rules_cc|zlib)"/d; s/^bazel_dep[(]name = "([^"]+).*/--override_module=\1=/p' "$work/drover/MODULE.bazel")

# module OVERRIDE: with that line to say where Drover is.
module() {
  printf '%s\n' 'bazel_dep(name = "rules_cc", version = "0.2.16")' \
    'bazel_dep(name = "drover", version = "0.1.0")' "$1" >MODULE.bazel
  expect_output "The answer is 42" bazel run "${no_dev[@]}" //:main
}

bzlmod_from_git() {
  module "git_override(module_name = 'drover', remote = 'file://$work/drover',
    commit = '$(git -C "$work/drover" rev-parse HEAD)')"
}

bzlmod_from_archive() {
  read -r archive integrity < <(cd "$work" && drover/tools/release.sh)
  echo "common --distdir=$work" >>.bazelrc
  module "archive_override(module_name = 'drover', urls = ['file://$work/$archive'],
    integrity = '$integrity', strip_prefix = '${archive%.tar.gz}')"
}

vendored() {
  mkdir -p third_party && cp -R "$work/drover" third_party && echo third_party/drover >.bazelignore
  module "local_path_override(module_name = 'drover', path = 'third_party/drover')"
  commands=$(bazel aquery "${no_dev[@]}" 'mnemonic(CppCompile, @drover//runtime)') && [[ $commands == *c++20* ]] || fail "no commands"
  if grep -E 'Werror|DDROVER' <<<"$commands"; then fail "flags leak"; fi
  expect_error "Drover needs C++20" bazel build "${no_dev[@]}" --cxxopt=-std=c++17 //:main
}

# The host's toolchain is offered for every platform, since nothing is built.
picks_back_end() {
  mkdir -p systems && cat >systems/BUILD.bazel <<'EOF'
[platform(name = os, constraint_values = ["@platforms//os:" + os]) for os in ["linux", "macos", "windows"]]
toolchain(name = "any", toolchain = "@local_config_cc//:cc-compiler-k8", toolchain_type = "@bazel_tools//tools/cpp:toolchain_type")
EOF
  cat >MODULE.bazel <<EOF
bazel_dep(name = "platforms")
bazel_dep(name = "drover")
local_path_override(module_name = "drover", path = "$work/drover")
use_repo(use_extension("@bazel_tools//tools/cpp:cc_configure.bzl", "cc_configure_extension"), "local_config_cc")
EOF
  for os in linux macos windows; do
    expect_output "@drover//runtime:$os" bazel cquery "${no_dev[@]}" --platforms="//systems:$os" \
      --extra_toolchains=//systems:any 'deps(@drover//runtime:os, 1)'
  done
}

workspace() {
  printf '%s\n' "local_repository(name = 'drover', path = '$work/drover')" \
    'load("@drover//:deps.bzl", "drover_deps")' 'drover_deps()' >WORKSPACE
  flags=(--noenable_bzlmod --enable_workspace --override_repository=bazel_skylib=/usr/share/bazel/tools/skylib)
  for stand_in in $(bazel canonicalize-flags --announce_rc 2>&1 | grep -o 'override_module=[^ ]*'); do
    flags+=("--${stand_in/module/repository}")
  done
  expect_output "The answer is 42" bazel run "${flags[@]}" //:main
  expect_output abseil-cpp-2024 bazel query "${flags[@]}" --output=build //external:abseil-cpp
}

# Bazel 9 leaves the C++ rules to rules_cc, which cannot be had without a download.
# So this only loads every BUILD file, with rules that build nothing.
loads_in_bazel_9() {
  newest=$(conda_env bazel bazel=9.0.0) && cd "$work/drover"
  third_party/modules.sh "$newest" /usr "$work/modules"
  sed -i -E '/rules_proto|taskflow/d' "$work/modules/bazelrc"
  sed -i -E 's/^(\w+) = native[.].*/def \1(name, **_): native.filegroup(name = name)/' "$work"/modules/*/*/*.bzl
  echo 'CcInfo = provider()' >"$work/modules/rules_cc/cc/common/cc_info.bzl"
  echo 'find_cc_toolchain, use_cc_toolchain = None, list' >"$work/modules/rules_cc/cc/find_cc_toolchain.bzl"
  JAVA_HOME=$newest/lib/jvm expect_output //scheduler:pools "$newest/bin/bazel" \
    --output_base="$work/output9" --bazelrc="$work/modules/bazelrc" query //...
}

# cmake_build SOURCE BUILD OPTION...
cmake_build() { cmake -S "$1" -B "$2" -DCMAKE_UNITY_BUILD=ON "${@:3}" && cmake --build "$2" --parallel "$(nproc)"; }

cmake_find_package() {
  cmake_build "$work/drover" "$work/built" -DCMAKE_PREFIX_PATH="$libraries"
  cmake --install "$work/built" --prefix "$work/installed" && rm -r "$work/built"
  cmake_build . "$work/found" -DCMAKE_PREFIX_PATH="$work/installed;$libraries"
  expect_output "The answer is 42" "$work/found/main"
}

# Those with a source file are compiled alone there, as its first include.
headers_alone() {
  includes=(-I "$work" -isystem "$libraries/include/eigen3")
  for header in "$work"/drover/{,runtime/,queues/,policies/,scheduler/,sync/,flow/}*.h; do
    said=$(g++ -std=c++17 -E -o /dev/null "${includes[@]}" -x c++ "$header" 2>&1 | grep 'error') || true
    [[ $said == *"needs C++20"* && $said != *$'\n'* ]] || fail "$header as C++17: $said"
    [[ -e ${header%.h}.cc ]] || echo "$header"
  done | xargs -n 4 -P "$(nproc)" clang++ -std=c++20 -fsyntax-only "${includes[@]}" \
    -Wall -Wextra -Wshadow -Wconversion -Werror -x c++-header
}

faulty_compiler_refuses_coroutines() {
  check=(g++-12 -std=c++20 -fsyntax-only -I "$work" -x c++ -)
  program='#include "drover/runtime/coroutine.h"
    drover::Future<int> One() { co_return 1; }'
  expect_error "g++ before 13 miscompiles coroutines" "${check[@]}" <<<"$program"
  "${check[@]}" -DDROVER_ALLOW_UNSAFE_COROUTINES <<<"$program"
}

loops_vectorise() {
  expect_output "loop vectorized" g++ -std=c++20 -O3 -fopt-info-vec-optimized -S -o /dev/null -I "$work" -x c++ - <<<'
    #include "drover/scheduler/parallel_for.h"
    auto Double(drover::Executor on, float* x, long n) { return ParallelFor(on, 0, n, [x](long i) { x[i] *= 2; }); }'
}

# The thread that has used the library ends after that is unloaded.
survives_dlclose() {
  clang++ -std=c++20 -shared -fPIC -I "$work" -o "$work/plugin.so" "$work/drover/runtime/internal/os/posix/process.cc" -x c++ - <<<'
    #include "drover/runtime/internal/os/process.h"
    static drover::internal::ThreadExitHook hook = {[](auto&) {}};
    extern "C" void Use() { AddThreadExitHook(hook); }'
  clang++ -std=c++20 -pthread -o "$work/host" -x c++ - <<<'
    #include <dlfcn.h>
    #include <thread>
    int main(int, char** argv) {
      std::thread([&] { void* so = dlopen(argv[1], RTLD_NOW); ((void (*)())dlsym(so, "Use"))(); dlclose(so); }).join();
    }'
  "$work/host" "$work/plugin.so"
}

(($# > 0)) || set -- bzlmod_from_git bzlmod_from_archive vendored picks_back_end workspace loads_in_bazel_9 \
  cmake_find_package headers_alone faulty_compiler_refuses_coroutines loops_vectorise survives_dlclose
run_cases "$@"
