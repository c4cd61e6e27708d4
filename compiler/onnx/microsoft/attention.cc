// Attention and MultiHeadAttention. Unlike ONNX's operator, they mask a key by adding a finite
// number to its score, so a query whose keys are all masked still attends to them.
#include "compiler/onnx/microsoft/attention.h"

#include <algorithm>
#include <array>
#include <limits>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/key_value_cache.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/attention_operands.h"
#include "compiler/onnx/operators/matrix.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/graph/attention.h"

namespace granary::onnx_import {
namespace {

// Adding this to a score leaves nothing of the score. ONNX Runtime gives it to the keys that a
// unidirectional query must not see, and its optimiser often makes it the mask_filter_value.
constexpr double kLowest = std::numeric_limits<float>::lowest();

// The keys of each sequence that a mask leaves visible. Both are i64 [batch, 1, 1, 1].
struct KeyRanges {
  Value starts;
  Value ends;
};

// A vector holds the ends. One of twice the batch's size holds the starts too, and one of
// 3 * batch + 2 goes on with offsets that only kernels for packed batches need.
Result<KeyRanges> ReadKeyRanges(const Value& mask, const Expr& batch) {
  GraphBuilder& builder = *mask.builder;
  const Expr& size = mask.shape[0];
  if (!builder.Require(
          Or(Equal(size, batch), Or(Equal(size, batch * 2), Equal(size, (batch * 3) + 2))))) {
    return Mismatch("a mask of shape {} does not suit a batch of {}", Print(mask.shape),
                    Print(batch));
  }
  const auto part = [&](const Expr& first) {
    return AlongAxis(Cast(SliceAxis(mask, 0, first, batch), DType::kI64), 0, 4);
  };
  const Expr has_starts = size == batch ? Expr(0) : OneIfEqual(size, batch * 2);
  return KeyRanges{GRANARY_TRY(part(batch * has_starts) * Integer(builder, has_starts)),
                   GRANARY_TRY(part(0))};
}

// Adds `filter` to the scores of the keys that `mask` hides.
Status ApplyMask(AttentionOperands& operands, const Value& mask, double filter, bool is_only_mask) {
  if (!IsInteger(mask.dtype)) return Fail("the mask must hold integers, not {}", Name(mask.dtype));
  GraphBuilder& builder = *mask.builder;
  const Expr& batch = operands.queries.shape[0];
  const Expr& keys = operands.KeyCount();
  const Result<Value> hidden = Number(builder, operands.queries.dtype, filter);
  if (mask.rank() == 2 && mask.shape[1] == 1 && keys != 1 && keys.AsInteger())
    return Fail("a mask of one column for all keys is not supported");
  if (mask.rank() == 2 || mask.rank() == 3) {
    const Shape shape =
        mask.rank() == 2 ? Shape{batch, keys} : Shape{batch, operands.QueryCount(), keys};
    const Result<Value> flags = InsertAxes(WithContext("the mask", EnsureShape(mask, shape)),
                                           AxisRange(1, 5 - mask.rank()));
    return operands.AddToBias(IfLess(0.0, flags, 0.0, hidden));
  }
  if (mask.rank() != 1) return Fail("a mask of rank {} is not supported", mask.rank());

  const auto [starts, ends] = GRANARY_TRY(ReadKeyRanges(mask, batch));
  const Result<Value> key = Iota(builder, keys);
  // The padding can be skipped where it surely has no weight, which needs one visible key.
  if (filter <= kLowest && is_only_mask) {
    operands.length =
        GRANARY_TRY(IfLess(Apply(Op::kMax, {starts, 0.0}), ends, ends, Integer(builder, keys)));
  }
  return operands.AddToBias(IfLess(key, starts, hidden, IfLess(key, ends, 0.0, hidden)));
}

// What the two operators differ in, once they have their queries, keys and values.
struct Masking {
  std::optional<Value> mask;
  std::optional<Value> attention_bias;
  Expr past_length;
  bool outputs_scores = false;
};

// Returns the position of the first query. With more new keys than queries, ONNX Runtime lets the
// last query see them all, and that is a window only if it is the one query.
Result<Value> FirstQueryPosition(const AttentionOperands& operands, const Expr& past_length) {
  GraphBuilder& builder = *operands.queries.builder;
  const Expr& queries = operands.QueryCount();
  const Expr surplus = Greatest(Simplify(operands.KeyCount() - past_length - queries), 0);
  if (!builder.Require(Or(Equal(surplus, 0), LessEqual(queries, 1)))) {
    return Fail("unidirectional is not supported with several queries and more new keys");
  }
  return Integer(builder, past_length + surplus);
}

Result<AttentionOperands> MaskedOperands(NodeReader& node, const std::array<Value, 3>& factors,
                                         const Masking& masking) {
  AttentionOperands operands = GRANARY_TRY(
      AttentionOperands::Of(factors[0], factors[1], factors[2], ReadAttentionScale(node)));
  const double filter = node.Float("mask_filter_value", -10000);
  const bool is_causal = node.Flag("unidirectional");
  if (masking.mask) {
    const bool is_only_mask = !is_causal && !masking.attention_bias && !masking.outputs_scores;
    GRANARY_TRY(ApplyMask(operands, *masking.mask, filter, is_only_mask));
  }
  if (is_causal) {
    const Value first = GRANARY_TRY(FirstQueryPosition(operands, masking.past_length));
    // A window would not do where the later keys' scores show: in an output, or as a tie with those
    // of the masked keys.
    if (masking.outputs_scores || (masking.mask && filter <= kLowest)) {
      GraphBuilder& builder = node.builder;
      operands.bias = GRANARY_TRY(
          IfLess(first + AlongAxis(Iota(builder, operands.QueryCount()), 0, 2),
                 Iota(builder, operands.KeyCount()), kLowest,
                 operands.bias ? *operands.bias : Number(builder, operands.queries.dtype, 0)));
    } else {
      operands.attributes.window = {kUnboundedWindow, 0};
      operands.offset = first;
    }
  }
  if (masking.attention_bias) GRANARY_TRY(AddAttentionBias(operands, *masking.attention_bias));
  return operands;
}

// Returns the widths of the queries, keys and values that lie side by side in `columns`.
Result<Shape> ReadHiddenSizes(NodeReader& node, const Expr& columns) {
  const Ints given = node.Attribute<Ints>("qkv_hidden_sizes").value_or(Ints{});
  const auto is_in_range = [](int64_t size) { return size > 0 && size <= kMaxElements; };
  if (!given.empty() && (given.size() != 3 || !std::ranges::all_of(given, is_in_range))) {
    return Fail("qkv_hidden_sizes must be three positive numbers");
  }
  Shape sizes = given.empty() ? Shape(3, Simplify(FloorDiv(columns, 3))) : ToShape(given);
  if (!node.builder.Require(Equal(sizes[0] + sizes[1] + sizes[2], columns))) {
    return Mismatch("the weights' {} columns do not split into {}", Print(columns), Print(sizes));
  }
  return sizes;
}

}  // namespace

Result<Value> AttendToProjections(NodeReader& node, const Result<Value>& projections,
                                  const AttentionContext& context) {
  GRANARY_TRY(RefuseFeature(node, "do_rotary"));
  node.Int("rotary_embedding_dim", 0);  // It matters only with do_rotary.
  GRANARY_TRY(RefuseFeature(node, "past_present_share_buffer"));
  const Value joined = GRANARY_TRY(OfRank(projections, 3, "the input"));
  const int64_t heads = GRANARY_TRY(node.RequiredAttribute<int64_t>("num_heads"));
  const Shape sizes = GRANARY_TRY(ReadHiddenSizes(node, joined.shape[2]));
  const Shape starts = {0, sizes[0], sizes[0] + sizes[1]};
  std::array<Value, 3> factors;
  for (size_t index = 0; index < factors.size(); ++index) {
    factors[index] =
        GRANARY_TRY(SplitHeads(SliceAxis(joined, 2, starts[index], sizes[index]), heads));
  }
  auto& [queries, keys, values] = factors;

  Masking masking{context.mask_index, context.attention_bias, 0};
  if (context.past || node.WantsOutput(1)) {
    const Result<Value> both = Apply(Op::kConcat, {InsertAxes(keys, {0}), InsertAxes(values, {0})});
    Value present = GRANARY_TRY(WithContext("present", both));
    if (context.past) {
      const Value past = GRANARY_TRY(OfRank(*context.past, 5, "past"));
      if (!node.builder.Require(Equal(past.shape[0], 2)))
        return Mismatch("past of shape {} does not hold keys and values", Print(past.shape));
      masking.past_length = past.shape[3];
      present = GRANARY_TRY(GrowCache(past, present));
      keys = GRANARY_TRY(RemoveAxes(SliceAxis(present, 0, 0, 1), {0}));
      values = GRANARY_TRY(RemoveAxes(SliceAxis(present, 0, 1, 1), {0}));
    }
    node.SetOutput(1, present);
  }
  const AttentionOperands operands = GRANARY_TRY(MaskedOperands(node, factors, masking));
  return Rounded(JoinHeads(operands.Attend()), joined.dtype);
}

namespace {

Result<Value> ImportAttention(NodeReader& node) {
  const Value weights = GRANARY_TRY(OfRank(node.Input(1), 2, "weights"));
  return AttendToProjections(node, AddBias(MatMul(node.Input(0), weights), node, 2),
                             {node.OptionalInput(3), node.OptionalInput(4), node.OptionalInput(5)});
}

// The inputs of MultiHeadAttention.
enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kBias,
  kMask,
  kAttentionBias,
  kPastKey,
  kPastValue,
  kPastLength
};

// Returns member `index` of a tensor [batch, sequence, heads, members, size], with its heads split.
Result<Value> Unpack(const Value& packed, int64_t members, int64_t index) {
  if (packed.rank() != 5 || !packed.builder->Require(Equal(packed.shape[3], members))) {
    return Mismatch("shape {} does not hold {} packed projections", Print(packed.shape), members);
  }
  return Transpose(RemoveAxes(SliceAxis(packed, 3, index, 1), {3}), {0, 2, 1, 3});
}

// Returns the queries, keys and values as [batch, heads, sequence, size].
Result<std::array<Value, 3>> ReadProjections(NodeReader& node) {
  const int64_t heads = GRANARY_TRY(node.RequiredAttribute<int64_t>("num_heads"));
  const Value query = node.Input(kQuery);
  const std::optional<Value> key = node.OptionalInput(kKey);
  const std::optional<Value> value = node.OptionalInput(kValue);
  if (value && !key) return Fail("it has a value, but no key");
  // Cross-attention passes the keys and values of its first step back, split and biased already.
  const bool is_cached = value && key->rank() == 4;
  const auto read = [&](int64_t index) -> Result<Value> {
    if (!key) return Unpack(query, 3, index);
    if (index == kQuery) return SplitHeads(query, heads);
    if (!value) return Unpack(*key, 2, index - 1);
    const Value& given = index == kKey ? *key : *value;
    return is_cached ? OfRank(given, 4, "value") : SplitHeads(given, heads);
  };

  std::array<Value, 3> factors;
  Shape starts = {0};
  for (const Input index : {kQuery, kKey, kValue}) {
    Shape shape = (factors[index] = GRANARY_TRY(read(index))).shape;
    shape[1] = heads;
    factors[index] = GRANARY_TRY(WithContext("num_heads", EnsureShape(factors[index], shape)));
    starts.push_back(starts.back() + (shape[3] * heads));
  }
  const std::optional<Value> given = node.OptionalInput(kBias);
  if (!given) return factors;
  const Value bias = GRANARY_TRY(WithContext("bias", EnsureShape(Widened(*given), {starts[3]})));
  for (size_t index = 0; index < (is_cached ? 1 : factors.size()); ++index) {
    Value& factor = factors[index];
    const Result<Value> part = SliceAxis(bias, 0, starts[index], starts[index + 1] - starts[index]);
    factor = GRANARY_TRY(
        Rounded(Widened(factor) + Reshape(part, {heads, 1, factor.shape[3]}), factor.dtype));
  }
  return factors;
}

Result<Value> ImportMultiHeadAttention(NodeReader& node) {
  constexpr size_t kScores = 3;
  std::array<Value, 3> factors = GRANARY_TRY(ReadProjections(node));
  Masking masking{node.OptionalInput(kMask), node.OptionalInput(kAttentionBias), 0,
                  node.WantsOutput(kScores)};
  const std::optional<PastState> past = GRANARY_TRY(ReadPast(node, kPastKey));
  // With this input, the past is a buffer that has room for the new keys and values.
  const std::optional<Value> used = past ? node.OptionalInput(kPastLength) : std::nullopt;
  if (past) {
    masking.past_length =
        GRANARY_TRY(used ? WithContext("past_sequence_length", node.builder.Extent(*used))
                         : (*past)[0].shape[2]);
  }
  for (const Input index : {kKey, kValue}) {
    Value& factor = factors[index];
    const Expr total = masking.past_length + factor.shape[2];
    if (past) {
      const Value& cache = (*past)[index - kKey];
      factor =
          GRANARY_TRY(used ? WriteToCache(cache, factor, Integer(node.builder, masking.past_length))
                           : GrowCache(cache, factor));
    }
    node.SetOutput(index, factor);
    if (used) factor = GRANARY_TRY(SliceAxis(factor, 2, 0, total));
  }

  const AttentionOperands operands = GRANARY_TRY(MaskedOperands(node, factors, masking));
  const DType dtype = factors[kQuery].dtype;
  if (masking.outputs_scores)
    node.SetOutput(kScores, GRANARY_TRY(Rounded(operands.Scores(ScoreStage::kMasked), dtype)));
  return Rounded(JoinHeads(operands.Attend()), dtype);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Attention", 1, 2, ImportAttention,
     "no do_rotary or past_present_share_buffer; no mask of rank 4, or of one column for all keys"},
    {"MultiHeadAttention", 1, 1, ImportMultiHeadAttention,
     "no cache_indirection; if unidirectional, several queries take no more new keys than that",
     ShortFloats::kKept},
});

}  // namespace

OperatorFamily MultiHeadAttentionOperators() {
  return {"Multi-head attention", kOperators, kMicrosoftDomain};
}

}  // namespace granary::onnx_import
