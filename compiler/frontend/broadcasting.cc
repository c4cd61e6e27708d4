#include "compiler/frontend/broadcasting.h"

#include <algorithm>
#include <span>

#include "compiler/frontend/namesakes.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::frontend {
namespace {

bool IsNeverOne(const Facts& facts, const Expr& extent) {
  return Simplify(FloorMod(extent, 2)) == 0 ||
         facts.Imply(Simplify(Or(Less(1, extent), Less(extent, 1))));
}

// Exporters cut a mask to the length of the scores that it is added to.
bool IsCutTo(const Expr& cut, const Expr& length) {
  return cut.kind() == ExprKind::kMin && std::ranges::contains(cut.operands(), length);
}

// Returns whether `extent` can be 1 only if `other` is too, so that it is never broadcast to it.
// Axes that the model gives one name are taken at its word, now that an operator combines them.
// So is a cut to `extent`: if that leaves nothing of a length of 1, the run fails.
bool NeverBroadcasts(const Facts& facts, const Expr& extent, const Expr& other) {
  return facts.Broadcasts(other, extent) || !Namesakes(Equal(extent, other)).empty() ||
         IsCutTo(other, extent) || IsNeverOne(facts, extent) ||
         Simplify(Replace(other, extent, 1)) == 1 ||
         facts.Imply(Simplify(Equal(Min(extent, 2), Min(other, 2))));
}

// Returns the better of two extents that must be equal at run time. That is the one which already
// stands for both, or else the simpler, or else `a`.
Expr Better(const Facts& facts, const Expr& a, const Expr& b) {
  if (a.AsInteger() || b.AsInteger()) return a.AsInteger() ? a : b;
  if (facts.Representative(b) == a) return a;
  return facts.Representative(a) == b || SizeOf(b) < SizeOf(a) ? b : a;
}

// Where either extent may be 1, the result is the greater, or zero if one is zero. It gets a
// variable, since the formula would otherwise nest deeper with each broadcast.
Result<Expr> CommonExtent(GraphBuilder& builder, const Expr& a, const Expr& b) {
  if (a.AsInteger() || b.AsInteger()) return a.AsInteger() ? a : b;
  const Facts& facts = builder.facts();
  const bool a_stays = NeverBroadcasts(facts, a, b);
  const bool b_stays = NeverBroadcasts(facts, b, a);
  if (a_stays && b_stays) return Better(facts, a, b);
  if (a_stays || b_stays) return a_stays ? a : b;
  const auto& [first, second] = std::minmax(a, b);
  // Later checks imply this one, but their messages would give the variable and not both extents.
  GRANARY_TRY(builder.Require(Or(Equal(first, second), Or(Equal(first, 1), Equal(second, 1)))));
  const Expr formula = Greatest(first, second) * Least(Least(first, 1), second);
  // A loop must see where its carried values' extents go, so a short formula in those stays one.
  constexpr int64_t kMaxVisibleSize = 256;
  if (facts.outer != nullptr && builder.IsLocal(formula) && SizeOf(formula) <= kMaxVisibleSize)
    return Simplify(formula);
  return builder.Alias(formula);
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
  // A view of the first factor would come between attention's softmax and its second product.
  const Expr& rows = b.shape[b.rank() - 2];
  const Expr depth = rows.AsInteger() ? rows : a.shape.back();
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
  // The input that was computed last has the extents that the nodes around it use, whereas an
  // earlier one may be a decoder's past, with variables of its own.
  Shape shape = std::ranges::max(inputs, {}, &Value::id).shape;
  if (shape.size() != inputs[0].shape.size()) shape = inputs[0].shape;
  GRANARY_TRY(ResolveAxis(axis, std::ssize(shape)));
  const auto mismatch = [&](const Value& input) {
    return Format("cannot join {} and {} on axis {}", Print(inputs[0].shape), Print(input.shape),
                  axis);
  };
  for (const Value& input : inputs) {
    if (input.shape.size() != shape.size()) return Mismatch("{}", mismatch(input));
    for (size_t at = 0; at < shape.size(); ++at) {
      shape[at] = Better(input.builder->facts(), shape[at], input.shape[at]);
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
    extent = extent == 1 ? other : GRANARY_TRY(CommonExtent(builder, extent, other));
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
    if (NeverBroadcasts(x->builder->facts(), own[axis], broadcast[axis]))
      checked[axis] = broadcast[axis];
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
