#!/usr/bin/env bash
# Prints a folder with Debian's source of Abseil, for toolchains that no package
# suits. Its files unity_*.cc have all that Drover and its tests need, and take a
# tenth of the time of Abseil's own build.
set -euo pipefail
# shellcheck source=tools/provision.sh
source "$(dirname "$0")/provision.sh"

# apt gets lists of its own, so this needs no root.
# shellcheck disable=SC2016,SC2329 # apt expands these, and provide calls this.
fetch() (
  mkdir -p "$1/lists/partial" && cd "$1" || exit
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u >sources.list
  own=(-qq -o "Dir::Etc::sourcelist=$1/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1")
  apt-get "${own[@]}" update && apt-get "${own[@]}" source abseil && mv abseil-*/absl . || exit

  find absl -name BUILD.bazel -delete # They would hide those of the stand-in module.
  find absl -name '*.cc' | sort | sed 's/.*/#include "&"/' |
    grep -vE 'test|benchmark|fuzz|random|print_hash|gentables|failure_signal|examine_stack|stack_consumption' >sources
  # Each of these has a private name that another file has too.
  apart='/(numbers|time|time_zone_posix)[.]cc'
  grep -vE "$apart" sources >unity_1.cc && grep -E "$apart" sources >unity_2.cc
)

provide abseil "$(<"$0")" fetch
