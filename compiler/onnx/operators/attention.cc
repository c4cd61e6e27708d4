// Attention, as ONNX 1.24 defines it. Earlier releases of ONNX placed causal masks wrongly.
#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string_view>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/attention_operands.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/text.h"
#include "ir/graph/attention.h"

namespace granary::onnx_import {
namespace {

enum Input : uint8_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kLengths };
enum Output : uint8_t { kPresentKeys = 1, kPresentValues, kScores };

// Returns an input as [batch, heads, sequence, head size]. One of rank 3 has its heads packed in
// its last axis.
Result<Value> WithHeads(NodeReader& node, Input input, std::string_view head_count) {
  Value x = node.Input(input);
  if (x.rank() != node.Input(kQueries).rank() || (x.rank() != 3 && x.rank() != 4))
    return Mismatch("Q, K and V must all have rank 3, or all have rank 4");
  const std::optional<int64_t> heads = node.Attribute<int64_t>(head_count);
  if (x.rank() == 4) return x;
  if (!heads) return Fail("inputs of rank 3 need the attribute '{}'", head_count);
  return SplitHeads(x, *heads);
}

// Returns the new keys or values appended to the past ones, if any, and sets that as `output`.
Result<Value> Present(NodeReader& node, Input input, Input past_input, Output output) {
  Value present = GRANARY_TRY(WithHeads(node, input, "kv_num_heads"));
  if (const std::optional<Value> past = node.OptionalInput(past_input))
    present = GRANARY_TRY(Apply(Op::kConcat, {*past, present}, {.axis = 2}));
  node.SetOutput(output, present);
  return present;
}

Result<AttentionOperands> ReadFactors(NodeReader& node) {
  if (node.OptionalInput(kPastKeys).has_value() != node.OptionalInput(kPastValues).has_value())
    return Fail("past_key and past_value must come together");
  const Value queries = GRANARY_TRY(WithHeads(node, kQueries, "q_num_heads"));
  const Value keys = GRANARY_TRY(Present(node, kKeys, kPastKeys, kPresentKeys));
  const Value values = GRANARY_TRY(Present(node, kValues, kPastValues, kPresentValues));
  return AttentionOperands::Of(queries, keys, values, node.Attribute<float>("scale"));
}

// A mask that is shorter than the keys masks the remaining keys.
Status ReadMask(NodeReader& node, AttentionOperands& operands) {
  const std::optional<Value> mask = node.OptionalInput(kMask);
  if (!mask) return {};
  const DType dtype = operands.queries.dtype;
  const Expr& keys = operands.KeyCount();
  const Result<Value> hidden =
      Number(node.builder, dtype, -std::numeric_limits<double>::infinity());
  Value bias = GRANARY_TRY(mask->dtype == DType::kBool ? Apply(Op::kSelect, {*mask, 0.0, hidden})
                                                       : Cast(*mask, dtype));
  if (bias.rank() > 0 && bias.shape.back() != keys) {
    if (!node.builder.Require(LessEqual(bias.shape.back(), keys)))
      return Mismatch("the mask {} is longer than the keys", Print(bias.shape));
    Attributes pad{.before = Shape(bias.rank()), .after = Shape(bias.rank())};
    pad.after.back() = keys - bias.shape.back();
    bias = GRANARY_TRY(Apply(Op::kPad, {bias, hidden}, pad));
  }
  return WithContext("the mask does not suit the scores", operands.AddToBias(bias));
}

// The queries are positioned after the past keys, or at the end of the valid keys.
Status ReadPositions(NodeReader& node, AttentionOperands& operands) {
  const std::optional<Value> past = node.OptionalInput(kPastKeys);
  if (const auto lengths = node.opset >= 24 ? node.OptionalInput(kLengths) : std::nullopt) {
    if (past) return Fail("nonpad_kv_seqlen cannot come with past_key and past_value");
    if (!IsInteger(lengths->dtype)) return Fail("nonpad_kv_seqlen must hold integers");
    const Result<Value> each =
        EnsureShape(Cast(*lengths, DType::kI64), {operands.queries.shape[0]});
    operands.length = GRANARY_TRY(AlongAxis(WithContext("nonpad_kv_seqlen", each), 0, 4));
  }
  const auto side = [&](std::string_view name) {
    if (node.opset < 25) return kUnboundedWindow;
    return std::min(node.Int(name, kUnboundedWindow), kMaxElements);
  };
  const int64_t left = side("left_window_size");
  int64_t right = side("right_window_size");
  if (std::min(left, right) < kUnboundedWindow) return Fail("a window's size must be at least -1");
  if (node.Flag("is_causal")) right = 0;
  if (left == kUnboundedWindow && right == kUnboundedWindow) return {};
  operands.attributes.window = {left, right};
  operands.offset =
      GRANARY_TRY(operands.length ? *operands.length - Integer(node.builder, operands.QueryCount())
                                  : Integer(node.builder, past ? past->shape[2] : 0));
  return {};
}

Result<Value> ImportAttention(NodeReader& node) {
  AttentionOperands operands = GRANARY_TRY(ReadFactors(node));
  // The softmax is never computed in fewer than 32 bits.
  if (const auto precision = node.Attribute<int64_t>("softmax_precision"))
    GRANARY_TRY(WithContext("softmax_precision", DTypeFromOnnx(*precision)));
  operands.attributes.softcap = std::max(node.Float("softcap", 0), 0.0);
  GRANARY_TRY(ReadMask(node, operands));
  GRANARY_TRY(ReadPositions(node, operands));
  operands.attributes.zeroes_masked = operands.bias || operands.offset || operands.length;

  const Value queries = node.Input(kQueries);
  const int64_t mode = node.Int("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) return Fail("qk_matmul_output_mode must be from 0 to 3");
  if (node.WantsOutput(kScores)) {
    const Result<Value> scores = operands.Scores(static_cast<ScoreStage>(mode));
    node.SetOutput(kScores, GRANARY_TRY(Rounded(scores, queries.dtype)));
  }
  const Result<Value> heads = operands.Attend();
  return Rounded(queries.rank() == 3 ? JoinHeads(heads) : heads, queries.dtype);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Attention", 23, 3, ImportAttention, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily AttentionOperators() { return {"Attention", kOperators}; }

}  // namespace granary::onnx_import
