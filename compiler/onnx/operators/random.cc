// Operators that draw random numbers. Each draw takes a key of its own from the context, and an
// element is a function of that key and of its position alone, so no schedule can change it.
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/encoded.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// The node's own seed is one more part of the key. It is a weight, so that nodes which differ only
// in their seeds share their kernels.
Result<Value> NewKey(NodeReader& node) {
  GraphBuilder& builder = node.builder;
  const std::optional<int64_t> integer = node.Attribute<int64_t>("seed");  // As in Dropout.
  const auto own =
      integer ? static_cast<uint64_t>(*integer) : std::bit_cast<uint64_t>(node.Float("seed", 0));
  const Result<Value> own_seed = Weight(builder, TensorData::Of(DType::kU64, {}, std::vector{own}));
  const Value draw = GRANARY_TRY(builder.Add({.op = Op::kDraw}));
  const auto field = [&](int64_t index) {
    return builder.Add({Op::kField, {draw.id}, {.index = index}});
  };
  return Apply(Op::kThreefry, {Apply(Op::kThreefry, {field(0), own_seed}), field(1)});
}

// Returns the number of bits in a float's significand.
Result<int> DigitsOf(DType dtype) {
  switch (dtype) {
    case DType::kBF16:
      return 8;
    case DType::kF16:
      return 11;
    case DType::kF32:
      return 24;
    case DType::kF64:
      return 53;
    default:
      return Fail("random numbers of type {} are not supported", Name(dtype));
  }
}

DType AtLeastF32(DType dtype) { return dtype == DType::kF64 ? dtype : DType::kF32; }

// Returns numbers in [0, 1) that `dtype` holds exactly, so that none of them rounds to 1. Their
// type is at least f32.
Result<Value> Uniform(NodeReader& node, const Shape& shape, DType dtype) {
  const int digits = GRANARY_TRY(DigitsOf(dtype));
  const Result<Value> counters = Reshape(Iota(node.builder, ElementCount(shape)), shape);
  const Result<Value> bits = Apply(Op::kThreefry, {NewKey(node), Cast(counters, DType::kU64)});
  // Every target converts an i32 to a float in vectors.
  const Result<Value> integers = Cast(Apply(Op::kShiftRight, {bits, 64.0 - digits}),
                                      dtype == DType::kF64 ? DType::kI64 : DType::kI32);
  return Cast(integers, AtLeastF32(dtype)) * std::ldexp(1.0, -digits);
}

// A distribution reads its parameters from the node.
using Distribution = Result<Value> (*)(NodeReader& node, const Shape& shape, DType dtype);

Result<Value> Between(NodeReader& node, const Shape& shape, DType dtype) {
  const Result<Value> unit = Uniform(node, shape, dtype);
  const double low = node.Float("low", 0);
  const double high = node.Float("high", 1);
  // Half the width fits in f32 even where the whole does not.
  return ((unit * ((high - low) / 2)) + (low / 2)) * 2.0;
}

// This is the Box-Muller transform.
Result<Value> Normal(NodeReader& node, const Shape& shape, DType dtype) {
  GRANARY_TRY(DigitsOf(dtype));
  const Result<Value> area = 1.0 - Uniform(node, shape, AtLeastF32(dtype));
  const Result<Value> angle = Uniform(node, shape, AtLeastF32(dtype)) * (2 * std::numbers::pi);
  const Result<Value> radius = Apply(Op::kSqrt, {Apply(Op::kLog, {area}) * -2.0});
  const Result<Value> standard = radius * Apply(Op::kCos, {angle});
  const Result<Value> scaled = standard * node.Float("scale", 1);
  return scaled + node.Float("mean", 0);
}

Result<DType> ReadType(NodeReader& node, DType fallback) {
  const std::optional<int64_t> given = node.Attribute<int64_t>("dtype");
  return given ? WithContext("dtype", DTypeFromOnnx(*given)) : fallback;
}

template <Distribution kDistribution>
Result<Value> ImportRandom(NodeReader& node) {
  const Ints extents = GRANARY_TRY(node.RequiredAttribute<Ints>("shape"));
  GRANARY_TRY(CountElements(extents));
  const DType dtype = GRANARY_TRY(ReadType(node, DType::kF32));
  return Rounded(kDistribution(node, ToShape(extents), dtype), dtype);
}

