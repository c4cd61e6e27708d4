#include "compiler/lower/lower.h"

#include <algorithm>

#include "compiler/lower/program_builder.h"
#include "ir/graph/canonical.h"

namespace granary {
namespace {

// The simplifier assumes that i64 index arithmetic cannot overflow, but arithmetic on data may
// wrap. A cast marks the value as data.
Expr AsData(const Expr& value) {
  return value.dtype() == DType::kI64 ? Expr::Cast(DType::kI64, value) : value;
}

// Selects `values[index - first]` by binary search, which keeps the expression shallow.
Expr ValueAt(std::span<const Expr> values, int64_t first, const Expr& index) {
  if (values.size() == 1) return AsData(values[0]);
  const int64_t half = std::ssize(values) / 2;
  return Select(Less(index, first + half), ValueAt(values.first(half), first, index),
                ValueAt(values.subspan(half), first + half, index));
}

// Whether the node has no elements to compute. A view of an empty tensor, or a gather from one,
// counts too: the run-time checks let it run only when its result is empty.
bool IsEmpty(const ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const bool picks = ClassOf(node.op) == OpClass::kView || IsGather(node.op);
  return ElementCount(node.info.shape) == 0 ||
         (picks && ElementCount(builder.ShapeOf(inputs[0])) == 0);
}

Result<Tensor> Define(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const auto& [kind, dtype, shape, fields] = node.info;
  const auto filled = [&](const Expr& value) {
    return builder.Compute("constant", shape, [&](const Indices& /*at*/) { return AsData(value); });
  };
  if (node.op == Op::kParameter) return builder.Placeholder(dtype, shape);
  if (kind == StructInfo::Kind::kTensor && IsEmpty(builder, node, inputs))
    return filled(Expr::Number(dtype, 0));
  if (node.op == Op::kConstant && node.data.ElementCount() == 1) {
    return filled(Expr::Constant(dtype, ReadScalar(dtype, node.data.bytes.view, 0)));
  }
  if (node.op == Op::kIota) {
    return builder.Compute("iota", shape, [](const Indices& at) { return AsData(at[0]); });
  }
  if (node.op == Op::kIntegers) {
    return builder.Compute("integers", shape, [&](const Indices& at) {
      return ValueAt(node.attributes.values, 0, at[0]);
    });
  }
  switch (ClassOf(node.op)) {
    case OpClass::kElementwise:
      return DefineElementwise(builder, node, inputs);
    case OpClass::kView:
    case OpClass::kMovement:
      return DefineMovement(builder, node, inputs);
    case OpClass::kDecoding:
      return DefineDecoding(builder, node, inputs);
    case OpClass::kReduction:
      return DefineReduction(builder, node, inputs);
    case OpClass::kContraction:
      return DefineContraction(builder, node, inputs);
    case OpClass::kSequential:
      return DefineSequential(builder, node, inputs);
    default:
      return Fail("a kernel cannot hold this {}", Name(node.op));
  }
}

}  // namespace

Result<TensorProgram> Lower(const Function& kernel) {
  ProgramBuilder builder;
  std::vector<Tensor> tensors;
  for (const Node& node : kernel.nodes) {
    std::vector<Tensor> inputs;
    for (const NodeId input : node.inputs) inputs.push_back(tensors[input]);
    tensors.push_back(GRANARY_TRY(Define(builder, node, inputs)));
  }

  TensorProgram& program = builder.program;
  program.variables = CanonicalVariables(kernel);
  std::ranges::sort(program.variables, {},
                    [](const std::string& name) { return std::pair(name.size(), name); });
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
