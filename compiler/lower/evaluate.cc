#include "compiler/lower/evaluate.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "compiler/lower/lower.h"
#include "compiler/lower/plain_loops.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/text.h"
#include "ir/graph/loop.h"
#include "ir/loops/interpreter.h"

namespace granary {
namespace {

using Tensors = std::vector<TensorData>;

int64_t ScalarIn(const TensorData& tensor) {
  return ReadScalar(tensor.dtype, tensor.bytes.view, 0).integer;
}

// Runs control flow and effects itself. Any other node has its symbolic extents replaced by their
// current values, and goes to the Evaluate for one static node.
class Evaluator {
 public:
  explicit Evaluator(std::span<const Function> callees) : callees_(callees) {}

  Result<Tensors> Call(const Function& function, std::span<const TensorData> arguments) {
    GRANARY_CHECK(arguments.size() == function.Parameters().size());
    std::vector<Tensors> values;  // By node. A tuple has one entry for each field.
    const auto values_of = [&](const std::vector<NodeId>& ids) {
      Tensors picked;
      for (const NodeId id : ids) picked.append_range(values[id]);
      return picked;
    };
    auto argument = arguments.begin();
    for (const Node& node : function.nodes) {
      values.push_back(node.op == Op::kParameter ? Tensors{*argument++}
                                                 : GRANARY_TRY(Run(node, values_of(node.inputs))));
    }
    return values_of(function.results);
  }

  Status BindParameters(const Function& function, std::span<const TensorData> arguments) {
    auto argument = arguments.begin();
    for (const NodeId id : function.Parameters()) {
      const Shape& shape = function[id].info.shape;
      const std::vector<int64_t>& extents = argument++->shape;
      for (size_t axis = 0; axis < shape.size() && axis < extents.size(); ++axis) {
        if (shape[axis].kind() != ExprKind::kVariable) continue;
        if (variables_.try_emplace(shape[axis].name(), extents[axis]).first->second !=
            extents[axis]) {
          return Fail("the arguments disagree on {}", shape[axis].name());
        }
      }
    }
    return {};
  }

 private:
  Result<int64_t> ValueOf(const Expr& expr) const {
    if (expr.kind() == ExprKind::kConstant) return expr.value().integer;
    if (expr.kind() == ExprKind::kVariable) {
      const auto bound = variables_.find(expr.name());
      if (bound == variables_.end()) return Fail("{} is not bound", expr.name());
      return bound->second;
    }
    std::vector<Scalar> operands;
    for (const Expr& operand : expr.operands()) operands.push_back({GRANARY_TRY(ValueOf(operand))});
    if (expr.kind() == ExprKind::kCast)
      return ConvertScalar(expr.operand(0).dtype(), expr.dtype(), operands[0]).integer;
    return GRANARY_TRY(Apply(expr.kind(), expr.operands().back().dtype(), operands)).integer;
  }

  Result<Tensors> Run(const Node& node, Tensors inputs) {
    const Attributes& attributes = node.attributes;
    if (ClassOf(node.op) == OpClass::kBorder) return inputs;
    switch (node.op) {
      case Op::kField:
        return Tensors{inputs[attributes.index]};
      case Op::kCall:
        return Call(callees_[attributes.index], inputs);
      case Op::kExtern:
        return Fail("'{}' calls the user's function {}", node.origin, attributes.name);
      case Op::kDraw:
        return Tensors{TensorData::Of(DType::kU64, {}, std::vector<uint64_t>{0}),
                       TensorData::Of(DType::kU64, {}, std::vector{draws_++})};
      case Op::kRequire:
        for (const Expr& condition : attributes.values) {
          if (GRANARY_TRY(ValueOf(condition)) == 0)
            return Fail("'{}' needs {}", node.origin, Print(condition));
        }
        return Tensors{};
      case Op::kBind: {
        const int64_t extent =
            inputs.empty() ? GRANARY_TRY(ValueOf(attributes.values[0])) : ScalarIn(inputs[0]);
        if (extent < 0 || extent > kMaxElements)
          return Fail("'{}': {} is no extent", node.origin, extent);
        variables_[attributes.shape[0].name()] = extent;
        return Tensors{};
      }
      case Op::kIf:
        return Call(*node.bodies[ScalarIn(inputs[0]) != 0 ? 0 : 1], std::span(inputs).subspan(1));
      case Op::kScan:
      case Op::kWhile:
        return Loop(node, std::move(inputs));
      default: {
        Node fixed{.op = node.op, .attributes = attributes, .data = node.data};
        Status status;
        fixed.attributes.ForEachExpr([&](Expr& expr) {
          if (status) status = ValueOf(expr).transform([&](int64_t value) { expr = value; });
        });
        GRANARY_TRY(status);
        return Tensors{GRANARY_TRY(Evaluate(fixed, inputs))};
      }
    }
  }

