// Reads an image between its pixels, at coordinates that are data. Each axis says which pixels
// bear on a point, and how much; the image is then read at every combination of those.
#pragma once

#include <cstdint>
#include <span>

#include "compiler/frontend/tensor_ops.h"

namespace granary::onnx_import {

// Both have the shape [points..., taps]. A position outside the image stands for a zero.
struct Taps {
  Value positions;
  Value weights;
};

// In each of these, pixel i has its centre at coordinate i.
Result<Taps> NearestTaps(const Result<Value>& coordinates);
Result<Taps> LinearTaps(const Result<Value>& coordinates);
Result<Taps> CubicTaps(const Result<Value>& coordinates);

// `images` is [batch, spatial..., channels], and `batch` says which image each point is in. The
// points of `batch` and of all `axes` have one rank, and broadcast. The result is
// [points..., channels]: each point's weighted pixels, combined by `reduction`.
Result<Value> Interpolate(const Result<Value>& images, const Result<Value>& batch,
                          std::span<const Taps> axes, Op reduction = Op::kReduceSum);

}  // namespace granary::onnx_import
