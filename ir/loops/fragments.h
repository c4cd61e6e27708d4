// Describes which lane of a warp holds each element of a *fragment*, one of the small matrices that
// tensor cores multiply. The layouts are those of NVIDIA's PTX manual, under "Matrix Fragments for
// mma.m16n8k16" for 16-bit floats, "for mma.m16n8k8" for TF32 and "for mma.m16n8k32" for bytes.
// Schedules and the interpreter both take them from here.
#pragma once

#include <cstdint>

#include "ir/expr/expr.h"
#include "ir/loops/intrinsic.h"

namespace granary {

// A layout is given in *lines*, which are the rows of the left factor and of the sums, and the
// columns of the right factor.
struct FragmentLayout {
  int64_t lines;
  int64_t length;  // The number of elements in a line.
  int64_t run;     // The number of consecutive elements of a line that one lane holds.

  struct Place {
    Expr line;
    Expr position;
  };

  int64_t ElementsPerLane() const { return lines * length / kWarpSize; }

  // Returns the line of a lane's `element`-th register, and its position in that line. Four lanes
  // share a line. A lane's successive runs step down by eight lines first, and then along the line.
  Place PlaceOf(const Expr& lane, const Expr& element) const {
    const Expr runs_before = FloorDiv(element, run);
    return {
        FloorDiv(lane, 4) + FloorMod(runs_before, lines / 8) * 8,
        (FloorMod(lane, 4) + FloorDiv(runs_before, lines / 8) * 4) * run + FloorMod(element, run)};
  }
};

// The layouts of PTX's A, B and accumulator fragments.
struct FragmentLayouts {
  FragmentLayout left;
  FragmentLayout right;
  FragmentLayout sums;
};

// Returns the layouts for factors of the given type, which must be f16, bf16, f32 or a byte.
constexpr FragmentLayouts FragmentsOf(DType factors) {
  if (IsByte(factors)) return {{16, 32, 4}, {8, 32, 4}, {16, 8, 2}};
  if (IsShortFloat(factors)) return {{16, 16, 2}, {8, 16, 2}, {16, 8, 2}};
  return {{16, 8, 1}, {8, 8, 1}, {16, 8, 2}};
}

}  // namespace granary
