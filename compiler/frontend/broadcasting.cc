#include "compiler/frontend/broadcasting.h"

#include <algorithm>
#include <set>
#include <span>

#include "compiler/frontend/namesakes.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::frontend {
namespace {

bool IsNeverOne(const Expr& extent) { return CanProve(Or(Less(1, extent), Less(extent, 1))); }

// Returns whether `extent` can be 1 only if `other` is too, so that it is never broadcast to it.
// Axes that the model gives one name are taken at its word, now that an operator combines them.
bool NeverBroadcasts(const Expr& extent, const Expr& other) {
  return other == 1 || !Namesakes(Equal(extent, other)).empty() || IsNeverOne(extent) ||
         Simplify(Replace(other, extent, 1)) == 1 || CanProve(Equal(Min(extent, 2), Min(other, 2)));
}

// Returns the extent to which `extents` broadcast: the greatest of them, or zero if any is zero.
Expr Combined(const std::set<Expr>& extents) {
  Expr greatest = 0;
  Expr none_is_zero = 1;
  for (const Expr& extent : extents) {
    greatest = Greatest(greatest, extent);
    none_is_zero = Least(none_is_zero, extent);
  }
  return Simplify(greatest * none_is_zero);
}

void CollectMaxOperands(const Expr& expr, std::set<Expr>& operands) {
  if (expr.kind() != ExprKind::kMax) {
    operands.insert(expr);
    return;
  }
  for (const Expr& operand : expr.operands()) CollectMaxOperands(operand, operands);
}

// Inverts Combined, so that broadcasting against one extent again, as a mask does in each layer,
// gives the same expression.
std::set<Expr> SourcesOf(const Expr& extent) {
  const std::vector<Expr> factors =
      extent.kind() == ExprKind::kMul ? extent.operands() : std::vector{extent};
  for (const Expr& factor : factors) {
    std::set<Expr> sources;
    CollectMaxOperands(factor, sources);
    if (Combined(sources) == extent) return sources;
  }
  return {extent};
}

// Returns the simpler of two extents that must be equal at run time.
const Expr& Simpler(const Expr& a, const Expr& b) {
  return b.AsInteger() || SizeOf(b) < SizeOf(a) ? b : a;
}

Expr CommonExtent(const Facts& facts, const Expr& a, const Expr& b) {
  if (a.AsInteger() || b.AsInteger()) return a.AsInteger() ? a : b;
  if (facts.Broadcasts(b, a)) return a;
  if (facts.Broadcasts(a, b)) return b;
  const bool a_stays = NeverBroadcasts(a, b);
  const bool b_stays = NeverBroadcasts(b, a);
  if (a_stays && b_stays) return Simpler(a, b);
  if (a_stays || b_stays) return a_stays ? a : b;
  std::set<Expr> sources = SourcesOf(a);
  sources.merge(SourcesOf(b));
  return Combined(sources);
}

Shape Simplified(Shape shape) {
  for (Expr& extent : shape) extent = Simplify(extent);
  return shape;
}

Status UnifyElementwise(Values& inputs) {
  Shape shape;
  for (const Value& input : inputs)
    shape = GRANARY_TRY(CommonShape(*input.builder, shape, input.shape));
  for (Value& input : inputs) input = GRANARY_TRY(BroadcastableTo(input, shape));
  return {};
}

Status UnifyMatMul(Value& a, Value& b) {
  const Expr depth = Simpler(a.shape.back(), b.shape[b.rank() - 2]);
  const std::string mismatch = Format("cannot multiply {} by {}", Print(a.shape), Print(b.shape));
  const Shape batch = GRANARY_TRY(
      WithContext(mismatch, CommonShape(*a.builder, {a.shape.begin(), a.shape.end() - 2},
                                        {b.shape.begin(), b.shape.end() - 2})));
  const auto fit = [&](const Value& matrix, int64_t depth_axis) -> Result<Value> {
    Shape own = matrix.shape;
    own[depth_axis] = depth;
    Shape whole = batch;
    whole.insert(whole.end(), own.end() - 2, own.end());
    return WithContext(mismatch, BroadcastableTo(EnsureShape(matrix, own), whole));
  };
  a = GRANARY_TRY(fit(a, a.rank() - 1));
  b = GRANARY_TRY(fit(b, b.rank() - 2));
  return {};
}

Status UnifyConcat(int64_t axis, Values& inputs) {
  Shape shape = inputs[0].shape;
  GRANARY_TRY(ResolveAxis(axis, std::ssize(shape)));
  const auto mismatch = [&](const Value& input) {
    return Format("cannot join {} and {} on axis {}", Print(inputs[0].shape), Print(input.shape),
                  axis);
  };
  for (const Value& input : inputs) {
    if (input.shape.size() != shape.size()) return Mismatch("{}", mismatch(input));
    for (size_t at = 0; at < shape.size(); ++at) {
      if (!shape[at].AsInteger()) shape[at] = Simpler(shape[at], input.shape[at]);
    }
  }
  for (Value& input : inputs) {
    shape[axis] = input.shape[axis];
    if (input.shape != shape)
      input = GRANARY_TRY(WithContext(mismatch(input), EnsureShape(input, shape)));
  }
  return {};
}

}  // namespace

