// The two layers of models such as Gated DeltaNet and Mamba, which carry a state of fixed size from
// one call to the next instead of a cache that grows.
#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/activation.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/sliding_window.h"

namespace granary::onnx_import {
namespace {

// Returns input `index`, widened and with the shape `shape`, or zeros if it is omitted.
Result<Value> ReadState(NodeReader& node, size_t index, DType dtype, const Shape& shape) {
  const std::optional<Value> past = node.OptionalInput(index);
  return past ? WithContext("past_state", EnsureShape(Widened(*past), shape))
              : Broadcast(Number(node.builder, dtype, 0), shape);
}

Result<Value> ImportCausalConvWithState(NodeReader& node) {
  const Value x = node.Input(0);
  const Value weight = node.Input(1);
  if (x.rank() != 3 || weight.rank() != 3)
    return Mismatch("its input and its weight must have rank 3");
  const int64_t channels = GRANARY_TRY(RequireStatic(weight.shape[0], "the weight's channels"));
  const int64_t taps = GRANARY_TRY(RequireStatic(weight.shape[2], "the window"));
  const int64_t dilation = node.opset < 29 ? 1 : node.Int("dilation", 1);
  if (taps < 1 || dilation < 1 || dilation > kMaxElements / taps)
    return Fail("a window of {} with dilation {} is not supported", taps, dilation);

  const Expr& length = x.shape[2];
  const int64_t history = (taps - 1) * dilation;
  const Value joined =
      GRANARY_TRY(Apply(Op::kConcat,
                        {ReadState(node, 3, x.dtype, {x.shape[0], channels, history}),
                         EnsureShape(x, {x.shape[0], channels, length})},
                        {.axis = 2}));
  node.SetOutput(1, GRANARY_TRY(SliceAxis(joined, 2, length, history)));

  // One element of padding lets the window fit even if the input is empty.
  const Value convolved = GRANARY_TRY(ChannelsFirst(Apply(
      Op::kConv, {ChannelsLast(joined), Transpose(weight, {2, 1, 0})},
      {.steps = {1}, .dilations = {dilation}, .before = {0}, .after = {1}, .groups = channels})));
  Value y = GRANARY_TRY(SliceAxis(convolved, 2, 0, length));
  if (const std::optional<Value> bias = node.OptionalInput(2))
    y = GRANARY_TRY(y + PerChannel(*bias, y));
  if (GRANARY_TRY(node.Choice("activation", {"none", "silu", "swish"})) == "none") return y;
  return Swish(y, 1);
}

// Each head of keys is shared by one or more heads of queries, or by one or more of values.
struct Heads {
  int64_t queries;
  int64_t keys;
  int64_t values;
};

Result<Heads> ReadHeads(NodeReader& node) {
  const int64_t queries = GRANARY_TRY(node.RequiredAttribute<int64_t>("q_num_heads"));
  const int64_t keys = GRANARY_TRY(node.RequiredAttribute<int64_t>("kv_num_heads"));
  const int64_t values = node.opset < 29 ? 0 : node.Int("v_num_heads", 0);
  const auto shares_keys = [&](int64_t heads) {
    return keys > 0 && heads > 0 && heads <= kMaxElements && heads % keys == 0;
  };
  if (!shares_keys(queries) || (values != 0 && (queries != keys || !shares_keys(values))))
    return Mismatch("{} heads of queries and {} of values cannot share {} of keys", queries, values,
                    keys);
  return Heads{queries, keys, values == 0 ? keys : values};
}

// Unpacks input `index`, [batch, time, heads * width], into [time, batch, groups, heads / groups,
// width]. The query gives the batch and the time.
Result<Value> ReadSequence(NodeReader& node, size_t index, int64_t groups, int64_t heads) {
  const std::optional<Value> packed = node.OptionalInput(index);
  if (!packed) return Fail("input {} is missing, and the update_rule needs it", index);
  if (packed->rank() != 3)
    return Mismatch("input {} has rank {} instead of 3", index, packed->rank());
  const Shape query = node.Input(0).shape;
  const Expr width = FloorDiv(packed->shape[2], heads);
  const Result<Value> fitted =
      WithContext(Format("input {}", index),
                  EnsureShape(Widened(*packed), {query[0], query[1], width * heads}));
  return Transpose(Reshape(fitted, {query[0], query[1], groups, heads / groups, width}),
                   {1, 0, 2, 3, 4});
}

// The state is [batch, key heads, value heads for each, key width, value width], so that heads
// share their keys and their states by broadcasting.
Result<Value> ImportLinearAttention(NodeReader& node) {
  const Heads heads = GRANARY_TRY(ReadHeads(node));
  const std::string rule =
      GRANARY_TRY(node.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"}));
  node.Attribute<int64_t>("chunk_size");  // It is a hint, which changes no result.
  const Value queries = GRANARY_TRY(ReadSequence(node, 0, heads.keys, heads.queries));
  const Expr& time = queries.shape[0];
  const Expr& batch = queries.shape[1];
  const Expr& key_width = queries.shape[4];
  const Value keys = GRANARY_TRY(EnsureShape(ReadSequence(node, 1, heads.keys, heads.keys),
                                             {time, batch, heads.keys, 1, key_width}));
  const Value values = GRANARY_TRY(ReadSequence(node, 2, heads.keys, heads.values));
  const Expr& value_width = values.shape[4];
  const Shape per_head = {time, batch, heads.keys, heads.values / heads.keys};

  std::optional<Value> decays;
  if (rule.starts_with("gated")) {
    decays = GRANARY_TRY(
        BroadcastableTo(Apply(Op::kExp, {ReadSequence(node, 4, heads.keys, heads.values)}),
                        ConcatShapes({per_head, {key_width}})));
  }
  std::optional<Value> rates;
  if (rule.ends_with("delta")) {
    const Value shared = GRANARY_TRY(ReadSequence(node, 5, 1, 1));
    rates = GRANARY_TRY(Reshape(Broadcast(shared, {time, batch, 1, 1, heads.values}),
                                ConcatShapes({per_head, {1}})));
  }

  const Shape state_shape = {batch, heads.values, key_width, value_width};
  const Value initial =
      GRANARY_TRY(Reshape(ReadState(node, 3, queries.dtype, state_shape),
                          {batch, heads.keys, per_head[3], key_width, value_width}));
  const bool keeps_states = node.opset >= 29 && node.WantsOutput(2);
  const auto step = [&](const Value& iteration, const Values& carried) -> Result<Values> {
    const auto row = [&](const Value& sequence) {
      return InsertAxes(AtIteration(sequence, iteration), {3});
    };
    const auto column = [&](const Value& sequence) {
      return InsertAxes(AtIteration(sequence, iteration), {4});
    };
    const Result<Value> decayed = decays ? carried[0] * column(*decays) : carried[0];
    Result<Value> update = row(values);
    if (rates) update = (update - Apply(Op::kMatMul, {row(keys), decayed})) * row(*rates);
    const Value state = GRANARY_TRY(decayed + (column(keys) * update));
    Values results = {state, GRANARY_TRY(Apply(Op::kMatMul, {row(queries), state}))};
    if (keeps_states) results.push_back(state);
    return results;
  };
  const Values results = GRANARY_TRY(Scan(node.builder, time, {initial}, step));

  const auto batch_first = [&](const Value& stacked) {
    return Transpose(stacked, {1, 0, 2, 3, 4, 5});
  };
  const DType state_type = node.OptionalInput(3).value_or(node.Input(0)).dtype;
  node.SetOutput(1, GRANARY_TRY(Rounded(Reshape(results[0], state_shape), state_type)));
  if (keeps_states) {
    const Shape shape = {batch, time, heads.values, key_width, value_width};
    node.SetOutput(2, GRANARY_TRY(Rounded(Reshape(batch_first(results[2]), shape), state_type)));
  }
  const double given = node.Float("scale", 0);
  const Result<Value> scale =
      given != 0 ? Number(node.builder, queries.dtype, given)
                 : 1.0 / Apply(Op::kSqrt, {Integer(node.builder, key_width, queries.dtype)});
  const Expr width = value_width * std::max(heads.queries, heads.values);
  return Rounded(Reshape(batch_first(results[1]), {batch, time, width}) * scale,
                 node.Input(0).dtype);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"CausalConvWithState", 27, 2, ImportCausalConvWithState, "the weight has fixed extents"},
    {"LinearAttention", 27, 3, ImportLinearAttention, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily LinearAttentionOperators() { return {"Linear attention", kOperators}; }

}  // namespace granary::onnx_import
