#!/usr/bin/env bash
# Makes a stand-in for one of glibc's libraries to link against. It defines the symbols that
# imports.txt allows, at the versions that the pinned sysroot gives them, and holds no code.
# Usage: make_stub.sh TOOLCHAIN_PREFIX ARCHITECTURE LIBRARY IMPORTS OUTPUT
set -euo pipefail
prefix="$1" architecture="$2" library="$3" imports="$4" output="$5"

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

"$prefix/bin/llvm-nm" --dynamic --defined-only --just-symbol-name \
  "$prefix/$architecture-conda-linux-gnu/sysroot/lib64/$library" >"$work/defined"

declare -A symbols_of_version
while read -r owner symbols; do
  [[ "$owner" == "$library" ]] || continue
  for symbol in $symbols; do
    if ! versioned="$(grep "^$symbol@@" "$work/defined")"; then
      echo "$library does not define $symbol on $architecture" >&2
      exit 1
    fi
    symbols_of_version["${versioned#*@@}"]+="$symbol; "
    printf '.globl %s\n.type %s, %%function\n%s:\n' "$symbol" "$symbol" "$symbol"
  done
done <"$imports" >"$work/stub.s"

for version in "${!symbols_of_version[@]}"; do
  echo "$version { global: ${symbols_of_version[$version]}};"
done | LC_ALL=C sort >"$work/versions"

"$prefix/bin/llvm-mc" "--triple=$architecture-unknown-linux-gnu" --filetype=obj "$work/stub.s" \
  -o "$work/stub.o"
"$prefix/bin/ld.lld" --shared --strip-all "--soname=$library" "--version-script=$work/versions" \
  "$work/stub.o" -o "$output"
