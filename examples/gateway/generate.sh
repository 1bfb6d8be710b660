#!/usr/bin/env bash
# Usage: generate.sh PROTOC GRPC_PLUGIN PROTO OUT
#
# Writes the C++ for the messages and services of PROTO to the folder OUT. Both
# sources go into one file, since parsing the headers is most of their cost.
set -euo pipefail
protoc=$1 plugin=$2 proto=$3 out=$4

mkdir -p "$out"
"$protoc" --plugin=protoc-gen-grpc="$plugin" --cpp_out="$out" --grpc_out="$out" \
  --proto_path="$(dirname "$proto")" "$proto"
stem=$out/$(basename "$proto" .proto)
cat "$stem.grpc.pb.cc" >>"$stem.pb.cc" && rm "$stem.grpc.pb.cc"
