// Attention, as ONNX 1.24 defines it. Earlier releases of ONNX placed causal masks wrongly.
#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/text.h"
#include "ir/graph/attention.h"

namespace granary::onnx_import {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

enum Input : uint8_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kLengths };
enum Output : uint8_t { kPresentKeys = 1, kPresentValues, kScores };

// Returns an input as [batch, heads, sequence, head size]. One of rank 3 has its heads packed in
// its last axis.
Result<Value> WithHeads(NodeReader& node, Input input, std::string_view head_count) {
  Value x = node.Input(input);
  if (x.rank() != node.Input(kQueries).rank() || (x.rank() != 3 && x.rank() != 4))
    return Fail("Q, K and V must all have rank 3, or all have rank 4");
  const std::optional<int64_t> heads = node.Attribute<int64_t>(head_count);
  if (x.rank() == 4) return x;
  if (!heads) return Fail("inputs of rank 3 need the attribute '{}'", head_count);
  if (*heads < 1 || *heads > kMaxElements ||
      !node.builder.Require(Equal(FloorMod(x.shape[2], *heads), 0))) {
    return Fail("shape {} does not make {} heads", Print(x.shape), *heads);
  }
  const Shape split = {x.shape[0], x.shape[1], *heads, FloorDiv(x.shape[2], *heads)};
  return Transpose(Reshape(x, split), {0, 2, 1, 3});
}

// Returns the new keys or values appended to the past ones, if any, and sets that as `output`.
Result<Value> Present(NodeReader& node, Input input, Input past_input, Output output) {
  Value present = GRANARY_TRY(WithHeads(node, input, "kv_num_heads"));
  if (const std::optional<Value> past = node.OptionalInput(past_input))
    present = GRANARY_TRY(Apply(Op::kConcat, {*past, present}, {.axis = 2}));
  node.SetOutput(output, present);
  return present;
}

// Repeats each head of `x`, so that it has `heads` of them.
Result<Value> RepeatHeads(const Value& x, const Expr& heads) {
  const Shape& shape = x.shape;
  const Expr groups = FloorDiv(heads, Max(shape[1], 1));
  GRANARY_TRY(x.builder->Require(Equal(groups * shape[1], heads)));
  return Reshape(Broadcast(InsertAxes(x, {2}), {shape[0], shape[1], groups, shape[2], shape[3]}),
                 {shape[0], heads, shape[2], shape[3]});
}

// Translates the node to the attention primitive, which ir/graph/attention.h describes.
class AttentionReader {
 public:
  explicit AttentionReader(NodeReader& node) : node_(node) {}

  Result<Value> Run() {
    GRANARY_TRY(ReadFactors());
    GRANARY_TRY(GroupHeads());
    GRANARY_TRY(ReadScaling());
    GRANARY_TRY(ReadMask());
    GRANARY_TRY(ReadPositions());
    const DType dtype = node_.Input(kQueries).dtype;
    const int64_t mode = node_.Int("qk_matmul_output_mode", 0);
    if (mode < 0 || mode > 3) return Fail("qk_matmul_output_mode must be from 0 to 3");
    if (node_.WantsOutput(kScores))
      node_.SetOutput(kScores, GRANARY_TRY(Rounded(Scores(mode), dtype)));

    std::vector<Operand> inputs = {queries_, Transpose(keys_, {0, 1, 3, 2}), values_};
    for (const std::optional<Value>& input : {bias_, std::optional(scale_), offset_, length_}) {
      if (input) inputs.emplace_back(*input);
    }
    attributes_.zeroes_masked = bias_ || offset_ || length_;
    Result<Value> heads = Apply(Op::kAttention, inputs, attributes_);
    if (node_.Input(kQueries).rank() == 3) {
      const Shape& shape = queries_.shape;
      heads = Reshape(Transpose(heads, {0, 2, 1, 3}),
                      {shape[0], shape[2], shape[1] * values_.shape[3]});
    }
    return Rounded(heads, dtype);
  }

