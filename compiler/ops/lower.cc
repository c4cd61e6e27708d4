#include "compiler/ops/lower.h"

#include <algorithm>

#include "compiler/ops/builder.h"

namespace granary {
namespace {

// An i64 value's arithmetic may wrap, so the simplifier must not take it for an index.
Expr AsData(const Expr& value) {
  return value.dtype() == DType::kI64 ? Expr::Cast(DType::kI64, value) : value;
}

Result<Tensor> Define(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const auto& [kind, dtype, shape, fields] = node.info;
  const auto filled = [&](const Expr& value) {
    return builder.Compute("constant", shape, [&](const Indices& /*at*/) { return AsData(value); });
  };
  if (node.op == Op::kParameter) return builder.Placeholder(dtype, shape);
  if (kind == StructInfo::Kind::kTensor && ElementCount(shape) == 0)
    return filled(Expr::Number(dtype, 0));
  if (node.op == Op::kConstant && node.data.ElementCount() == 1) {
    return filled(Expr::Constant(dtype, ReadScalar(dtype, node.data.bytes.view, 0)));
  }
  if (node.op == Op::kIota) {
    return builder.Compute("iota", shape, [](const Indices& at) { return AsData(at[0]); });
  }
  switch (ClassOf(node.op)) {
    case OpClass::kElementwise:
      return DefineElementwise(builder, node, inputs);
    case OpClass::kView:
    case OpClass::kMovement:
      return DefineMovement(builder, node, inputs);
    case OpClass::kReduction:
      return DefineReduction(builder, node, inputs);
    case OpClass::kContraction:
      return DefineContraction(builder, node, inputs);
    default:
      return Fail("a kernel cannot hold this {}", Name(node.op));
  }
}

}  // namespace

Result<Program> Lower(const Function& kernel) {
  ProgramBuilder builder;
  std::vector<Tensor> tensors;
  for (const Node& node : kernel.nodes) {
    std::vector<Tensor> inputs;
    for (const NodeId input : node.inputs) inputs.push_back(tensors[input]);
    tensors.push_back(GRANARY_TRY(Define(builder, node, inputs)));
  }

  Program& program = builder.program;
  for (const NodeId id : kernel.results) {
    Tensor result = tensors[id];
    if (program[result].IsPlaceholder() || std::ranges::contains(program.results, result)) {
      result = builder.Compute("copy", builder.ShapeOf(result),
                               [&](const Indices& at) { return builder.Read(result, at); });
    }
    program.results.push_back(result);
  }
  return std::move(program);
}

}  // namespace granary
