#include "compiler/onnx/operators/attention_operands.h"

#include <limits>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// Repeats each head of `x`, so that it has `heads` of them.
Result<Value> RepeatHeads(const Value& x, const Expr& heads) {
  const Shape& shape = x.shape;
  const Expr groups = FloorDiv(heads, Max(shape[1], 1));
  GRANARY_TRY(x.builder->Require(Equal(groups * shape[1], heads)));
  return Reshape(Broadcast(InsertAxes(x, {2}), {shape[0], shape[1], groups, shape[2], shape[3]}),
                 {shape[0], heads, shape[2], shape[3]});
}

Status GroupHeads(AttentionOperands& operands) {
  const Expr heads = operands.queries.shape[1];
  if (operands.keys.shape[1] == heads) return {};
  const std::optional<int64_t> of_keys = operands.keys.shape[1].AsInteger();
  if (!heads.AsInteger() || !of_keys || heads == 0) {
    operands.keys = GRANARY_TRY(RepeatHeads(operands.keys, heads));
    operands.values = GRANARY_TRY(RepeatHeads(operands.values, heads));
  } else if (*of_keys > 0 && *heads.AsInteger() % *of_keys == 0) {
    operands.attributes.groups = *heads.AsInteger() / *of_keys;
  } else {
    return Mismatch("{} heads of queries cannot share {} of keys", Print(heads), *of_keys);
  }
  return {};
}

Result<Value> Masked(const AttentionOperands& operands, Result<Value> scores) {
  GraphBuilder& builder = *operands.queries.builder;
  const Result<Value> key = Iota(builder, operands.KeyCount());
  if (const auto& bias = operands.bias) scores = IfLess(kHidden, *bias, scores + *bias, *bias);
  const Result<Value> hidden = Number(builder, operands.queries.dtype, kHidden);
  if (operands.length) scores = IfLess(key, *operands.length, scores, hidden);
  if (!operands.offset) return scores;
  const Result<Value> position =
      *operands.offset + AlongAxis(Iota(builder, operands.QueryCount()), 0, 2);
  const auto left = static_cast<double>(operands.attributes.window[0]);
  const auto right = static_cast<double>(operands.attributes.window[1]);
  if (left >= 0) scores = IfLess(key, position - left, hidden, scores);
  return right >= 0 ? IfLess(position + right, key, hidden, scores) : scores;
}

}  // namespace

Result<Value> SplitHeads(const Result<Value>& x, int64_t heads) {
  const Shape shape = GRANARY_TRY(x).shape;
  if (shape.size() != 3 || heads < 1 || heads > kMaxElements ||
      !x->builder->Require(Equal(FloorMod(shape[2], heads), 0))) {
    return Mismatch("shape {} does not make {} heads", Print(shape), heads);
  }
  return Transpose(Reshape(x, {shape[0], shape[1], heads, FloorDiv(shape[2], heads)}),
                   {0, 2, 1, 3});
}

Result<Value> JoinHeads(const Result<Value>& x) {
  const Shape shape = GRANARY_TRY(x).shape;
  return Reshape(Transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Result<AttentionOperands> AttentionOperands::Of(const Value& queries, const Value& keys,
                                                const Value& values, std::optional<float> scale) {
  if (!IsFloat(queries.dtype) || !IsFloat(values.dtype)) return Fail("it takes only floats");
  AttentionOperands operands{.queries = GRANARY_TRY(Widened(queries))};
  const DType dtype = operands.queries.dtype;
  Shape shape = {queries.shape[0], keys.shape[1], keys.shape[2], queries.shape[3]};
  operands.keys = GRANARY_TRY(WithContext("K does not suit Q", EnsureShape(Widened(keys), shape)));
  shape.back() = values.shape.back();
  operands.values = GRANARY_TRY(
      WithContext("V does not suit K", EnsureShape(Cast(Widened(values), dtype), shape)));
  GRANARY_TRY(GroupHeads(operands));

  GraphBuilder& builder = *queries.builder;
  operands.scale =
      GRANARY_TRY(scale ? Number(builder, dtype, *scale)
                        : 1.0 / Apply(Op::kSqrt, {Integer(builder, queries.shape[3], dtype)}));
  return operands;
}

Status AttentionOperands::AddToBias(const Result<Value>& term) {
  const Shape scores = {queries.shape[0], queries.shape[1], QueryCount(), KeyCount()};
  const Result<Value> fitted = BroadcastableTo(Cast(term, queries.dtype), scores);
  bias = GRANARY_TRY(bias ? *bias + fitted : fitted);
  return {};
}

Result<Value> AttentionOperands::Attend() const {
  std::vector<Operand> inputs = {queries, Transpose(keys, {0, 1, 3, 2}), values};
  for (const std::optional<Value>& input : {bias, std::optional(scale), offset, length, sink}) {
    if (input) inputs.emplace_back(*input);
  }
  Attributes all = attributes;
  all.is_scaled = true;
  all.is_padded = length.has_value();
  all.has_sink = sink.has_value();
  return Apply(Op::kAttention, inputs, all);
}

Result<Value> AttentionOperands::Scores(ScoreStage stage) const {
  GRANARY_CHECK(!sink);
  const Result<Value> columns = Transpose(RepeatHeads(keys, queries.shape[1]), {0, 1, 3, 2});
  Result<Value> scores = Apply(Op::kMatMul, {queries, columns}) * scale;
  if (stage == ScoreStage::kScaled) return scores;
  if (const double cap = attributes.softcap; cap != 0)
    scores = cap * Apply(Op::kTanh, {scores / cap});
  if (stage == ScoreStage::kCapped) return scores;
  scores = Masked(*this, scores);
  if (stage == ScoreStage::kMasked) return scores;
  const Result<Value> is_empty = Apply(Op::kEqual, {Reduce(Op::kReduceMax, scores, {3}), kHidden});
  return Apply(Op::kSelect, {is_empty, 0.0, Apply(Op::kSoftmax, {scores}, {.axis = 3})});
}

}  // namespace granary::onnx_import
