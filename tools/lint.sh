#!/usr/bin/env bash
# Checks every file with pinned linters. With --fix, reformats first.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/provision.sh

PATH=$(conda_env linters clang-tools=22.1.0 clang=22.1.0 buildifier=8.5.1 shellcheck=0.11.0)/bin:$PATH
libraries=$(libraries_env)
files() { git ls-files --cached --others --exclude-standard "$@"; }

if [[ ${1-} == --fix ]]; then
  files '*.h' '*.cc' | xargs clang-format -i
  buildifier -lint=fix -r .
fi
files '*.h' '*.cc' | xargs clang-format --dry-run -Werror
buildifier -mode=check -lint=warn -r .
files '*.sh' bazelw .ci/run | xargs shellcheck -x

# Makes "drover/..." name this checkout.
includes=$(mktemp -d)
trap 'rm -r "$includes"' EXIT
ln -s "$PWD" "$includes/drover"
tidy() {
  xargs -P "$(nproc)" -I {} clang-tidy --quiet {} -- -std=c++20 --sysroot=/ --gcc-toolchain=/usr \
    --target="$(g++ -dumpmachine)" -I "$includes" -I . -isystem "$libraries/include" "$@"
}
files '*.cc' ':!tests/tools/misuse.cc' ':!tests/model' | tidy
files 'tests/model/*.cc' | tidy -DDROVER_SYNC_HEADER='"tests/model/relacy_sync.h"'
