// Defines attention, as a matrix product, a softmax and another product. The GPU's schedule
// recognises this sequence; see compiler/schedule/gpu/attention_view.h.

#include "ir/graph/attention.h"

#include <limits>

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
    const Tensor values = optional_.length ? WithoutPadding(inputs_[2]) : inputs_[2];
    Tensor scores = MatMul(builder_, inputs_[0], inputs_[1], attributes_.groups);
    const Shape shape = builder_.ShapeOf(scores);
    if (inputs_.size() > 3 || attributes_.softcap != 0) {
      scores = builder_.Compute("biased", shape, [&](const Indices& at) {
        return Masked(Biased(builder_.Read(scores, at), at), at);
      });
    }
    ZeroRows zero_rows = attributes_.zeroes_masked ? ZeroRows::kMasked : ZeroRows::kNone;
    if (attributes_.zeroes_nan) zero_rows = ZeroRows::kAll;
    const auto sink = optional_.sink.transform([&](size_t position) { return inputs_[position]; });
    const Tensor probabilities = Softmax(builder_, scores, std::ssize(shape) - 1, zero_rows, sink);
    return MatMul(builder_, probabilities, values, attributes_.groups);
  }

 private:
  Expr Input(size_t position, const Indices& at) const {
    return builder_.ReadBroadcast(inputs_[position], at);
  }
  Expr MaskedScore() const {
    return Expr::Number(dtype_, -std::numeric_limits<double>::infinity());
  }

  // Zeroes the values past the valid length. A KV cache may hold NaN there, which a probability of
  // zero would not cancel.
  Tensor WithoutPadding(Tensor values) {
    return builder_.Compute("values", builder_.ShapeOf(values), [&](const Indices& at) {
      return Select(Less(at.end()[-2], Input(*optional_.length, at)), builder_.Read(values, at),
                    Expr::Number(dtype_, 0));
    });
  }

  Expr Biased(Expr score, const Indices& at) const {
    if (optional_.scale) score = score * Input(*optional_.scale, at);
    if (attributes_.softcap != 0) {
      const Expr cap = Expr::Number(dtype_, attributes_.softcap);
      score = cap * Expr::Make(ExprKind::kTanh, {Expr::Make(ExprKind::kDiv, {score, cap})});
    }
    if (!optional_.bias) return score;
    const Expr bias = Input(*optional_.bias, at);
    return attributes_.zeroes_masked ? Select(Equal(bias, MaskedScore()), bias, score + bias)
                                     : score + bias;
  }

  Expr Masked(Expr score, const Indices& at) const {
    const Expr& key = at.back();
    const auto require = [&](const Expr& condition) {
      score = Select(condition, score, MaskedScore());
    };
    if (optional_.mask)
      score = Select(Input(*optional_.mask, at), score, Input(*optional_.fill, at));
    if (optional_.offset) {
      const Expr position = Input(*optional_.offset, at) + at.end()[-2];
      const int64_t left = attributes_.window[0];
      const int64_t right = attributes_.window[1];
      if (left != kUnboundedWindow) require(LessEqual(position - left, key));
      if (right != kUnboundedWindow) require(LessEqual(key, position + right));
    }
    if (optional_.length) require(Less(key, Input(*optional_.length, at)));
    return score;
  }

  ProgramBuilder& builder_;
  const Attributes& attributes_;
  std::span<const Tensor> inputs_;
  AttentionInputs optional_;
  DType dtype_;
};

}  // namespace

Tensor Attention(ProgramBuilder& builder, const Attributes& attributes,
                 std::span<const Tensor> inputs) {
  return AttentionDefinition(builder, attributes, inputs).Run();
}

}  // namespace granary
