// Resize, one axis at a time: each output position gathers its one or two neighbours.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/extents.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/spelling.h"

namespace granary::onnx_import {
namespace {

// Of an axis that is resized, because its table of positions is part of the graph.
constexpr int64_t kMaxResizedExtent = int64_t{1} << 16;

struct Method {
  bool is_linear;
  std::string coordinates;
  std::string rounding;
};

struct Stretch {
  int64_t axis;
  int64_t from;
  int64_t into;
  float scale;
};

Result<Method> ReadMethod(NodeReader& node) {
  const bool is_linear = GRANARY_TRY(node.Choice("mode", {"nearest", "linear"})) == "linear";
  if (node.Flag("antialias")) return Fail("antialias is not supported");
  GRANARY_TRY(node.Choice("keep_aspect_ratio_policy", {"stretch"}));
  // These bear only on cubic interpolation and on cropping, which are refused.
  node.Attribute<float>("cubic_coeff_a");
  node.Attribute<int64_t>("exclude_outside");
  node.Attribute<float>("extrapolation_value");
  node.OptionalInput(1);
  return Method{
      is_linear,
      GRANARY_TRY(node.Choice("coordinate_transformation_mode",
                              {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"})),
      GRANARY_TRY(node.Choice("nearest_mode",
                              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}))};
}

Result<std::vector<Stretch>> ReadStretches(NodeReader& node, const Value& x, const Method& method) {
  const Ints axes = GRANARY_TRY(
      ResolveAxes(node.Attribute<Ints>("axes").value_or(AxisRange(0, x.rank())), x.rank()));
  // In opset 11, an empty tensor stands for an input that is left out.
  const auto is_given = [&](size_t index) {
    const std::optional<Value> input = node.OptionalInput(index);
    return input && ElementCount(input->shape) != 0;
  };
  const bool has_scales = is_given(2);
  if (has_scales == is_given(3)) return Fail("it must have either scales or sizes");
  const std::vector<double> numbers =
      GRANARY_TRY(has_scales ? node.KnownReals(2, "scales") : node.KnownReals(3, "sizes"));
  if (numbers.size() != axes.size()) {
    return Fail("it has {} scales or sizes for {} axes", numbers.size(), axes.size());
  }
  std::vector<Stretch> stretches;
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t extent = x.extents()[axes[index]];
    const auto from = static_cast<float>(extent);
    const auto number = static_cast<float>(numbers[index]);
    if (number == (has_scales ? 1 : from)) continue;
    const float into = has_scales ? std::floor(from * number) : number;
    if (extent == 0 || extent > kMaxResizedExtent || !(into >= 1 && into <= kMaxResizedExtent)) {
      return Fail("cannot resize {} elements to {}: both must be from 1 to {}", extent, into,
                  kMaxResizedExtent);
    }
    // The standard aligns with the unrounded extent, and ONNX Runtime with the rounded one.
    if (has_scales && method.coordinates == "align_corners" && into != from * number) {
      return Fail("align_corners has no agreed meaning for {} elements times {}", extent, number);
    }
    stretches.push_back(
        {axes[index], extent, static_cast<int64_t>(into), has_scales ? number : into / from});
  }
  return stretches;
}

// Where in the input an output position lies. In float32, which decides ties as runtimes do.
float SourceOf(int64_t position, const Stretch& stretch, std::string_view coordinates) {
  const auto at = static_cast<float>(position);
  if (coordinates == "asymmetric") return at / stretch.scale;
  if (stretch.into == 1 && coordinates != "half_pixel") return 0;
  if (coordinates == "align_corners") {
    return at * static_cast<float>(stretch.from - 1) / static_cast<float>(stretch.into - 1);
  }
  return ((at + 0.5F) / stretch.scale) - 0.5F;
}

float Nearest(float source, std::string_view rounding) {
  if (rounding == "floor") return std::floor(source);
  if (rounding == "ceil") return std::ceil(source);
  return rounding == "round_prefer_ceil" ? std::floor(source + 0.5F) : std::ceil(source - 0.5F);
}

Result<Value> ResizeAxis(const Value& x, const Stretch& stretch, const Method& method) {
  Ints lower;
  Ints upper;
  Floats fractions;
  for (int64_t position = 0; position < stretch.into; ++position) {
    const float source = std::clamp(SourceOf(position, stretch, method.coordinates), 0.0F,
                                    static_cast<float>(stretch.from - 1));
    lower.push_back(
        static_cast<int64_t>(Nearest(source, method.is_linear ? "floor" : method.rounding)));
    upper.push_back(static_cast<int64_t>(std::ceil(source)));
    fractions.push_back(source - std::floor(source));
  }
  const auto table = [&](DType dtype, const auto& elements) {
    return Constant(*x.builder, TensorData::Of(dtype, {stretch.into}, elements));
  };
  const auto gather = [&](const Ints& positions) {
    return Apply(Op::kGather, {x, table(DType::kI64, positions)}, {.axis = stretch.axis});
  };
  if (!method.is_linear) return gather(lower);
  const Result<Value> share =
      AlongAxis(Cast(table(DType::kF32, fractions), x.dtype), stretch.axis, x.rank());
  return (gather(lower) * (1.0 - share)) + (gather(upper) * share);
}

Result<Value> ImportResize(NodeReader& node) {
  Value x = node.Input(0);
  const Method method = GRANARY_TRY(ReadMethod(node));
  if (method.is_linear && !IsFloat(x.dtype)) return Fail("only floats can be interpolated");
  for (const Stretch& stretch : GRANARY_TRY(ReadStretches(node, x, method))) {
    x = GRANARY_TRY(ResizeAxis(x, stretch, method));
  }
  return x;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Resize", 11, 1, ImportResize,
     "nearest, or linear on floats; no antialiasing, cropping, half_pixel_symmetric or aspect "
     "ratio policy"},
});

}  // namespace

OperatorFamily ResizeOperators() { return {"Resizing", kOperators}; }

}  // namespace granary::onnx_import
