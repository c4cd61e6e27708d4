// Operators that cut tensors, or pad them.
#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

// Works like NodeReader::IntsOf, but the numbers may be symbolic or read at run time.
Result<std::optional<Shape>> IntegersOf(NodeReader& node, std::string_view name, size_t index,
                                        int64_t input_since) {
  if (node.opset < input_since) {
    return node.Attribute<Ints>(name).transform([](const Ints& list) { return ToShape(list); });
  }
  if (!node.OptionalInput(index)) return std::nullopt;
  return node.Integers(index, name);
}

Expr Saturate(const Expr& integer) {
  const std::optional<int64_t> known = integer.AsInteger();
  return known ? std::clamp(*known, -kMaxElements - 1, kMaxElements + 1) : integer;
}

// Returns a slice's bound, counted from the start of the axis. It may lie outside the axis.
Result<Expr> ResolveBound(GraphBuilder& builder, const Expr& given, const Expr& extent) {
  const Expr bound = Saturate(given);
  // Exporters write various huge numbers for "to the end". Requiring that the number is past the
  // end keeps it out of the result's extent.
  constexpr int64_t kHuge = 1'000'000'000;
  const int64_t known = extent.AsInteger() ? 0 : bound.AsInteger().value_or(0);
  if (known < kHuge && known > -kHuge) return Choose(OneIfLess(bound, 0), bound + extent, bound);
  if (std::abs(known) <= kMaxElements) GRANARY_TRY(builder.Require(Less(extent, std::abs(known))));
  return known > 0 ? extent : -1;
}

struct SliceRange {
  Expr start;  // It is meaningless if `count` is zero.
  Expr count;
};

Expr CountSteps(const Expr& distance, const Expr& stride) {
  return Greatest(Quotient(distance + stride - 1, stride), 0);
}

SliceRange Forward(const Expr& start, const Expr& end, const Expr& stride, const Expr& extent) {
  const Expr first = Greatest(start, 0);
  return {first, CountSteps(Least(end, extent) - first, stride)};
}

SliceRange Backward(const Expr& start, const Expr& end, const Expr& stride, const Expr& extent) {
  const Expr first = Least(Greatest(start, 0), extent - 1);
  return {first, CountSteps(first - Greatest(end, -1), stride)};
}

// The slice primitive needs constant steps, so this uses a gather.
Result<Value> SliceByRunTimeStep(const Value& x, int64_t axis, const Expr& start, const Expr& end,
                                 const Expr& step) {
  GraphBuilder& builder = *x.builder;
  const Expr stride = GRANARY_TRY(builder.Alias(Greatest(step, 0 - step)));
  GRANARY_TRY(builder.Require(Less(0, stride)));
  const SliceRange forward = Forward(start, end, stride, x.shape[axis]);
  const SliceRange backward = Backward(start, end, stride, x.shape[axis]);
  const auto choose = [&](const Expr& if_forward, const Expr& if_backward) {
    return IfLess(0.0, Integer(builder, step), Integer(builder, if_forward),
                  Integer(builder, if_backward));
  };
  const Expr count =
      GRANARY_TRY(builder.Extent(GRANARY_TRY(choose(forward.count, backward.count))));
  const Result<Value> positions =
      (Iota(builder, count) * Integer(builder, step)) + choose(forward.start, backward.start);
  return Apply(Op::kGather, {x, positions}, {.axis = axis});
}