 private:
  const Expr& QueryCount() const { return queries_.shape[2]; }
  const Expr& KeyCount() const { return keys_.shape[2]; }

  Status ReadFactors() {
    if (node_.OptionalInput(kPastKeys).has_value() != node_.OptionalInput(kPastValues).has_value())
      return Fail("past_key and past_value must come together");
    queries_ = GRANARY_TRY(Widened(WithHeads(node_, kQueries, "q_num_heads")));
    const Value keys = GRANARY_TRY(Widened(Present(node_, kKeys, kPastKeys, kPresentKeys)));
    const Value values = GRANARY_TRY(Widened(Present(node_, kValues, kPastValues, kPresentValues)));
    if (!IsFloat(queries_.dtype) || !IsFloat(values.dtype)) return Fail("it takes only floats");

    Shape shape = {queries_.shape[0], keys.shape[1], keys.shape[2], queries_.shape[3]};
    keys_ = GRANARY_TRY(WithContext("K does not suit Q", EnsureShape(keys, shape)));
    shape.back() = values.shape.back();
    values_ = GRANARY_TRY(
        WithContext("V does not suit K", EnsureShape(Cast(values, queries_.dtype), shape)));
    return {};
  }

  Status GroupHeads() {
    const Expr heads = queries_.shape[1];
    if (keys_.shape[1] == heads) return {};
    const std::optional<int64_t> of_keys = keys_.shape[1].AsInteger();
    if (!heads.AsInteger() || !of_keys || heads == 0) {
      keys_ = GRANARY_TRY(RepeatHeads(keys_, heads));
      values_ = GRANARY_TRY(RepeatHeads(values_, heads));
    } else if (*of_keys > 0 && *heads.AsInteger() % *of_keys == 0) {
      attributes_.groups = *heads.AsInteger() / *of_keys;
    } else {
      return Fail("{} heads of queries cannot share {} of keys", Print(heads), *of_keys);
    }
    return {};
  }

  Status ReadScaling() {
    // The softmax is never computed in fewer than 32 bits.
    if (const auto precision = node_.Attribute<int64_t>("softmax_precision"))
      GRANARY_TRY(WithContext("softmax_precision", DTypeFromOnnx(*precision)));
    attributes_.is_scaled = true;
    attributes_.softcap = std::max(node_.Float("softcap", 0), 0.0);
    const std::optional<float> scale = node_.Attribute<float>("scale");
    GraphBuilder& builder = node_.builder;
    scale_ = GRANARY_TRY(
        scale ? Number(builder, queries_.dtype, *scale)
              : 1.0 / Apply(Op::kSqrt, {Integer(builder, queries_.shape[3], queries_.dtype)}));
    return {};
  }

  // A mask that is shorter than the keys masks the remaining keys.
  Status ReadMask() {
    const std::optional<Value> mask = node_.OptionalInput(kMask);
    if (!mask) return {};
    const Result<Value> hidden = Number(node_.builder, queries_.dtype, kHidden);
    Value bias = GRANARY_TRY(mask->dtype == DType::kBool ? Apply(Op::kSelect, {*mask, 0.0, hidden})
                                                         : Cast(*mask, queries_.dtype));
    if (bias.rank() > 0 && bias.shape.back() != KeyCount()) {
      if (!node_.builder.Require(LessEqual(bias.shape.back(), KeyCount())))
        return Fail("the mask {} is longer than the keys", Print(bias.shape));
      Attributes pad{.before = Shape(bias.rank()), .after = Shape(bias.rank())};
      pad.after.back() = KeyCount() - bias.shape.back();
      bias = GRANARY_TRY(Apply(Op::kPad, {bias, hidden}, pad));
    }
    const Shape scores = {queries_.shape[0], queries_.shape[1], QueryCount(), KeyCount()};
    bias_ = GRANARY_TRY(
        WithContext("the mask does not suit the scores", BroadcastableTo(bias, scores)));
    return {};
  }