Result<Shape> CommonShape(GraphBuilder& builder, const Shape& a, const Shape& b) {
  Shape shape = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Expr& extent = shape[shape.size() - shorter.size() + axis];
    const Expr& other = shorter[axis];
    if (extent == other || other == 1) continue;
    if (extent != 1 && extent.AsInteger() && other.AsInteger()) {
      return Mismatch("shapes {} and {} do not broadcast", Print(a), Print(b));
    }
    extent = extent == 1 ? other : CommonExtent(builder.facts(), extent, other);
  }
  return shape;
}

// This uses a slice, which keeps each index as it is. A reshape would flatten the indices and
// divide them again, which the simplifier cannot undo between such shapes.
Result<Value> EnsureShape(const Result<Value>& x, const Shape& shape) {
  const Shape wanted = Simplified(shape);
  if (!x || x->shape == wanted) return x;
  const auto may_be_equal = [&](const Expr& a, const Expr& b) {
    return x->builder->Require(Equal(a, b)).has_value();
  };
  if (!std::ranges::equal(x->shape, wanted, may_be_equal)) {
    return Mismatch("shape {} should be {}", Print(x->shape), Print(wanted));
  }
  return Apply(Op::kSlice, {x},
               {.shape = wanted, .starts = Shape(x->rank(), 0), .steps = Ints(x->rank(), 1)});
}

Result<Value> BroadcastableTo(const Result<Value>& x, const Shape& shape) {
  const Shape own = GRANARY_TRY(x).shape;
  const auto mismatch = [&] {
    return Mismatch("shape {} does not broadcast to {}", Print(own), Print(shape));
  };
  if (own.size() > shape.size()) return mismatch();
  Shape checked = own;
  Shape broadcast = own;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    const Expr& given = shape[shape.size() - own.size() + axis];
    if (own[axis] == 1 || own[axis] == given) continue;
    broadcast[axis] = Simplify(given);
    if (NeverBroadcasts(own[axis], broadcast[axis])) checked[axis] = broadcast[axis];
  }
  Result<Value> fitted = EnsureShape(x, checked);
  if (!fitted) return mismatch();
  if (checked == broadcast) return fitted;
  return Apply(Op::kBroadcast, {fitted}, {.shape = broadcast});
}

Result<Value> Broadcast(const Result<Value>& x, const Shape& shape) {
  Result<Value> fitted = BroadcastableTo(x, shape);
  if (!fitted || fitted->shape == Simplified(shape)) return fitted;
  return Apply(Op::kBroadcast, {fitted}, {.shape = shape});
}

Status UnifyShapes(Op op, int64_t axis, Values& inputs) {
  const auto is_static = [](const Value& input) { return StaticExtents(input.shape).has_value(); };
  if (inputs.size() < 2 || std::ranges::all_of(inputs, is_static)) return {};
  if (ClassOf(op) == OpClass::kElementwise) return UnifyElementwise(inputs);
  if (op == Op::kConcat) return UnifyConcat(axis, inputs);
  if (op == Op::kMatMul && inputs[0].rank() >= 2 && inputs[1].rank() >= 2) {
    return UnifyMatMul(inputs[0], inputs[1]);
  }
  return {};
}

}  // namespace granary::frontend
