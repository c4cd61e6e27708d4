// Converts between floats and quantised tensors. The operators on quantised tensors build on this.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// These reshape a scale or a zero point so that it broadcasts against `x`. It must have one
// element, or for PerTensorOrAxis it may have one for each index along `axis`.
Result<Value> PerTensor(const Value& parameter, const Value& x);
Result<Value> PerTensorOrAxis(const Value& parameter, const Value& x, int64_t axis);

// Fails unless the zero point has the type of `x`.
Status CheckZeroPoint(const Value& x, const Value& zero_point);

// Returns (x - zero_point) * scale as f32, with parameters as PerTensorOrAxis takes them.
Result<Value> DequantizeByAxis(const Value& x, const Value& scale,
                               const std::optional<Value>& zero_point, int64_t axis);

// Rounds `steps`, an f32, adds the zero point, and saturates to the zero point's type.
Result<Value> Quantize(const Result<Value>& steps, const Result<Value>& zero_point);

struct DynamicallyQuantized {
  Value bytes;
  Value scale;       // An f32 scalar.
  Value zero_point;  // A u8 scalar.
};

// Quantises an f32 tensor to u8, over the range of its elements and zero.
Result<DynamicallyQuantized> QuantizeDynamically(const Value& x);

// ONNX Runtime's domain has these two operators as well.
Result<Value> ImportQuantizeLinear(NodeReader& node);
Result<Value> ImportDequantizeLinear(NodeReader& node);

}  // namespace granary::onnx_import
