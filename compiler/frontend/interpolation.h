// Samples an image at fractional coordinates that are computed at run time. Interpolation is
// separable: each axis supplies its *taps*, the pixels that contribute to a point and their
// weights, and the image is read at every combination of them.
#pragma once

#include <cstdint>
#include <span>

#include "compiler/frontend/tensor_ops.h"

namespace granary::frontend {

// The taps along one axis. Both values have the shape [points..., taps]. A position outside the
// image reads zero.
struct Taps {
  Value positions;
  Value weights;
};

// These return the taps for `coordinates` along one axis, where pixel i has its centre at i.
Result<Taps> NearestTaps(const Result<Value>& coordinates);
Result<Taps> LinearTaps(const Result<Value>& coordinates);
Result<Taps> CubicTaps(const Result<Value>& coordinates);

// Returns [points..., channels]: each point's weighted pixels, combined by `reduction`. `images` is
// [batch, spatial..., channels], and `batch` gives the image of each point. The points of `batch`
// and of all `axes` must have one rank, and broadcast against each other.
Result<Value> Interpolate(const Result<Value>& images, const Result<Value>& batch,
                          std::span<const Taps> axes, Op reduction = Op::kReduceSum);

}  // namespace granary::frontend
