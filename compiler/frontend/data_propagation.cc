#include "compiler/frontend/data_propagation.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "compiler/frontend/known_values.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/lower/evaluate.h"
#include "ir/expr/simplify.h"

namespace granary::frontend {
namespace {

constexpr int64_t kMaxPropagatedCount = 64;
constexpr int64_t kLargestI32 = std::numeric_limits<int32_t>::max();

// Returns whether `expr` has few nodes and only small constants. Arithmetic on larger constants
// could wrap, and the simplifier assumes that it does not.
bool IsSmall(const Expr& expr) {
  bool is_small = SizeOf(expr) <= kMaxExprSize;
  Visit(expr, [&](const Expr& part) {
    const int64_t number = part.AsInteger().value_or(0);
    is_small &= number >= -kLargestI32 && number <= kLargestI32;
  });
  return is_small;
}

// Applies a primitive that only moves data. It numbers the input elements, and evaluates the
// primitive on those numbers to see where each one lands.
SymbolicElements MoveElements(Node node, std::span<const Shape> shapes,
                              std::span<const SymbolicElements> inputs) {
  SymbolicElements unknown(*ElementCount(node.info.shape).AsInteger());
  SymbolicElements pool;
  std::vector<TensorData> numbered;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const bool holds_indices = index == 1 && IsGather(node.op);
    std::vector<int64_t> numbers;
    for (const std::optional<Expr>& element : inputs[index]) {
      if (holds_indices && !(element && element->AsInteger())) return unknown;
      numbers.push_back(holds_indices ? *element->AsInteger() : std::ssize(pool));
      pool.push_back(element);
    }
    numbered.push_back(TensorData::Of(DType::kI64, *StaticExtents(shapes[index]), numbers));
  }
  node.info.dtype = DType::kI64;
  const Result<TensorData> moved = Evaluate(node, numbered);
  if (!moved) return unknown;  // The fault is left to run time.
  SymbolicElements elements;
  for (const int64_t number : IntegersIn(*moved)) elements.push_back(pool[number]);
  return elements;
}

SymbolicElements BroadcastElements(const SymbolicElements& elements, const Shape& from,
                                   const Shape& into) {
  if (from == into) return elements;
  const Node broadcast = {.op = Op::kBroadcast,
                          .inputs = {0},
                          .attributes = {.shape = into},
                          .info = StructInfo::Tensor(DType::kI64, into)};
  return MoveElements(broadcast, {&from, 1}, {&elements, 1});
}

// Applies elementwise primitives to symbolic integers, and collects the conditions that they need.
class Arithmetic {
 public:
  Arithmetic(DType dtype, std::vector<Expr>& conditions) : dtype_(dtype), conditions_(conditions) {}

  std::optional<Expr> Apply(Op op, const SymbolicElements& operands) {
    if (op == Op::kSelect && operands[0] && operands[0]->AsInteger()) {
      return operands[*operands[0] != 0 ? 1 : 2];
    }
    for (const std::optional<Expr>& operand : operands) {
      if (!operand || !IsSmall(*operand)) return std::nullopt;
    }
    if (op == Op::kSelect) return Choose(*operands[0], *operands[1], *operands[2]);
    std::optional<Expr> result = Unchecked(op, *operands.front(), *operands.back());
    if (!result) return result;
    result = Simplify(*result);
    if (dtype_ != DType::kI32) return result;
    const Expr fits = And(LessEqual(-kLargestI32, *result), LessEqual(*result, kLargestI32));
    if (result->AsInteger() && !CanProve(fits)) return std::nullopt;
    conditions_.push_back(fits);
    return result;
  }