  // The queries are positioned after the past keys, or at the end of the valid keys.
  Status ReadPositions() {
    const std::optional<Value> past = node_.OptionalInput(kPastKeys);
    if (const auto lengths = node_.opset >= 24 ? node_.OptionalInput(kLengths) : std::nullopt) {
      if (past) return Fail("nonpad_kv_seqlen cannot come with past_key and past_value");
      if (!IsInteger(lengths->dtype)) return Fail("nonpad_kv_seqlen must hold integers");
      const Result<Value> each = EnsureShape(Cast(*lengths, DType::kI64), {queries_.shape[0]});
      length_ = GRANARY_TRY(AlongAxis(WithContext("nonpad_kv_seqlen", each), 0, 4));
      attributes_.is_padded = true;
    }
    const auto side = [&](std::string_view name) {
      if (node_.opset < 25) return kUnboundedWindow;
      return std::min(node_.Int(name, kUnboundedWindow), kMaxElements);
    };
    const int64_t left = side("left_window_size");
    int64_t right = side("right_window_size");
    if (std::min(left, right) < kUnboundedWindow)
      return Fail("a window's size must be at least -1");
    if (node_.Flag("is_causal")) right = 0;
    if (left == kUnboundedWindow && right == kUnboundedWindow) return {};
    attributes_.window = {left, right};
    offset_ = GRANARY_TRY(length_ ? *length_ - Integer(node_.builder, QueryCount())
                                  : Integer(node_.builder, past ? past->shape[2] : 0));
    return {};
  }

  // The primitive does not output its scores, so they are recomputed for a model that wants them.
  Result<Value> Scores(int64_t mode) const {
    const Result<Value> keys = Transpose(RepeatHeads(keys_, queries_.shape[1]), {0, 1, 3, 2});
    Result<Value> scores = Apply(Op::kMatMul, {queries_, keys}) * scale_;
    if (const double cap = attributes_.softcap; cap != 0 && mode >= 1)
      scores = cap * Apply(Op::kTanh, {scores / cap});
    if (mode >= 2) scores = Masked(scores);
    if (mode < 3) return scores;
    const Result<Value> is_empty =
        Apply(Op::kEqual, {Reduce(Op::kReduceMax, scores, {3}), kHidden});
    return Apply(Op::kSelect, {is_empty, 0.0, Apply(Op::kSoftmax, {scores}, {.axis = 3})});
  }

  Result<Value> Masked(Result<Value> scores) const {
    const Result<Value> key = Iota(node_.builder, KeyCount());
    if (bias_) scores = IfLess(kHidden, *bias_, scores + *bias_, *bias_);
    const Result<Value> hidden = Number(node_.builder, queries_.dtype, kHidden);
    if (length_) scores = IfLess(key, *length_, scores, hidden);
    if (!offset_) return scores;
    const Result<Value> position = *offset_ + AlongAxis(Iota(node_.builder, QueryCount()), 0, 2);
    const auto left = static_cast<double>(attributes_.window[0]);
    const auto right = static_cast<double>(attributes_.window[1]);
    if (left >= 0) scores = IfLess(key, position - left, hidden, scores);
    return right >= 0 ? IfLess(position + right, key, hidden, scores) : scores;
  }

  NodeReader& node_;
  Value queries_;
  Value keys_;  // Its layout is that of the queries: it is not yet transposed.
  Value values_;
  std::optional<Value> bias_;
  Value scale_;
  std::optional<Value> offset_;
  std::optional<Value> length_;
  Attributes attributes_;
};

Result<Value> ImportAttention(NodeReader& node) { return AttentionReader(node).Run(); }

constexpr auto kOperators = std::to_array<Operator>({
    {"Attention", 23, 3, ImportAttention, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily AttentionOperators() { return {"Attention", kOperators}; }

}  // namespace granary::onnx_import
