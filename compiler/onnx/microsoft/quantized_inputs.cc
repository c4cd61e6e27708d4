#include "compiler/onnx/microsoft/quantized_inputs.h"

#include <optional>

#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/quantize_linear.h"

namespace granary::onnx_import {

Result<Value> RequiredInput(NodeReader& node, size_t index) {
  if (std::optional<Value> input = node.OptionalInput(index)) return *std::move(input);
  return Fail("input {} is missing", index);
}

Result<Value> DequantizedInput(NodeReader& node, size_t index, size_t scale_index,
                               size_t zero_point_index) {
  const Value x = GRANARY_TRY(RequiredInput(node, index));
  if (x.dtype != DType::kI8 && x.dtype != DType::kU8) {
    return Fail("input {} is {} instead of an 8-bit integer", index, Name(x.dtype));
  }
  const std::optional<Value> zero_point = node.OptionalInput(zero_point_index);
  const Result<Value> steps =
      zero_point ? Center(x, PerTensor(*zero_point, x)) : Cast(x, DType::kF32);
  return steps * PerTensor(GRANARY_TRY(RequiredInput(node, scale_index)), x);
}

}  // namespace granary::onnx_import
