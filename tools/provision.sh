# shellcheck shell=bash
# Fills folders in the user's cache, once each. Meant to be sourced.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/drover
conda_tool=$(command -v micromamba || command -v mamba || command -v conda || true)

say() { echo "drover: $*" >&2; }
digest() { cksum <<<"$1" | cut -d ' ' -f 1; }

# provide NAME KEY COMMAND...
# Prints the folder for NAME and KEY, after running `COMMAND... FOLDER` if the
# folder is not complete. The marker is written last, so an interrupted run
# starts over, and the lock makes a second caller wait for the first.
provide() (
  folder=$cache/$1-$(digest "$2")
  if [[ ! -e $folder/.complete ]]; then
    mkdir -p "$cache" && exec 9>"$cache/lock" || exit
    flock -n 9 || { say "waiting for another set-up to finish" && flock 9; } || exit
  fi
  if [[ ! -e $folder/.complete ]]; then
    say "setting up $1 in $folder"
    rm -rf "$folder"
    "${@:3}" "$folder" >&2 || { say "could not set up $1" && exit 1; }
    touch "$folder/.complete"
  fi
  echo "$folder"
)

# conda_env NAME PACKAGE...
# Prints the folder of an environment with those conda-forge packages.
conda_env() {
  CONDA_PKGS_DIRS=$cache/packages provide "$1" "$*" "$conda_tool" create --quiet --yes \
    --override-channels --channel conda-forge "${@:2}" --prefix
}

gcc_env() { conda_env gcc gxx=16.2.0 binutils; }
zig_env() { conda_env zig zig=0.15.2; }
clang_env() { conda_env clang {clangxx,compiler-rt,libcxx,libcxx-devel,lld}=22.1.0; }

abseil_package=libabseil=20260526.0 libstdcxx_package=libstdcxx=16.2.0

# libraries_env [MORE...]
# Their libstdc++ is the one that programs load, so it is as new as gcc_env's.
libraries_env() {
  conda_env libraries "$abseil_package" libboost-headers=1.91.0 "$libstdcxx_package" \
    gtest=1.17.0 gmock=1.17.0 benchmark=1.9.5 eigen=5.0.1 tbb-devel=2023.1.0 taskflow=4.0.0 zlib=1.3.2 "$@"
}

# unpack_debian PACKAGE... FOLDER
# Unpacks those packages without installing them, or what they depend on.
unpack_debian() (
  mkdir "${!#}" && cd "${!#}" && apt-get download -qq "${@:1:$#-1}" || exit
  for package in ./*.deb; do dpkg -x "$package" . || exit; done
)

# add_peer_headers LIBRARY_ENV FOLDER
# Three peers are only headers, which Debian has and conda-forge has not.
add_peer_headers() {
  unpack_debian libatomic-queue-dev libconcurrentqueue-dev libips4o-dev "$2" &&
    cp -RT "$2/usr/include" "$1/include" --remove-destination
}

# The build of folly without jemalloc, which would replace everyone's allocator.
peers_env() {
  local libraries
  libraries=$(libraries_env folly=2026.01.12.00=hca3a2f7_0) &&
    provide peer-headers "$libraries" add_peer_headers "$libraries" >/dev/null && echo "$libraries"
}

# For the gateway example. One program loads both this and libraries_env, so they
# must agree on the libraries that they share.
grpc_env() { conda_env grpc libgrpc=1.83.1 "$abseil_package" "$libstdcxx_package"; }
