// NumPy-like functions for expanding a model's operators into primitives. Each adds nodes to its
// operands' graph. An operand may be a failed Result, whose error is then returned, so formulas
// nest without checks in between:
//
//   return x * Apply(Op::kSigmoid, {alpha * x});
//
// Axes must already be in range: see ResolveAxis in shape_checks.h.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/frontend/shape_checks.h"
#include "ir/graph/op.h"
#include "support/error.h"

namespace granary::frontend {

// An operand is a value, an error, or a number. A number becomes a scalar constant with the type of
// the last value among the operands.
using Operand = std::variant<Result<Value>, double>;

// Adds the primitive `op`. At least one operand must be a value. Symbolic extents are unified here:
// those of an elementwise primitive broadcast as in NumPy, and those that a matmul or a concat
// needs to be equal are checked at run time.
Result<Value> Apply(Op op, const std::vector<Operand>& operands, Attributes attributes = {});

Result<Value> operator+(const Operand& a, const Operand& b);
Result<Value> operator-(const Operand& a, const Operand& b);
Result<Value> operator*(const Operand& a, const Operand& b);
Result<Value> operator/(const Operand& a, const Operand& b);

// Limits `x` to [low, high]. If `low` is above `high`, the result is `high`.
Result<Value> Clamp(const Operand& x, const Operand& low, const Operand& high);
// Returns `if_less` where a < b, and `otherwise` elsewhere.
Result<Value> IfLess(const Operand& a, const Operand& b, const Operand& if_less,
                     const Operand& otherwise);

// Adds a kConstant, whose elements may become part of a kernel's key. Trained data must be a
// kWeight instead.
Result<Value> Constant(GraphBuilder& builder, TensorData data);
// Returns a scalar constant. Fails if `dtype` is not a float and cannot represent `number`.
Result<Value> Number(GraphBuilder& builder, DType dtype, double number);
// Returns the i64 vector 0, 1, ..., count - 1.
Result<Value> Iota(GraphBuilder& builder, const Expr& count);
// These turn symbolic integers into tensors: an i64 vector, and a scalar of any type.
Result<Value> IntegerVector(GraphBuilder& builder, const std::vector<Expr>& integers);
Result<Value> Integer(GraphBuilder& builder, const Expr& integer, DType dtype = DType::kI64);

// These add no node where they would change nothing. Cast takes the encoded types too, with the
// default rounding of encoded.h.
Result<Value> Cast(const Result<Value>& x, DType dtype);
Result<Value> BitCast(const Result<Value>& x, DType dtype);
Result<Value> Reshape(const Result<Value>& x, const Shape& shape);
Result<Value> Transpose(const Result<Value>& x, const Ints& axes);

// Operators compute on 16-bit floats in f32. Widened casts such an input to f32, and leaves other
// types alone. Rounded casts a result to `dtype`, and marks a cast from f32 to a 16-bit float as
// implicit, so that a pass may remove it.
Result<Value> Widened(const Result<Value>& x);
Result<Value> Rounded(const Result<Value>& x, DType dtype);

// These insert and remove axes of extent 1. An inserted axis is a position in the result. The run
// fails if a removed axis has another extent.
Result<Value> InsertAxes(const Result<Value>& x, const Ints& axes);
Result<Value> RemoveAxes(const Result<Value>& x, const Ints& axes);
// Reshapes a vector so that it broadcasts along `axis` of a tensor of rank `rank`.
Result<Value> AlongAxis(const Result<Value>& vector, int64_t axis, int64_t rank);
// Returns `count` elements along `axis`, from `start` on.
Result<Value> SliceAxis(const Value& x, int64_t axis, const Expr& start, const Expr& count);

// These reduce over `axes`, which may be in any order and are kept with extent 1.
Result<Value> Reduce(Op op, const Result<Value>& x, Ints axes);
Result<Value> Mean(const Result<Value>& x, const Ints& axes);

// Reshapes `vector` to broadcast along axis 1 of `x`, and checks that it has one element for each
// channel there.
Result<Value> PerChannel(const Value& vector, const Value& x);

}  // namespace granary::frontend
