// How the lanes of a warp share the small matrices that tensor cores multiply. The layouts are
// those of NVIDIA's PTX manual, under "Matrix Fragments for mma.m16n8k16" for 16-bit floats and
// "for mma.m16n8k8" for TF32. Schedules and the interpreter both read them here.
#pragma once

#include <cstdint>

#include "ir/expr/expr.h"
#include "ir/loops/intrinsic.h"

namespace granary {

// A fragment's lines are its rows, except that those of a right factor are its columns.
struct FragmentLayout {
  int64_t lines;
  int64_t length;  // Of a line.
  int64_t run;     // How many neighbours in a line one lane holds.

  struct Place {
    Expr line;
    Expr position;
  };

  int64_t ElementsPerLane() const { return lines * length / kWarpSize; }

  // Four lanes share a line. A lane's runs go down the lines first, eight apart.
  Place PlaceOf(const Expr& lane, const Expr& element) const {
    const Expr runs_before = FloorDiv(element, run);
    return {
        FloorDiv(lane, 4) + FloorMod(runs_before, lines / 8) * 8,
        (FloorMod(lane, 4) + FloorDiv(runs_before, lines / 8) * 4) * run + FloorMod(element, run)};
  }
};

struct FragmentLayouts {
  FragmentLayout left;
  FragmentLayout right;
  FragmentLayout sums;
};

// `factors` is f16, bf16 or f32.
constexpr FragmentLayouts FragmentsOf(DType factors) {
  if (IsShortFloat(factors)) return {{16, 16, 2}, {8, 16, 2}, {16, 8, 2}};
  return {{16, 8, 1}, {8, 8, 1}, {16, 8, 2}};
}

}  // namespace granary
