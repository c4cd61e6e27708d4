#include "compiler/onnx/ml/scores.h"

#include <algorithm>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "compiler/frontend/index_ops.h"
#include "compiler/onnx/ml/tables.h"

namespace granary::onnx_import {
namespace {

// Returns the names, each at its transform's number.
std::vector<std::string_view> TransformNames() {
  return {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
}

Result<Value> RefuseForOneScore(PostTransform transform) {
  return Fail(
      "post_transform {} is not supported for a single score, because runtimes disagree on it; use "
      "NONE, and transform the score in a node of its own",
      TransformNames()[std::to_underlying(transform)]);
}

// The quantile function of the normal distribution. Like ONNX's reference and ONNX Runtime, it uses
// Winitzki's approximation of the inverse of erf, whose relative error is up to 0.2%.
Result<Value> Probit(const Value& p) {
  constexpr double kA = 0.147;
  const Result<Value> x = p * 2.0 - 1.0;
  const Result<Value> log = Apply(Op::kLog, {(1.0 - x) * (1.0 + x)});
  const Result<Value> b = log * 0.5 + 2 / (std::numbers::pi * kA);
  const Result<Value> size = Apply(Op::kSqrt, {Apply(Op::kSqrt, {b * b - log / kA}) - b});
  return IfLess(x, 0.0, 0.0 - size, size) * std::numbers::sqrt2;
}

// A softmax that leaves out the scores which are zero, or nearly so.
Result<Value> SoftmaxZero(const Value& scores) {
  constexpr double kNearlyZero = 1e-7;
  const Result<Value> kept = IfLess(Apply(Op::kAbs, {scores}), kNearlyZero,
                                    -std::numeric_limits<double>::infinity(), scores);
  return Apply(Op::kSoftmax, {kept}, {.axis = 1});
}

}  // namespace

Result<PostTransform> PostTransformOf(NodeReader& node) {
  const std::vector<std::string_view> names = TransformNames();
  const std::string name = GRANARY_TRY(node.Choice("post_transform", names));
  return static_cast<PostTransform>(std::ranges::find(names, name) - names.begin());
}

Result<Value> Transformed(const Result<Value>& scores, PostTransform transform) {
  Value given = GRANARY_TRY(scores);
  if (transform == PostTransform::kNone) return given;
  if (transform == PostTransform::kProbit) return Probit(given);
  if (given.shape[1] == 1) return RefuseForOneScore(transform);
  if (transform == PostTransform::kLogistic) return Apply(Op::kSigmoid, {given});
  if (transform == PostTransform::kSoftmaxZero) return SoftmaxZero(given);
  return Apply(Op::kSoftmax, {given}, {.axis = 1});
}

Result<Value> BothClasses(const Result<Value>& score, PostTransform transform,
                          const Operand& total) {
  const bool is_logit = transform == PostTransform::kLogistic;
  if (!is_logit && transform != PostTransform::kNone) return RefuseForOneScore(transform);
  const Result<Value> other = is_logit ? Apply(Op::kNeg, {score}) : total - score;
  return Transformed(Apply(Op::kConcat, {other, score}, {.axis = 1}), transform);
}

Result<Value> TopClass(const Result<Value>& scores) {
  // As for ArgMax, a NaN is the highest.
  const Result<Value> is_highest = Apply(Op::kEqual, {scores, Reduce(Op::kReduceMax, scores, {1})});
  return FirstTrue(Apply(Op::kOr, {is_highest, Apply(Op::kIsNan, {scores})}), 1);
}

Result<Value> BinaryClass(const Result<Value>& score, const Operand& threshold) {
  return Cast(Apply(Op::kLess, {threshold, score}), DType::kI64);
}

Result<Ints> LabelsOf(NodeReader& node, std::string_view name) {
  GRANARY_TRY(RefuseStrings(node, "classlabels_strings"));
  Ints labels = ListOf<Ints>(node, name);
  if (labels.empty()) return Fail("attribute '{}' lists no labels", name);
  return labels;
}

Result<Value> Classify(NodeReader& node, const Ints& labels, const Result<Value>& classes,
                       const Result<Value>& scores) {
  node.SetOutput(1, GRANARY_TRY(Cast(scores, DType::kF32)));
  return Take(Weight(node.builder, labels), Flat(classes));
}

}  // namespace granary::onnx_import
