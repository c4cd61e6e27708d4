#include "tests/support/random_builder.h"

#include <algorithm>
#include <utility>

#include "ir/expr/simplify.h"
#include "ir/graph/requirements.h"
#include "tests/support/random_graph.h"

namespace granary {

NodeId RandomBuilder::Add(Node node) {
  node.attributes.ForEachExpr([](Expr& expr) { expr = Simplify(expr); });
  const NodeId id = Must(function_.Add(node));
  std::vector<Expr> conditions = Requirements(function_, function_[id]);
  if (conditions.empty() || node.op == Op::kRequire || node.op == Op::kParameter) return id;
  function_.nodes.pop_back();
  Must(function_.Add({.op = Op::kRequire, .attributes = {.values = std::move(conditions)}}));
  return Must(function_.Add(std::move(node)));
}

NodeId RandomBuilder::Add(Op op, std::vector<NodeId> inputs, Attributes attributes) {
  return Add({op, std::move(inputs), std::move(attributes)});
}

NodeId RandomBuilder::Floats(Op op, const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) extents.push_back(extent.AsInteger().value_or(1));
  const NodeId floats = Add({.op = op, .data = RandomFloats(std::move(extents), random_)});
  return StaticExtents(shape) ? floats : Add(Op::kBroadcast, {floats}, {.shape = shape});
}

NodeId RandomBuilder::Parameter(const Shape& shape) {
  const auto suits = [&](const Expr& extent) {
    return extent.AsInteger() || std::ranges::contains(input_variables_, extent);
  };
  if (depth_ > 0 || !std::ranges::all_of(shape, suits)) return Weight(shape);
  return Add(Op::kParameter, {}, {.dtype = DType::kF32, .shape = shape});
}

NodeId RandomBuilder::Number(double value) {
  const std::vector elements = {static_cast<float>(value)};
  return Add({.op = Op::kConstant, .data = TensorData::Of(DType::kF32, {}, elements)});
}

NodeId RandomBuilder::Integer(const Expr& value) {
  return Add(Op::kReshape, {Add(Op::kIntegers, {}, {.values = {value}})});
}

NodeId RandomBuilder::Operand(Shape shape) {
  const NodeId earlier = AnyValue();
  if (ShapeOf(earlier) == shape) return earlier;
  if (Below(2) == 0) {
    shape.erase(shape.begin(), shape.begin() + Below(shape.size() + 1));
    for (Expr& extent : shape) extent = Below(3) == 0 ? 1 : extent;
  }
  return Below(2) == 0 ? Weight(shape) : Below(2) == 0 ? Constant(shape) : Parameter(shape);
}

std::shared_ptr<const Function> RandomBuilder::Body(const std::vector<NodeId>& arguments,
                                                    const BodyBuilder& build) {
  Function outer = std::exchange(function_, {});
  std::vector<NodeId> parameters;
  for (const NodeId argument : arguments) {
    const StructInfo& info = outer[argument].info;
    parameters.push_back(Add(Op::kParameter, {}, {.dtype = info.dtype, .shape = info.shape}));
  }
  std::vector<NodeId> outer_values = std::exchange(values_, {parameters.back()});
  ++depth_;
  function_.results = build(parameters);
  --depth_;
  values_ = std::move(outer_values);
  return std::make_shared<const Function>(std::exchange(function_, std::move(outer)));
}

}  // namespace granary
