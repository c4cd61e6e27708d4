// Defines attention, as a matrix product that gives the scores, and a sum of the values with
// softmax weights.

#include "ir/graph/attention.h"

#include <limits>
#include <utility>

#include "compiler/lower/program_builder.h"

namespace granary {
namespace {

// Follows the steps that ir/graph/attention.h lists, in that order.
class AttentionDefinition {
 public:
  AttentionDefinition(ProgramBuilder& builder, const Attributes& attributes,
                      std::span<const Tensor> inputs)
      : builder_(builder),
        attributes_(attributes),
        inputs_(inputs),
        optional_(*AttentionInputs::Of(attributes, inputs.size())),
        dtype_(builder.TypeOf(inputs[0])) {}

  Tensor Run() {
    const Tensor scores = MatMul(builder_, inputs_[0], inputs_[1], attributes_.groups);
    std::vector<Axis> axes = builder_.program[scores].axes;
    const Axis keys{"k0", std::exchange(axes.back().extent, builder_.ShapeOf(inputs_[2]).back())};
    at_ = Variables(axes);
    at_.back() = Expr::Variable(keys.name);

    Indices in_values = Variables(axes);
    in_values.end()[-2] = at_.back();
    if (attributes_.groups > 1) in_values.end()[-3] = FloorDiv(at_.end()[-3], attributes_.groups);
    return builder_.SoftmaxSum(
        "matmul",
        {.dtype = dtype_,
         .axes = axes,
         .reduction = Reduction{ExprKind::kAdd, {keys}, Weights(builder_.Read(scores, at_))},
         .body = builder_.Read(inputs_[2], in_values)});
  }

 private:
  Expr Input(size_t position) const { return builder_.ReadBroadcast(inputs_[position], at_); }

  SoftmaxWeights Weights(const Expr& score) const {
    SoftmaxWeights weights{Biased(score)};
    if (optional_.mask)
      weights.logit = Select(Input(*optional_.mask), weights.logit, Input(*optional_.fill));
    if (optional_.offset) {
      const Expr position = Input(*optional_.offset) + at_.end()[-2];
      const int64_t left = attributes_.window[0];
      const int64_t right = attributes_.window[1];
      if (left != kUnboundedWindow) weights.first = position - left;
      if (right != kUnboundedWindow) weights.end = position + (right + 1);
    }
    if (optional_.length) weights.length = Input(*optional_.length);
    if (optional_.sink) weights.sink = Input(*optional_.sink);
    if (attributes_.zeroes_masked) weights.zero_rows = ZeroRows::kMasked;
    if (attributes_.zeroes_nan) weights.zero_rows = ZeroRows::kAll;
    return weights;
  }

  Expr Biased(Expr score) const {
    if (optional_.scale) score = score * Input(*optional_.scale);
    if (attributes_.softcap != 0) {
      const Expr cap = Expr::Number(dtype_, attributes_.softcap);
      score = cap * Expr::Make(ExprKind::kTanh, {Expr::Make(ExprKind::kDiv, {score, cap})});
    }
    if (!optional_.bias) return score;
    const Expr bias = Input(*optional_.bias);
    const Expr masked = Expr::Number(dtype_, -std::numeric_limits<double>::infinity());
    return attributes_.zeroes_masked ? Select(Equal(bias, masked), bias, score + bias)
                                     : score + bias;
  }

  ProgramBuilder& builder_;
  const Attributes& attributes_;
  std::span<const Tensor> inputs_;
  AttentionInputs optional_;
  DType dtype_;
  Indices at_;  // The indices of a score.
};

}  // namespace

Tensor Attention(ProgramBuilder& builder, const Attributes& attributes,
                 std::span<const Tensor> inputs) {
  return AttentionDefinition(builder, attributes, inputs).Run();
}

}  // namespace granary