 private:
  std::optional<Expr> Unchecked(Op op, const Expr& a, const Expr& b) {
    const bool is_bool = dtype_ == DType::kBool;
    const auto logical = [&](const Expr& result) {
      return is_bool ? std::optional(result) : std::nullopt;
    };
    switch (op) {
      case Op::kCast:
        return is_bool ? 1 - OneIfEqual(a, 0) : a;
      case Op::kNeg:
        return 0 - a;
      case Op::kAbs:
        return Greatest(a, 0 - a);
      case Op::kAdd:
      case Op::kReduceSum:
        return a + b;
      case Op::kSub:
        return a - b;
      case Op::kMul:
      case Op::kReduceProduct:
        return a * b;
      case Op::kDiv:
      case Op::kRem:
      case Op::kMod:
        return Divide(op, a, b);
      case Op::kMin:
      case Op::kReduceMin:
        return Least(a, b);
      case Op::kMax:
      case Op::kReduceMax:
        return Greatest(a, b);
      case Op::kEqual:
        return OneIfEqual(a, b);
      case Op::kLess:
        return OneIfLess(a, b);
      case Op::kLessEqual:
        return OneIfLess(a, b + 1);
      case Op::kNot:
        return logical(1 - a);
      case Op::kAnd:
        return logical(Least(a, b));
      case Op::kOr:
        return logical(Greatest(a, b));
      default:
        return std::nullopt;
    }
  }

  std::optional<Expr> Divide(Op op, const Expr& a, const Expr& b) {
    if (b == 0 || !CanProve(LessEqual(0, b))) return std::nullopt;
    conditions_.push_back(Less(0, b));
    if (op == Op::kMod) return b.AsInteger() ? FloorMod(a, b) : a - Quotient(a, b) * b;
    const Expr truncated = Quotient(Greatest(a, 0), b) - Quotient(Greatest(0 - a, 0), b);
    return op == Op::kDiv ? truncated : a - truncated * b;
  }

  DType dtype_;
  std::vector<Expr>& conditions_;
};

}  // namespace

std::optional<int64_t> PropagatedCount(const StructInfo& info) {
  const bool has_propagated_type =
      info.dtype == DType::kI64 || info.dtype == DType::kI32 || info.dtype == DType::kBool;
  if (info.kind != StructInfo::Kind::kTensor || !has_propagated_type ||
      !StaticExtents(info.shape)) {
    return std::nullopt;
  }
  const std::optional<int64_t> count = ElementCount(info.shape).AsInteger();
  return count <= kMaxPropagatedCount ? count : std::nullopt;
}

PropagatedData PropagateData(const Function& function, const Node& node,
                             std::span<const SymbolicElements> inputs) {
  PropagatedData propagated = {SymbolicElements(*PropagatedCount(node.info))};
  std::vector<Shape> shapes;
  for (const NodeId input : node.inputs) shapes.push_back(function[input].info.shape);
  Arithmetic arithmetic(node.info.dtype, propagated.conditions);
  const OpClass kind = ClassOf(node.op);

  if (node.op == Op::kReshape) {
    propagated.elements = inputs[0];
  } else if (kind == OpClass::kView || kind == OpClass::kMovement) {
    if (node.attributes.IsStatic()) propagated.elements = MoveElements(node, shapes, inputs);
  } else if (kind == OpClass::kElementwise) {
    std::vector<SymbolicElements> operands(propagated.elements.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      const SymbolicElements broadcast =
          BroadcastElements(inputs[index], shapes[index], node.info.shape);
      for (size_t at = 0; at < broadcast.size(); ++at) operands[at].push_back(broadcast[at]);
    }
    for (size_t at = 0; at < operands.size(); ++at) {
      propagated.elements[at] = arithmetic.Apply(node.op, operands[at]);
    }
  } else if ((node.op == Op::kReduceSum || node.op == Op::kReduceProduct ||
              node.op == Op::kReduceMin || node.op == Op::kReduceMax) &&
             propagated.elements.size() == 1 && !inputs[0].empty()) {
    std::optional<Expr>& total = propagated.elements[0] = inputs[0][0];
    for (const std::optional<Expr>& element : std::span(inputs[0]).subspan(1)) {
      total = arithmetic.Apply(node.op, {total, element});
    }
  }
  return propagated;
}

}  // namespace granary::frontend
