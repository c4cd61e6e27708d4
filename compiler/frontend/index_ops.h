// Notation for operators that compute where their elements come from, or go to.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/frontend/tensor_ops.h"

namespace granary::onnx_import {

// The extents of each of `parts`, one after the other.
Shape Joined(const std::vector<Shape>& parts);

// All the elements of `x`, as a vector.
Result<Value> Flat(const Result<Value>& x);

// 0, 1, 2, ... along `axis`, turned to broadcast against `shape`.
Result<Value> PositionsAlong(GraphBuilder& builder, const Shape& shape, int64_t axis);

// The parts of `x` at `positions` along `axis`, as kGather takes them.
Result<Value> Take(const Result<Value>& x, const Result<Value>& positions, int64_t axis = 0);

Result<Value> Reverse(const Result<Value>& x, int64_t axis);

// A model's indices as i64 positions in [0, extent). A negative one counts from the end, and the
// run fails for one that is out of range.
Result<Value> ResolveIndices(const Result<Value>& indices, const Expr& extent);
// The same where a negative index is out of range too.
Result<Value> CheckPositions(const Result<Value>& indices, const Expr& extent);

// Applies a scatter primitive to the sub-tensors of `x` that its first `depth` axes select.
// `positions` numbers them in row-major order, and `updates` holds one for each position.
Result<Value> ScatterAt(Op op, const Result<Value>& x, int64_t depth,
                        const Result<Value>& positions, const Result<Value>& updates);

// The row-major positions at which a bool tensor is true. Their number is known when it has run.
Result<Value> TruePositions(const Result<Value>& mask);

// The row-major `positions` in `shape`, a vector, as [rank, positions]: a row for each axis.
Result<Value> Coordinates(const Result<Value>& positions, const Shape& shape);

// The first position along `axis` at which `mask` is true, or else the extent. The axis stays.
Result<Value> FirstTrue(const Result<Value>& mask, int64_t axis);

}  // namespace granary::onnx_import
