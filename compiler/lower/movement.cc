// Defines the primitives that only move data: views, concatenation, padding and gathers.
//
// Vector code may evaluate both sides of a branch. So every load here stays within its tensor,
// unless that is empty, even where the loaded value is not used.

#include <algorithm>

#include "compiler/lower/program_builder.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

Expr Branch(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return Expr::Make(ExprKind::kBranch, {condition, if_true, if_false});
}

Expr Clamp(const Expr& index, const Expr& extent) { return Min(Max(index, 0), extent - 1); }

// Returns the input indices for a reshape's output indices `at`. Both shapes are cut wherever their
// prefixes have equally many elements, and each part is reshaped separately, because the simplifier
// cannot cancel a division by a symbolic extent.
Indices ReshapeSource(std::span<const Expr> from, std::span<const Expr> into,
                      std::span<const Expr> at) {
  for (size_t own = 0; own <= into.size(); ++own) {
    const Expr count = ElementCount(into.first(own));
    for (size_t other = 0; other <= from.size(); ++other) {
      const bool cuts = own + other > 0 && own + other < into.size() + from.size();
      if (!cuts || ElementCount(from.first(other)) != count) continue;
      Indices source = Unflatten(Flatten(at.first(own), into.first(own)), from.first(other));
      source.append_range(ReshapeSource(from.subspan(other), into.subspan(own), at.subspan(own)));
      return source;
    }
  }
  return Unflatten(Flatten(at, into), from);
}

Indices BroadcastSource(const Shape& from, const Shape& into, const Indices& at) {
  Indices source;
  for (size_t axis = into.size() - from.size(); axis < into.size(); ++axis) {
    const Expr& extent = from[source.size()];
    source.push_back(extent == into[axis] ? at[axis] : Min(at[axis], extent - 1));
  }
  return source;
}

Indices ViewSource(const Node& view, const Shape& input, const Indices& at) {
  const Attributes& attributes = view.attributes;
  if (view.op == Op::kReshape) return ReshapeSource(input, view.info.shape, at);
  if (view.op == Op::kBroadcast) return BroadcastSource(input, view.info.shape, at);
  Indices source(at.size());
  for (size_t axis = 0; axis < at.size(); ++axis) {
    if (view.op == Op::kTranspose) {
      source[attributes.axes[axis]] = at[axis];
    } else {
      source[axis] = attributes.starts[axis] + at[axis] * attributes.steps[axis];
    }
  }
  return source;
}

// Finds the input that holds `at` by binary search, which keeps the expression shallow.
Expr ConcatElement(const ProgramBuilder& builder, std::span<const Tensor> inputs, int64_t axis,
                   const Expr& start, Indices at) {
  if (inputs.size() == 1) {
    // Either keeps the load in bounds, but only the modulo leaves aligned vectors contiguous.
    const Expr extent = builder.ShapeOf(inputs[0])[axis];
    at[axis] =
        extent.AsInteger() ? FloorMod(at[axis] - start, extent) : Clamp(at[axis] - start, extent);
    return builder.Read(inputs[0], at);
  }
  const size_t half = inputs.size() / 2;
  Expr middle = start;
  for (const Tensor input : inputs.first(half)) middle = middle + builder.ShapeOf(input)[axis];
  return Branch(Less(at[axis], middle), ConcatElement(builder, inputs.first(half), axis, start, at),
                ConcatElement(builder, inputs.subspan(half), axis, middle, at));
}

Indices GatherSource(const ProgramBuilder& builder, const Node& gather, Tensor data, Tensor indices,
                     const Indices& at) {
  const int64_t axis = gather.attributes.axis;
  const Shape data_shape = builder.ShapeOf(data);
  const Shape indices_shape = builder.ShapeOf(indices);
  const int64_t depth = gather.op == Op::kGatherNd ? indices_shape.back().value().integer : 1;
  const auto trailing = at.end() - (std::ssize(data_shape) - axis - depth);

  Indices source(at.begin(), at.begin() + axis);
  for (int64_t i = 0; i < depth; ++i) {
    Indices where = at;
    if (gather.op == Op::kGather) where.assign(at.begin() + axis, trailing);
    if (gather.op == Op::kGatherNd) {
      where.assign(at.begin(), trailing);
      where.emplace_back(i);
    }
    source.push_back(CheckedPosition(builder.Read(indices, where), data_shape[axis + i]));
  }
  source.insert(source.end(), trailing, at.end());
  return source;
}

Tensor Pad(ProgramBuilder& builder, Tensor input, const Shape& before, const Shape& after,
           const Expr& fill) {
  const Shape inner = builder.ShapeOf(input);
  Shape shape;
  for (size_t axis = 0; axis < inner.size(); ++axis) {
    shape.push_back(Simplify(before[axis] + inner[axis] + after[axis]));
  }
  return builder.Compute("pad", shape, [&](const Indices& at) {
    if (ElementCount(inner) == 0) return fill;
    Expr is_inside = Expr::Number(DType::kBool, 1);
    Indices source = at;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (shape[axis] == inner[axis]) continue;
      const Expr shifted = at[axis] - before[axis];
      source[axis] = Clamp(shifted, inner[axis]);
      is_inside = And(is_inside, And(LessEqual(0, shifted), Less(shifted, inner[axis])));
    }
    return Branch(is_inside, builder.Read(input, source), fill);
  });
}

}  // namespace

Tensor PadSpatialAxes(ProgramBuilder& builder, Tensor input, const Attributes& sliding,
                      const Expr& fill) {
  Shape before(sliding.before.size() + 2);
  Shape after = before;
  std::ranges::copy(sliding.before, before.begin() + 1);
  std::ranges::copy(sliding.after, after.begin() + 1);
  const Shape none(before.size());
  return before == none && after == none ? input : Pad(builder, input, before, after, fill);
}

Indices InWindow(const Attributes& sliding, Indices at, const Indices& offsets) {
  for (size_t i = 0; i < sliding.steps.size(); ++i) {
    at[i + 1] = at[i + 1] * sliding.steps[i] + offsets[i] * sliding.dilations[i];
  }
  return at;
}

Expr CheckedPosition(const Expr& index, const Expr& extent) {
  const Expr wide = index.dtype() == DType::kI64 ? index : Expr::Cast(DType::kI64, index);
  // One that is too negative stays as it is, for the fault's message.
  const Expr wraps = And(Less(wide, 0), LessEqual(0 - extent, wide));
  return Expr::Make(ExprKind::kCheckedIndex, {Select(wraps, wide + extent, wide), extent});
}

Tensor DefineMovement(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const Tensor input = inputs.front();
  if (node.op == Op::kPad) {
    return Pad(builder, input, node.attributes.before, node.attributes.after,
               builder.Read(inputs[1], {}));
  }
  return builder.Compute(Name(node.op), node.info.shape, [&](const Indices& at) {
    if (node.op == Op::kConcat) {
      std::vector<Tensor> parts(inputs.begin(), inputs.end());
      std::erase_if(parts, [&](Tensor part) { return ElementCount(builder.ShapeOf(part)) == 0; });
      return ConcatElement(builder, parts, node.attributes.axis, 0, at);
    }
    return builder.Read(input, ClassOf(node.op) == OpClass::kView
                                   ? ViewSource(node, builder.ShapeOf(input), at)
                                   : GatherSource(builder, node, input, inputs[1], at));
  });
}

}  // namespace granary
