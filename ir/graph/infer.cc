#include "ir/graph/infer.h"

#include <algorithm>
#include <utility>

#include "ir/graph/attention.h"
#include "ir/graph/infer_effect.h"
#include "ir/graph/infer_shape.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

using Inputs = std::span<const StructInfo>;

bool TakesInputCount(const Node& node, size_t count) {
  if (node.op == Op::kConcat) return count >= 1;
  if (node.op == Op::kAttention) return AttentionInputs::Of(node.attributes, count).has_value();
  return count == InfoOf(node.op).input_count.value_or(count);
}

bool AreMixedBytes(DType a, DType b) {
  return (a == DType::kU8 && b == DType::kI8) || (a == DType::kI8 && b == DType::kU8);
}

bool HoldsPositions(const Node& node, size_t input, size_t count) {
  if (node.op != Op::kAttention) return IsScatter(node.op) && input == 1;
  const AttentionInputs optional = *AttentionInputs::Of(node.attributes, count);
  return input == optional.offset || input == optional.length;
}

Result<DType> InferType(const Node& node, Inputs inputs) {
  const Op op = node.op;
  if (IsData(op)) return node.data.dtype;
  if (op == Op::kIota || op == Op::kIntegers) return DType::kI64;
  if (op == Op::kParameter || op == Op::kCast) {
    if (!node.attributes.dtype) return Fail("{} needs a type", Name(op));
    return *node.attributes.dtype;
  }
  if (IsGather(op)) {
    if (!IsSigned(inputs[1].dtype)) return Fail("indices cannot be {}", Name(inputs[1].dtype));
    return inputs[0].dtype;
  }
  if (op == Op::kSelect) {
    if (inputs[0].dtype != DType::kBool)
      return Fail("a condition cannot be {}", Name(inputs[0].dtype));
    inputs = inputs.subspan(1);
  }
  const DType dtype = inputs[0].dtype;
  if (op == Op::kMatMul && AreMixedBytes(dtype, inputs[1].dtype)) return DType::kI32;
  const bool widens = ClassOf(op) == OpClass::kContraction && IsShortFloat(dtype);
  for (size_t i = 0; i < inputs.size(); ++i) {
    DType expected = widens && i >= 3 ? DType::kF32 : dtype;
    if (HoldsPositions(node, i, inputs.size())) expected = DType::kI64;
    if (inputs[i].dtype != expected)
      return Fail("cannot mix {} and {}", Name(expected), Name(inputs[i].dtype));
  }
  if (!InfoOf(op).takes(dtype)) return Fail("{} does not take {}", Name(op), Name(dtype));
  if (op == Op::kArgSort) return DType::kI64;
  if (widens) return DType::kF32;
  return InfoOf(op).trait == OpTrait::kGivesBool ? DType::kBool : dtype;
}

// Caller and callee share the names of symbolic variables.
Result<StructInfo> InferCall(int64_t index, Inputs arguments, std::span<const Function> callees) {
  if (index < 0 || index >= std::ssize(callees)) return Fail("there is no function {}", index);
  const StructInfo signature = callees[index].Signature();
  if (!std::ranges::equal(arguments, Inputs(signature.fields).first(signature.fields.size() - 1))) {
    return Fail("the arguments do not suit {}", Print(signature));
  }
  // Tuples of tuples could double in size with each function.
  for (const StructInfo& field : signature.fields.back().fields) {
    if (field.kind == StructInfo::Kind::kTuple) return Fail("function {} nests tuples", index);
  }
  return signature.fields.back();
}

Result<StructInfo> InferField(int64_t index, const StructInfo& tuple) {
  if (tuple.kind != StructInfo::Kind::kTuple || index < 0 || index >= std::ssize(tuple.fields)) {
    return Fail("{} has no field {}", Print(tuple), index);
  }
  return tuple.fields[index];
}

}  // namespace

Result<StructInfo> Infer(const Node& node, Inputs inputs, std::span<const Function> callees) {
  if (ClassOf(node.op) == OpClass::kEffect) return InferEffect(node, inputs);
  if (!node.bodies.empty()) return Fail("{} has no body", Name(node.op));
  if (!TakesInputCount(node, inputs.size())) {
    return Fail("{} does not take {} inputs", Name(node.op), inputs.size());
  }
  if (node.op == Op::kCall) return InferCall(node.attributes.index, inputs, callees);
  if (node.op == Op::kField) return InferField(node.attributes.index, inputs[0]);
  for (const StructInfo& input : inputs) {
    if (input.kind != StructInfo::Kind::kTensor) return Fail("{} is no tensor", Print(input));
  }

  const DType dtype = GRANARY_TRY(InferType(node, inputs));
  return StructInfo::Tensor(dtype, GRANARY_TRY(InferShape(node, inputs)));
}

}  // namespace granary
