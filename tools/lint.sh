#!/usr/bin/env bash
# Checks every file with pinned linters. With --fix, reformats first.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/provision.sh

PATH=$(conda_env linters clang-tools=22.1.0 clang=22.1.0 buildifier=8.5.1 shellcheck=0.11.0 \
  ruff=0.16.9 mypy=2.3.0)/bin:$PATH
files() { git ls-files --cached --others --exclude-standard "$@"; }

if [[ ${1-} == --fix ]]; then
  files '*.h' '*.cc' '*.java' | xargs clang-format -i
  buildifier -lint=fix -r .
  files '*.py' | xargs ruff check --no-cache --quiet --fix-only
  files '*.py' | xargs ruff format --no-cache --quiet
fi
files '*.h' '*.cc' '*.java' | xargs clang-format --dry-run -Werror
buildifier -mode=check -lint=warn -r .
files '*.sh' bazelw .ci/run | xargs shellcheck -x
files '*.py' | xargs ruff check --no-cache --quiet
files '*.py' | xargs ruff format --no-cache --quiet --diff
files '*.py' | xargs mypy --strict --cache-dir=/dev/null --no-error-summary

# Both are public, so visibility cannot keep these two folders apart.
if git grep '"drover/policies/' queues || git grep '"drover/queues/' policies; then exit 1; fi

# What depends on the system or the compiler stays in its folder.
if git grep -E '#include <[a-z_/]+[.]h>|^# *(if|elif).*[^A-Za-z](_WIN|_MSC|_M_|__[A-Zabd-gi-z])|__builtin|__attribute__|gnu::|\[\[no_unique' \
  drover.h flow policies queues runtime scheduler sync ':!runtime/internal/os'; then exit 1; fi

# The runtime knows nothing of the layer above it, not even by name.
if git grep -wE 'Pool|PoolCore|Strand|ManualExecutor|Timer|TaskGroup|GroupTask' runtime/internal; then exit 1; fi

# Adapters, sync/ and flow/ use only what users could.
if git grep -E '[^_]internal(/|::)' scheduler/asio* scheduler/eigen.h examples; then exit 1; fi
if git grep -E '(runtime|scheduler)/internal/|[^_]internal::' sync flow; then exit 1; fi

tools/compile_commands.sh

# Most of clang-tidy's time goes on the same headers, so it gets each of these
# folders as one file.
merged=(bench/harness examples/{gateway,gzip,make} flow runtime scheduler sync
  tests/{flow,policies,process,random,runtime,stress,sync} tests/scheduler/{composition,executors,parallel,timers})
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
for folder in "${merged[@]}"; do
  # grep fails if it leaves nothing, so no folder can pass unchecked.
  files "$folder/*.cc" | grep -v '/os/.*/' | sed 's|.*|#include "&"  // NOLINT|' >"$work/${folder//\//_}.cc"
done
{ ls "$work"/*.cc && files '*/os/*/*.cc' && files '*.cc' "${merged[@]/#/:!}" ':!tests/tools/misuse*'; } |
  xargs -P "$(nproc)" -n 1 clang-tidy --quiet -p . --config-file=.clang-tidy