Result<Value> ImportSlice(NodeReader& node) {
  Value x = node.Input(0);
  const std::optional<Shape> starts = GRANARY_TRY(IntegersOf(node, "starts", 1, 10));
  const std::optional<Shape> ends = GRANARY_TRY(IntegersOf(node, "ends", 2, 10));
  if (!starts || !ends) return Fail("its starts or ends are missing");
  const size_t count = starts->size();
  const Ints axes = GRANARY_TRY(ResolveAxes(
      GRANARY_TRY(node.IntsOf("axes", 3, 10)).value_or(AxisRange(0, std::ssize(*starts))),
      x.rank()));
  const Shape steps = node.opset >= 10 && node.OptionalInput(4)
                          ? GRANARY_TRY(node.Integers(4, "steps"))
                          : Shape(count, 1);
  if (ends->size() != count || axes.size() != count || steps.size() != count) {
    return Fail("its starts, ends, axes and steps differ in length");
  }
  if (std::ranges::contains(steps, Expr(0))) return Fail("a step is zero");
  Attributes slice{.shape = x.shape, .starts = Shape(x.rank(), 0), .steps = Ints(x.rank(), 1)};
  for (size_t index = 0; index < count; ++index) {
    const int64_t axis = axes[index];
    const Expr extent = x.shape[axis];
    const Expr start = GRANARY_TRY(ResolveBound(node.builder, (*starts)[index], extent));
    const Expr end = GRANARY_TRY(ResolveBound(node.builder, (*ends)[index], extent));
    if (!steps[index].AsInteger()) {
      x = GRANARY_TRY(SliceByRunTimeStep(x, axis, start, end, steps[index]));
      slice.shape[axis] = x.shape[axis];
      continue;
    }
    const int64_t step = std::clamp(*steps[index].AsInteger(), -kMaxElements, kMaxElements);
    SliceRange range =
        step > 0 ? Forward(start, end, step, extent) : Backward(start, end, -step, extent);
    // Earlier checks may have shown that the axis is long enough, and needs no clamp.
    range = {node.builder.facts().Reduce(range.start), node.builder.facts().Reduce(range.count)};
    slice.starts[axis] = range.count == 0 ? 0 : range.start;
    slice.steps[axis] = range.count == 0 || range.count == 1 ? 1 : step;
    slice.shape[axis] = range.count;
  }
  const bool keeps_all = slice.shape == x.shape && slice.steps == Ints(x.rank(), 1) &&
                         slice.starts == Shape(x.rank(), 0);
  return keeps_all ? x : Apply(Op::kSlice, {x}, slice);
}

Result<Shape> SplitSizes(NodeReader& node, const Expr& extent) {
  const auto parts = static_cast<int64_t>(node.OutputCount());
  if (parts == 0) return Fail("it has no outputs");
  Shape sizes = node.opset >= 13 && node.OptionalInput(1)
                    ? GRANARY_TRY(node.Extents(1, "split"))
                    : GRANARY_TRY(IntegersOf(node, "split", 1, 13)).value_or(Shape{});
  if (!sizes.empty()) return sizes;
  if (node.opset < 18) return Shape(parts, Quotient(extent, parts));
  if (node.Int("num_outputs", parts) != parts) {
    return Fail("num_outputs is not its {} outputs", parts);
  }
  sizes.assign(parts, Quotient(extent + parts - 1, parts));
  sizes.back() = Simplify(extent - (sizes.front() * (parts - 1)));
  return sizes;
}

Result<Value> ImportSplit(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t axis = GRANARY_TRY(node.Axis(0, x.rank()));
  const Shape sizes = GRANARY_TRY(SplitSizes(node, x.shape[axis]));
  const auto mismatch = [&] {
    return Mismatch("cannot split {} elements into {} outputs of sizes {}", Print(x.shape[axis]),
                    node.OutputCount(), Print(sizes));
  };
  Values parts;
  Expr start = 0;
  for (const Expr& size : sizes) {
    // Many parts can share one kernel if it takes a symbolic start as a variable.
    constexpr size_t kManyParts = 16;
    const Result<Expr> first = sizes.size() > kManyParts ? node.builder.Alias(start) : start;
    if (!first) return mismatch();
    const Result<Value> part = SliceAxis(x, axis, *first, size);
    if (!part) return mismatch();
    parts.push_back(*part);
    start = Simplify(start + size);
  }
  if (parts.size() != node.OutputCount() || !node.builder.Require(Equal(start, x.shape[axis]))) {
    return mismatch();
  }
  return node.SetOutputs(parts);
}