  // Runs a scan or a while loop. `state[0]` is the iteration number when the body is called, and a
  // while loop's condition when it returns. The loop-carried values follow.
  Result<Tensors> Loop(const Node& loop, Tensors state) {
    const bool is_while = loop.op == Op::kWhile;
    const Expr& count = loop.attributes.shape[0];
    const int64_t carried = loop.attributes.index;
    if (!is_while) state.emplace(state.begin());
    std::vector<std::string> stacks(loop.info.fields.size() - carried);

    const int64_t limit = is_while ? kMaxElements : GRANARY_TRY(ValueOf(count));
    const auto bind_extents = [&, varying = VaryingExtents(loop)] {
      for (const auto& [variable, index, axis] : varying)
        variables_[variable.name()] = state[index + 1].shape[axis];
    };
    bind_extents();
    int64_t iteration = 0;
    for (; iteration < limit && (!is_while || ScalarIn(state[0]) != 0); ++iteration) {
      state[0] = TensorData::Of(DType::kI64, {}, std::vector{iteration});
      Tensors results = GRANARY_TRY(Call(*loop.bodies[0], state));
      if (!is_while) results.emplace(results.begin());
      std::copy_n(results.begin(), carried + 1, state.begin());
      bind_extents();
      for (size_t i = 0; i < stacks.size(); ++i) stacks[i] += results[carried + 1 + i].bytes.view;
    }
    if (is_while) variables_[count.name()] = iteration;

    Tensors results(state.begin() + 1, state.begin() + 1 + carried);
    for (std::string& stack : stacks) {
      const StructInfo& info = loop.info.fields[results.size()];
      TensorData& stacked =
          results.emplace_back(TensorData{info.dtype, {}, SharedBytes::Own(std::move(stack))});
      for (const Expr& extent : info.shape) stacked.shape.push_back(GRANARY_TRY(ValueOf(extent)));
    }
    return results;
  }

  std::span<const Function> callees_;
  std::map<std::string, int64_t> variables_;
  uint64_t draws_ = 0;
};

}  // namespace

Result<TensorData> Evaluate(const Node& node, std::span<const TensorData> inputs) {
  if (IsData(node.op)) return node.data;

  Function single_node;
  Node copy{.op = node.op, .attributes = node.attributes};
  std::vector<std::string_view> arguments;
  for (const TensorData& input : inputs) {
    const Attributes type{.dtype = input.dtype, .shape = ToShape(input.shape)};
    copy.inputs.push_back(GRANARY_TRY(single_node.Add({.op = Op::kParameter, .attributes = type})));
    arguments.push_back(input.bytes.view);
  }
  single_node.results = {GRANARY_TRY(single_node.Add(std::move(copy)))};

  const StructInfo& info = single_node.nodes.back().info;
  const std::optional<std::vector<int64_t>> shape = StaticExtents(info.shape);
  if (!shape) return Fail("shape {} is not static", Print(info.shape));
  if (node.op == Op::kReshape || node.op == Op::kBitCast)
    return TensorData{info.dtype, *shape, inputs[0].bytes};

  const LoopKernel loops = PlainLoops(GRANARY_TRY(Lower(single_node)));
  std::vector<std::string> results = GRANARY_TRY(Interpret(loops, arguments));
  return TensorData{info.dtype, *shape, SharedBytes::Own(std::move(results.front()))};
}

Result<Tensors> Evaluate(const Function& function, std::span<const TensorData> arguments,
                         std::span<const Function> callees) {
  GRANARY_CHECK(arguments.size() == function.Parameters().size());
  Evaluator evaluator(callees);
  GRANARY_TRY(evaluator.BindParameters(function, arguments));
  return evaluator.Call(function, arguments);
}

}  // namespace granary