template <Distribution kDistribution>
Result<Value> ImportRandomLike(NodeReader& node) {
  const Value x = node.Input(0);
  const DType dtype = GRANARY_TRY(ReadType(node, x.dtype));
  return Rounded(kDistribution(node, x.shape, dtype), dtype);
}

// ONNX's text gives 1 with probability p. Its definition as a function gives the opposite.
Result<Value> ImportBernoulli(NodeReader& node) {
  const Value p = GRANARY_TRY(Widened(node.Input(0)));
  return Cast(Apply(Op::kLess, {Uniform(node, p.shape, p.dtype), p}),
              GRANARY_TRY(ReadType(node, node.Input(0).dtype)));
}

// This inverts the cumulative distribution. It works in f64, so that a rare class of a large
// vocabulary keeps its share.
Result<Value> ImportMultinomial(NodeReader& node) {
  const Value logits = GRANARY_TRY(Cast(node.Input(0), DType::kF64));
  if (logits.rank() != 2) return Mismatch("the input has rank {} instead of 2", logits.rank());
  const int64_t samples = node.Int("sample_size", 1);
  if (samples < 0 || samples > kMaxElements) return Fail("sample_size {} is out of range", samples);
  const Expr& classes = logits.shape[1];
  if (!node.builder.Require(Less(0, classes))) return Fail("there are no classes to draw from");

  const Result<Value> largest = Reduce(Op::kReduceMax, logits, {1});
  const Result<Value> weights = IfLess(logits, largest, Apply(Op::kExp, {logits - largest}), 1.0);
  const Value totals = GRANARY_TRY(Apply(Op::kCumulativeSum, {weights}, {.axis = 1}));
  const Result<Value> unit = Uniform(node, {logits.shape[0], samples}, DType::kF64);
  const Result<Value> drawn = unit * SliceAxis(totals, 1, classes - 1, 1);
  return Cast(Apply(Op::kSearchSorted, {totals, drawn}), GRANARY_TRY(ReadType(node, DType::kI32)));
}

// Returns the share of elements to drop, as a scalar, or nullopt if the node is known not to train.
// Opsets 7 to 11 have no way to ask for training.
Result<std::optional<Value>> ReadDropoutRatio(NodeReader& node, DType dtype) {
  const std::optional<Value> given = node.OptionalInput(1);
  const Result<Value> ratio = given ? Cast(Reshape(*given, {}), dtype)
                                    : Number(node.builder, dtype, node.Float("ratio", 0.5F));
  if (node.opset < 7 && !node.Flag("is_test")) return GRANARY_TRY(ratio);
  const std::optional<Value> trains = node.OptionalInput(2);
  if (!trains || (node.builder.IsKnown(*trains) &&
                  GRANARY_TRY(node.KnownReals(2, "training_mode")) == std::vector{0.0})) {
    return std::nullopt;
  }
  return GRANARY_TRY(Apply(Op::kSelect, {Reshape(*trains, {}), ratio, 0.0}));
}

Result<Value> ImportDropout(NodeReader& node) {
  Value x = node.Input(0);
  const DType wide = AtLeastF32(x.dtype);
  const std::optional<Value> ratio = GRANARY_TRY(ReadDropoutRatio(node, wide));
  const Result<Value> is_kept = ratio
                                    ? Apply(Op::kLessEqual, {*ratio, Uniform(node, x.shape, wide)})
                                    : Broadcast(Number(node.builder, DType::kBool, 1), x.shape);
  node.SetOutput(1, GRANARY_TRY(Cast(is_kept, node.opset < 10 ? x.dtype : DType::kBool)));
  if (ratio) return Rounded(Widened(x) * Cast(is_kept, wide) * (1.0 / (1.0 - *ratio)), x.dtype);
  node.Attribute<int64_t>("seed");
  return x;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Bernoulli", 15, 1, ImportBernoulli, "", ShortFloats::kKept},
    {"Dropout", 6, 1, ImportDropout, "", ShortFloats::kKept},
    {"Multinomial", 7, 1, ImportMultinomial, "", ShortFloats::kKept},
    {"RandomNormal", 6, 0, ImportRandom<Normal>},
    {"RandomNormalLike", 6, 1, ImportRandomLike<Normal>, "", ShortFloats::kKept},
    {"RandomUniform", 6, 0, ImportRandom<Between>},
    {"RandomUniformLike", 6, 1, ImportRandomLike<Between>, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily RandomOperators() { return {"Random numbers", kOperators}; }

}  // namespace granary::onnx_import
