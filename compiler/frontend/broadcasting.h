// Primitives want extents that are spelled alike, and ONNX only extents that turn out to fit. These
// bridge the two: with a check where that is enough, and otherwise with a run-time broadcast.
#pragma once

#include <cstdint>

#include "compiler/frontend/graph_builder.h"
#include "ir/graph/op.h"
#include "support/error.h"

namespace granary::onnx_import {

// The shape to which two shapes broadcast, if they do. Fails if they never can.
Result<Shape> CommonShape(const Shape& a, const Shape& b);

// These add no node where they would change nothing.

// `x` with exactly `shape`. The run fails unless each extent is equal.
Result<Value> Expect(const Result<Value>& x, const Shape& shape);
// `x`, in a form that broadcasts against `shape` and leaves that shape as it is.
Result<Value> Within(const Result<Value>& x, const Shape& shape);
Result<Value> Broadcast(const Result<Value>& x, const Shape& shape);

// Makes the inputs of an elementwise primitive, a matmul or a concat on `axis` fit each other.
Status Reconcile(Op op, int64_t axis, Values& inputs);

}  // namespace granary::onnx_import
