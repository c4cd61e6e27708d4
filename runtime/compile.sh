#!/usr/bin/env bash
# Compiles the runtime for one architecture into one object, whose only global symbols are the weak
# entry points.
# Usage: compile.sh TOOLCHAIN_PREFIX ARCHITECTURE OUTPUT SOURCE...
set -euo pipefail
prefix="$1" architecture="$2" output="$3"
shift 3

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

flags=(
  --no-default-config "--target=$architecture-unknown-linux-gnu"
  "--sysroot=$prefix/$architecture-conda-linux-gnu/sysroot" -nostdinc++ -I.
  -std=c++23 -O2 -Wall -Wextra -Werror -fPIC -fvisibility=hidden
  -fno-exceptions -fno-rtti -fno-stack-protector -fno-ident -fno-addrsig
)
# The helpers that pick atomic instructions at run time are in libgcc.
[[ "$architecture" != aarch64 ]] || flags+=(-mno-outline-atomics)

objects=()
for source in "$@"; do
  objects+=("$work/$(basename "$source").o")
  "$prefix/bin/clang-22" "${flags[@]}" -c "$source" -o "${objects[-1]}"
done
"$prefix/bin/ld.lld" --relocatable --force-group-allocation "${objects[@]}" -o "$work/all.o"
"$prefix/bin/llvm-objcopy" --wildcard --keep-global-symbol='granary_v*' \
  --weaken-symbol='granary_v*' --remove-section=.comment "$work/all.o" "$output"
