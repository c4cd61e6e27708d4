// The notation in which operators are spelled out in primitives. Each function adds nodes to its
// operands' graph, and passes on an operand's failure, so that formulas nest:
//
//   return x * Apply(Op::kSigmoid, {alpha * x});
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/graph_builder.h"
#include "ir/graph/op.h"
#include "support/error.h"

namespace granary::onnx_import {

// A value, the failure to make one, or a number, which takes the type of the last value beside it.
using Operand = std::variant<Result<Value>, double>;

// At least one operand must not be a number. Symbolic extents are reconciled here: those of an
// elementwise primitive broadcast as in NumPy, and those that a matmul or a concat needs to be
// equal are checked at run time.
Result<Value> Apply(Op op, const std::vector<Operand>& operands, Attributes attributes = {});

inline Result<Value> operator+(const Operand& a, const Operand& b) {
  return Apply(Op::kAdd, {a, b});
}
inline Result<Value> operator-(const Operand& a, const Operand& b) {
  return Apply(Op::kSub, {a, b});
}
inline Result<Value> operator*(const Operand& a, const Operand& b) {
  return Apply(Op::kMul, {a, b});
}
inline Result<Value> operator/(const Operand& a, const Operand& b) {
  return Apply(Op::kDiv, {a, b});
}

// If `low` is above `high`, the result is `high`.
Result<Value> Clamp(const Operand& x, const Operand& low, const Operand& high);
// if_less where a < b, and `otherwise` elsewhere.
Result<Value> IfLess(const Operand& a, const Operand& b, const Operand& if_less,
                     const Operand& otherwise);

Result<Value> Constant(GraphBuilder& builder, TensorData data);
// A scalar. Fails if `dtype` is an integer type that does not hold `number`.
Result<Value> Number(GraphBuilder& builder, DType dtype, double number);
// The i64 vector 0, 1, 2, ...
Result<Value> Iota(GraphBuilder& builder, const Expr& count);
// Symbolic integers as data: an i64 vector, and a scalar of any type.
Result<Value> IntegerVector(GraphBuilder& builder, const std::vector<Expr>& integers);
Result<Value> Integer(GraphBuilder& builder, const Expr& integer, DType dtype = DType::kI64);

// These add no node where they would change nothing.
Result<Value> Cast(const Result<Value>& x, DType dtype);
Result<Value> Reshape(const Result<Value>& x, const Shape& shape);
Result<Value> Transpose(const Result<Value>& x, const Ints& axes);

// An operator computes on 16-bit floats in f32. These are the casts before and after that, and the
// second is implicit, so that a pass may leave it out.
Result<Value> Widened(const Result<Value>& x);
Result<Value> Rounded(const Result<Value>& x, DType dtype);

// Each of the `axes` is resolved; an inserted one is a position in the result.
Result<Value> InsertAxes(const Result<Value>& x, const Ints& axes);
Result<Value> RemoveAxes(const Result<Value>& x, const Ints& axes);
// Turns a vector so that it broadcasts along `axis` of a tensor of rank `rank`.
Result<Value> AlongAxis(const Result<Value>& vector, int64_t axis, int64_t rank);
Result<Value> SliceAxis(const Value& x, int64_t axis, const Expr& start, const Expr& count);

// The axes are resolved, in any order, and stay with extent 1.
Result<Value> Reduce(Op op, const Result<Value>& x, Ints axes);
Result<Value> Mean(const Result<Value>& x, const Ints& axes);

// Passes on a vector with one element for each channel of `x`, turned to broadcast against it.
Result<Value> PerChannel(const Value& vector, const Value& x);

}  // namespace granary::onnx_import
