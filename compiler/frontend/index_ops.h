// Extends tensor_ops.h with index computations: gathers, scatters, and conversions between masks,
// indices and coordinates. These functions propagate errors in the same way.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/frontend/tensor_ops.h"

namespace granary::frontend {

// Returns the extents of all `parts`, one after the other.
Shape ConcatShapes(const std::vector<Shape>& parts);

// Returns `x` reshaped to a vector.
Result<Value> Flat(const Result<Value>& x);

// Returns 0, 1, 2, ... along `axis`, with a shape that broadcasts against `shape`.
Result<Value> IotaAlong(GraphBuilder& builder, const Shape& shape, int64_t axis);

// Gathers the slices of `x` at `positions` along `axis`, like numpy.take.
Result<Value> Take(const Result<Value>& x, const Result<Value>& positions, int64_t axis = 0);

Result<Value> Reverse(const Result<Value>& x, int64_t axis);

// Returns a model's indices as i64 values in [0, extent). A negative index counts from the end, and
// the run fails for one that is out of range.
Result<Value> ResolveIndices(const Result<Value>& indices, const Expr& extent);
// Works like ResolveIndices, but a negative index is out of range too.
Result<Value> CheckIndices(const Result<Value>& indices, const Expr& extent);

// Applies the scatter primitive `op` to the sub-tensors of `x` that its first `depth` axes select.
// `positions` holds row-major offsets into those axes, and `updates` one sub-tensor for each.
Result<Value> ScatterAt(Op op, const Result<Value>& x, int64_t depth,
                        const Result<Value>& positions, const Result<Value>& updates);

// Returns the row-major offsets at which `mask` is true, as a vector whose length is bound at run
// time.
Result<Value> TrueIndices(const Result<Value>& mask);

// Returns the position of each element of `x` in the vector `keys`, or -1 if it is not there. Of
// equal keys it finds the last, and NaN equals NaN. It sorts the keys, which must not be empty, and
// then makes a binary search. Keys that are weights are sorted once, at load.
Result<Value> Positions(const Result<Value>& x, const Result<Value>& keys);

// Converts a vector of n row-major offsets into `shape` to coordinates of shape [rank, n].
Result<Value> UnravelIndex(const Result<Value>& positions, const Shape& shape);

// Returns the first index along `axis` at which `mask` is true, or the axis's extent if there is
// none. The result keeps the axis, with extent 1.
Result<Value> FirstTrue(const Result<Value>& mask, int64_t axis);

}  // namespace granary::frontend
