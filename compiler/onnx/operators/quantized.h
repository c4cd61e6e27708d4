// Exact products of 8-bit tensors, which the quantised operators of all domains share.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Reshapes a factor's scale or zero point so that it broadcasts against the factor.
using Granularity = Result<Value> (*)(const Value& parameter, const Value& factor);

// These allow one parameter for a whole matrix, or one for each row of a left factor or each column
// of a right one.
Result<Value> PerTensorOrRow(const Value& parameter, const Value& matrix);
Result<Value> PerTensorOrColumn(const Value& parameter, const Value& matrix);

// One quantised operand of a matrix product or a convolution.
struct Factor {
  Value bytes;
  std::optional<Value> zero_point;  // It broadcasts against `bytes`.
};

// Fails unless `bytes` and its zero point have the same 8-bit type.
Result<Factor> MakeFactor(const Result<Value>& bytes, const std::optional<Value>& zero_point,
                          Granularity granularity);

// Returns the matrix product of the factors minus their zero points, as i32.
Result<Value> MultiplyFactors(const Result<Factor>& left, const Result<Factor>& right);

// Quantises i32 `sums`, whose own scale is `scale`, to an output's scale and zero point.
Result<Value> Requantize(const Value& sums, const Result<Value>& scale, const Value& output_scale,
                         const Value& output_zero_point);

// Builds the QLinearConv `node`, with `x` in place of its first input.
Result<Value> QLinearConv(NodeReader& node, const Value& x);

}  // namespace granary::onnx_import
