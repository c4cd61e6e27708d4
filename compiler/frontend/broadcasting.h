// The IR needs symbolically equal extents, whereas NumPy's and ONNX's rules need them compatible
// only at run time. These functions bridge the two. They add a run-time check where that is enough,
// and a dynamic broadcast where an extent may turn out to be 1. They add no node where the shapes
// already match.
#pragma once

#include <cstdint>

#include "compiler/frontend/graph_builder.h"
#include "ir/graph/op.h"
#include "support/error.h"

namespace granary::frontend {

// Returns the shape to which `a` and `b` broadcast, assuming that they do. Fails if two constant
// extents conflict. It does not check the others: pass each operand through BroadcastableTo for
// that. Where only a run can tell which of two extents prevails, it may bind a new variable.
Result<Shape> CommonShape(GraphBuilder& builder, const Shape& a, const Shape& b);

// Returns `x` with exactly the extents of `shape`, and makes the run fail if its own differ. Fails
// if they can never be equal.
Result<Value> EnsureShape(const Result<Value>& x, const Shape& shape);
// Returns `x` with each extent either the constant 1 or that of `shape`, so that an elementwise
// primitive can broadcast it to `shape`. The run fails if it does not broadcast.
Result<Value> BroadcastableTo(const Result<Value>& x, const Shape& shape);
// Returns `x` broadcast to the whole of `shape`.
Result<Value> Broadcast(const Result<Value>& x, const Shape& shape);

// Rewrites the inputs of an elementwise primitive, a matmul or a concat on `axis`, so that the
// extents which must agree are symbolically equal. It leaves any other mismatch for shape inference
// to refuse.
Status UnifyShapes(Op op, int64_t axis, Values& inputs);

}  // namespace granary::frontend
