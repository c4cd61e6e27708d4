// Operations on sequences of tensors. A position may be negative, to count from the end, and the
// run fails if it is out of range. Where a sequence's length or a position is run-time data, its
// tensors must have one rank. All of these but Append fail if they meet EarlierTensors.
#pragma once

#include <cstdint>

#include "compiler/frontend/any_value.h"

namespace granary::frontend {

// Keeps the extents on which both agree. The ranks must be equal.
PartialShape Meet(PartialShape a, const PartialShape& b);

// Fails if the sequence is known to be empty, since it then has no type.
Result<PackedTensors> Pack(const Sequence& sequence);

// These cut `x` into a sequence: its slices along the first axis, without that axis, or its pieces
// along `axis`, whose extents there are the i64 vector `sizes`.
Result<Sequence> Unstack(const Result<Value>& x);
Result<Sequence> Split(const Value& x, int64_t axis, const Result<Value>& sizes);

// These join the tensors along a new axis, and along one of their own. `axis` may be negative.
Result<Value> Stack(const Sequence& sequence, int64_t axis);
Result<Value> Concatenate(const Sequence& sequence, int64_t axis);

Result<Expr> LengthOf(const Sequence& sequence);
Result<Value> TensorAt(GraphBuilder& builder, const Sequence& sequence, const Expr& position);

// Returns the tensors of `first` and then those of `second`.
Result<Sequence> Append(Sequence first, const Sequence& second);
Result<Sequence> Insert(const Sequence& sequence, const Expr& position, const Value& tensor);
Result<Sequence> Erase(GraphBuilder& builder, const Sequence& sequence, const Expr& position);

}  // namespace granary::frontend