// Pads one axis with the input's own elements. Only the padding is gathered, so that the rest is a
// plain copy.
Result<Value> PadFromInside(const Value& x, int64_t axis, const Expr& before, const Expr& after,
                            std::string_view mode) {
  if (before == 0 && after == 0) return x;
  GraphBuilder& builder = *x.builder;
  const Expr& extent = x.shape[axis];
  if (!builder.Require(Or(Less(0, extent), Equal(before + after, 0)))) {
    return Mismatch("axis {} is empty, so it has nothing to pad with", axis);
  }
  const Result<Value> last = Integer(builder, extent - 1);
  const auto padding = [&](const Expr& first, const Expr& count) {
    const Result<Value> at = Iota(builder, count) + Integer(builder, first);
    const auto repeating = [&](const Expr& period) {
      return Apply(Op::kMod, {at, Integer(builder, Greatest(period, 1))});
    };
    const Result<Value> source = mode == "edge" ? Clamp(at, 0.0, last)
                                 : mode == "wrap"
                                     ? repeating(extent)
                                     : last - Apply(Op::kAbs, {repeating((extent - 1) * 2) - last});
    return Apply(Op::kGather, {x, source}, {.axis = axis});
  };
  std::vector<Operand> parts = {x};
  if (before != 0) parts.emplace(parts.begin(), padding(0 - before, before));
  if (after != 0) parts.emplace_back(padding(extent, after));
  return Apply(Op::kConcat, parts, {.axis = axis});
}

Result<Value> PadFill(NodeReader& node, DType dtype) {
  if (node.opset < 11) return Number(node.builder, dtype, node.Float("value", 0));
  const std::optional<Value> fill = node.OptionalInput(2);
  return fill ? ConstantIfKnown(Reshape(*fill, {})) : Number(node.builder, dtype, 0);
}

Result<Value> ImportPad(NodeReader& node) {
  Value x = node.Input(0);
  const std::string mode =
      GRANARY_TRY(node.Choice("mode", {"constant", "reflect", "edge", "wrap"}));
  const Shape pads = GRANARY_TRY(IntegersOf(node, "pads", 1, 11)).value_or(Shape{});
  const Ints axes = GRANARY_TRY(ResolveAxes(
      GRANARY_TRY(node.IntsOf("axes", 3, 18)).value_or(AxisRange(0, x.rank())), x.rank()));
  if (pads.size() != 2 * axes.size()) {
    return Mismatch("it has {} pads for {} axes", pads.size(), axes.size());
  }
  const Value fill = GRANARY_TRY(PadFill(node, x.dtype));
  const Shape none(x.rank(), 0);
  Attributes padding{.before = none, .after = none};
  std::vector<std::tuple<int64_t, Expr, Expr>> crops;
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t axis = axes[index];
    const Expr first = Saturate(pads[index]);
    const Expr second = Saturate(pads[axes.size() + index]);
    const Expr before = Greatest(first, 0);
    const Expr after = Greatest(second, 0);
    // A negative pad crops. Only in constant mode may it crop the padding of the other side too.
    const Expr skipped = Greatest(0 - first, 0);
    const Expr cropped = skipped + Greatest(0 - second, 0);
    const Expr extent = mode == "constant" ? before + x.shape[axis] + after : x.shape[axis];
    if (!node.builder.Require(LessEqual(cropped, extent))) {
      return Mismatch("pads {} and {} are out of range for extent {}", Print(first), Print(second),
                      Print(x.shape[axis]));
    }
    if (mode == "constant") {
      padding.before[axis] = before;
      padding.after[axis] = after;
      crops.emplace_back(axis, skipped, Simplify(extent - cropped));
    } else {
      x = GRANARY_TRY(SliceAxis(x, axis, skipped, Simplify(extent - cropped)));
      x = GRANARY_TRY(PadFromInside(x, axis, before, after, mode));
    }
  }
  if (padding.before != none || padding.after != none)
    x = GRANARY_TRY(Apply(Op::kPad, {x, fill}, padding));
  for (const auto& [axis, start, extent] : crops)
    x = GRANARY_TRY(SliceAxis(x, axis, start, extent));
  return x;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Pad", 6, 1, ImportPad, "", ShortFloats::kKept},
    {"Slice", 6, 1, ImportSlice, "", ShortFloats::kKept},
    {"Split", 6, 1, ImportSplit, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily SliceOperators() { return {"Slicing and padding", kOperators}; }

}  // namespace granary::onnx_import
