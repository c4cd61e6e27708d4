// ONNX Runtime's norms, most of which first add a residual and a bias to their input.
#include "compiler/onnx/operators/normalization.h"

#include <array>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/activation.h"
#include "compiler/onnx/operators/sliding_window.h"

namespace granary::onnx_import {
namespace {

Result<Value> ImportSimplifiedLayerNormalization(NodeReader& node) {
  if (node.WantsOutput(1)) {
    const Value x = GRANARY_TRY(Widened(node.Input(0)));
    const int64_t axis = GRANARY_TRY(node.Axis(-1, x.rank()));
    node.SetOutput(
        1, GRANARY_TRY(Cast(InverseRms(x, axis, node.Float("epsilon", 1e-5F)), DType::kF32)));
  }
  return ImportRmsNormalization(node);
}

// The simplified form is an RMS norm. It has no beta, so its bias comes one input sooner.
template <Op kNorm>
Result<Value> ImportSkipLayerNormalization(NodeReader& node) {
  constexpr bool kIsCentered = kNorm == Op::kLayerNorm;
  const Value x = node.Input(0);
  const Value skip = node.Input(1);
  if (x.rank() < 2 || skip.rank() < 2) return Mismatch("input and skip must have two axes or more");
  // Only the batch may broadcast.
  Shape shape(skip.shape.begin(), skip.shape.end() - 2);
  shape.insert(shape.end(), x.shape.end() - 2, x.shape.end());
  const Result<Value> residual =
      WithContext("skip", BroadcastableTo(EnsureShape(Widened(skip), shape), x.shape));
  const Value sum = GRANARY_TRY(AddBias(Widened(x) + residual, node, kIsCentered ? 4 : 3));
  node.SetOutput(3, GRANARY_TRY(Rounded(sum, x.dtype)));

  const int64_t axis = x.rank() - 1;
  const double epsilon = node.Float("epsilon", 1e-12F);
  if (node.WantsOutput(1) || node.WantsOutput(2)) {
    Shape rows = x.shape;
    rows.back() = 1;
    const Result<Value> mean =
        kIsCentered ? Mean(sum, {axis}) : Broadcast(Number(node.builder, sum.dtype, 0), rows);
    node.SetOutput(1, GRANARY_TRY(Cast(mean, DType::kF32)));
    node.SetOutput(2, GRANARY_TRY(Cast(InverseRms(sum - mean, axis, epsilon), DType::kF32)));
  }
  const Result<Value> scaled = Apply(kNorm, {sum}, {.axis = axis, .epsilon = epsilon}) *
                               PerColumn(node.Input(2), sum, "gamma");
  return Rounded(kIsCentered ? AddBias(scaled, node, 3, "beta") : scaled, x.dtype);
}

// Normalises `x`, which has its channels last unless the node says otherwise.
Result<Value> GroupNorm(NodeReader& node, const Result<Value>& x) {
  const int64_t groups = GRANARY_TRY(node.RequiredAttribute<int64_t>("groups"));
  const int64_t activation = GRANARY_TRY(node.RequiredAttribute<int64_t>("activation"));
  if (activation != 0 && activation != 1) return Fail("activation={} is not supported", activation);
  const bool has_channels_last = node.Flag("channels_last", true);
  const Value image = GRANARY_TRY(has_channels_last ? ChannelsFirst(x) : x);
  const Result<Value> standard =
      Reshape(StandardizeGroups(image, groups, node.Float("epsilon", 1e-5F)), image.shape);
  Result<Value> y =
      (standard * PerChannel(node.Input(1), image)) + PerChannel(node.Input(2), image);
  if (activation == 1) y = Swish(y, 1);
  return has_channels_last ? ChannelsLast(y) : y;
}

Result<Value> ImportGroupNorm(NodeReader& node) { return GroupNorm(node, node.Input(0)); }

Result<Value> ImportSkipGroupNorm(NodeReader& node) {
  if (!node.Flag("channels_last", true)) return Fail("channels_last=0 is not supported");
  const Value x = GRANARY_TRY(OfRank(node.Input(0), 4, "the input"));
  const Value skip = node.Input(3);
  const Result<Value> residual = WithContext(
      "skip", BroadcastableTo(skip.rank() == 2 ? InsertAxes(skip, {1, 2}) : skip, x.shape));
  const Value sum = GRANARY_TRY(AddBias(x + residual, node, 4));
  node.SetOutput(1, sum);
  return GroupNorm(node, sum);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"GroupNorm", 1, 3, ImportGroupNorm},
    {"SkipGroupNorm", 1, 4, ImportSkipGroupNorm, "the channels come last"},
    {"SkipLayerNormalization", 1, 3, ImportSkipLayerNormalization<Op::kLayerNorm>, "",
     ShortFloats::kKept},
    {"SkipSimplifiedLayerNormalization", 1, 3, ImportSkipLayerNormalization<Op::kRmsNorm>, "",
     ShortFloats::kKept},
});

constexpr auto kDefaultDomainOperators = std::to_array<Operator>({
    {"SimplifiedLayerNormalization", 6, 2, ImportSimplifiedLayerNormalization, "",
     ShortFloats::kKept},
});

}  // namespace

OperatorFamily FusedNormOperators() {
  return {"Fused normalisation", kOperators, kMicrosoftDomain};
}

OperatorFamily SimplifiedNormOperators() {
  return {"ONNX Runtime's additions to the default domain", kDefaultDomainOperators};
}

}  // namespace granary::onnx_import
