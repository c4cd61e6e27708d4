// GroupQueryAttention. Each sequence of its batch has a length of its own, and its past is either
// exactly the earlier tokens or a buffer with room for more. One graph serves both: the present has
// the larger of the past's extent and the total length. A past that is state, and whose extent is
// not fixed, holds exactly the earlier tokens of every sequence, so there the present only appends
// to it.
#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/key_value_cache.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/microsoft/rotary.h"
#include "compiler/onnx/operators/attention_operands.h"
#include "ir/expr/text.h"
#include "ir/graph/attention.h"

namespace granary::onnx_import {
namespace {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosCache,
  kSinCache,
  kPositionIds,
  kAttentionBias,
  kHeadSink
};

class GroupQueryReader {
 public:
  explicit GroupQueryReader(NodeReader& node) : node_(node), builder_(node.builder) {}

  Result<Value> Run() {
    GRANARY_TRY(RefuseMissingFeatures());
    GRANARY_TRY(ReadProjections());
    GRANARY_TRY(ReadLengths());
    const std::optional<PastState> past = GRANARY_TRY(ReadPast(node_, kPastKey));
    appends_ = past && builder_.state.contains((*past)[0].id) && !(*past)[0].shape[2].AsInteger();
    if (appends_) GRANARY_TRY(RequireFullSequences((*past)[0].shape[2] + keys_.shape[2]));
    GRANARY_TRY(Rotate());
    const Value keys = GRANARY_TRY(Present(past, 0, keys_));
    const Value values = GRANARY_TRY(Present(past, 1, values_));

    AttentionOperands operands =
        GRANARY_TRY(AttentionOperands::Of(queries_, keys, values, ReadAttentionScale(node_)));
    if (!appends_) operands.length = lengths_;
    operands.attributes.zeroes_masked = true;
    operands.attributes.softcap = std::max(node_.Float("softcap", 0), 0.0);
    if (const std::optional<Value> bias = node_.OptionalInput(kAttentionBias))
      GRANARY_TRY(AddAttentionBias(operands, *bias));
    GRANARY_TRY(ReadWindow(operands));
    GRANARY_TRY(ReadSink(operands));
    return Rounded(JoinHeads(operands.Attend()), queries_.dtype);
  }

 private:
  const Expr& Batch() const { return queries_.shape[0]; }
  const Expr& QueryCount() const { return queries_.shape[2]; }

  Status RefuseMissingFeatures() {
    for (const char* name : {"sliding_window_cache", "qk_output", "kv_cache_bit_width"})
      GRANARY_TRY(RefuseFeature(node_, name));
    for (const char* name : {"k_quant_type", "v_quant_type"})
      GRANARY_TRY(node_.Choice(name, {"NONE"}));
    // These matter only with the inputs q_norm_weight and k_norm_weight, which stay unread.
    for (const char* name : {"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"})
      node_.Attribute<float>(name);
    return {};
  }

  Status ReadProjections() {
    const int64_t heads = GRANARY_TRY(node_.RequiredAttribute<int64_t>("num_heads"));
    const int64_t key_heads = GRANARY_TRY(node_.RequiredAttribute<int64_t>("kv_num_heads"));
    if (key_heads < 1 || heads < key_heads || heads > kMaxElements)
      return Mismatch("{} heads of queries cannot share {} of keys", heads, key_heads);
    const std::optional<Value> key = node_.OptionalInput(kKey);
    const std::optional<Value> value = node_.OptionalInput(kValue);
    if (key.has_value() != value.has_value()) return Fail("key and value must come together");
    if (!key) {
      const Value all = GRANARY_TRY(SplitHeads(node_.Input(kQuery), heads + (2 * key_heads)));
      queries_ = GRANARY_TRY(SliceAxis(all, 1, 0, heads));
      keys_ = GRANARY_TRY(SliceAxis(all, 1, heads, key_heads));
      values_ = GRANARY_TRY(SliceAxis(all, 1, heads + key_heads, key_heads));
      return {};
    }
    queries_ = GRANARY_TRY(SplitHeads(node_.Input(kQuery), heads));
    const Value keys = GRANARY_TRY(SplitHeads(*key, key_heads));
    // A layer that reads another layer's cache has no keys of its own.
    const Shape shape = {Batch(), key_heads, keys.shape[2] == 0 ? Expr(0) : QueryCount(),
                         queries_.shape[3]};
    keys_ = GRANARY_TRY(WithContext("key", EnsureShape(keys, shape)));
    values_ = GRANARY_TRY(WithContext("value", EnsureShape(SplitHeads(*value, key_heads), shape)));
    return {};
  }

  Status ReadLengths() {
    const std::optional<Value> last = node_.OptionalInput(kLastPositions);
    const std::optional<Value> total = node_.OptionalInput(kTotalLength);
    if (!last || !total) return Fail("seqlens_k or total_sequence_length is missing");
    total_ = GRANARY_TRY(WithContext("total_sequence_length", builder_.Extent(*total)));
    if (!builder_.Require(LessEqual(QueryCount(), total_)))
      return Mismatch("total_sequence_length is less than the {} queries", Print(QueryCount()));
    // Some exporters keep the axis that they summed the mask over.
    const Result<Value> each = CheckIndices(EnsureShape(Flat(*last), {Batch()}), total_);
    lengths_ = GRANARY_TRY(WithContext("seqlens_k", AlongAxis(each, 0, 4) + 1.0));
    return {};
  }

  Status RequireFullSequences(const Expr& length) {
    const std::string origin = std::exchange(
        builder_.origin, builder_.origin + ", whose mask must be all ones and cover the state");
    GRANARY_TRY(builder_.Require(Equal(length, total_)));
    const Value total = GRANARY_TRY(Integer(builder_, total_));
    for (const auto [reduction, op] :
         {std::pair(Op::kReduceMin, Op::kMin), std::pair(Op::kReduceMax, Op::kMax)}) {
      const Expr given = builder_.NewVariable("unmasked");
      const Result<Value> extreme = Apply(reduction, {Flat(lengths_)}, {.axes = {0}});
      GRANARY_TRY(builder_.Bind(given, GRANARY_TRY(Apply(op, {extreme, total}))));
      GRANARY_TRY(builder_.Require(Equal(given, total_)));
    }
    builder_.origin = origin;
    lengths_ = GRANARY_TRY(Broadcast(total, {Batch(), 1, 1, 1}));
    return {};
  }

  // Returns the position of the first of `count` new tokens. They end their sequence, unless they
  // are a prompt that is padded on the right.
  Result<Value> StartOf(const Expr& count) const {
    return Apply(Op::kMax, {lengths_ - Integer(builder_, count), 0.0});
  }

  Result<Value> RotaryPositions(const std::optional<Value>& given) const {
    const Result<Value> steps = Iota(builder_, QueryCount());
    if (!given) return Reshape(StartOf(QueryCount()), {Batch(), 1}) + steps;
    const Value ids = GRANARY_TRY(EnsureShape(*given, {Batch(), QueryCount()}));
    // The whole batch of a first prompt counts on from the first element.
    const Result<Value> counted = Take(Flat(ids), Integer(builder_, 0)) + steps;
    return IfLess(Integer(builder_, QueryCount()), Integer(builder_, total_), ids, counted);
  }

  Status Rotate() {
    const std::optional<Value> cos_cache = node_.OptionalInput(kCosCache);
    const std::optional<Value> sin_cache = node_.OptionalInput(kSinCache);
    const std::optional<Value> ids = node_.OptionalInput(kPositionIds);
    const bool is_interleaved = node_.Flag("rotary_interleaved");
    if (!node_.Flag("do_rotary")) return {};
    if (!cos_cache || !sin_cache) return Fail("do_rotary needs cos_cache and sin_cache");
    const Rotation rotation = GRANARY_TRY(Rotation::At(
        WithContext("position_ids", RotaryPositions(ids)), *cos_cache, *sin_cache, is_interleaved));
    queries_ = GRANARY_TRY(rotation.Rotate(queries_));
    if (keys_.shape[2] != 0) keys_ = GRANARY_TRY(rotation.Rotate(keys_));
    return {};
  }

  // Writes `rows` after each sequence's past, and sets that as an output. Returns its rows up to
  // the total length.
  Result<Value> Present(const std::optional<PastState>& past, size_t half, const Value& rows) {
    if (appends_) {
      Value present = GRANARY_TRY(GrowCache((*past)[half], rows));
      node_.SetOutput(1 + half, present);
      return present;
    }
    const Expr capacity = past ? (*past)[half].shape[2] : Expr(0);
    if (!builder_.Require(LessEqual(total_, capacity + rows.shape[2]))) {
      return Fail("total_sequence_length is more than the past and the new tokens together");
    }
    Value present = rows;
    if (past) {
      Attributes pad{.before = Shape(4, 0), .after = Shape(4, 0)};
      pad.after[2] = Greatest(capacity, total_) - capacity;
      const Value padded = GRANARY_TRY(Apply(Op::kPad, {(*past)[half], 0.0}, pad));
      Shape shape = padded.shape;
      shape[0] = Batch();
      const Result<Value> starts = StartOf(rows.shape[2]);
      // As in ONNX Runtime, the rows that hold no token are zeros.
      const Result<Value> earlier =
          IfLess(IotaAlong(builder_, shape, 2), starts,
                 WithContext("the past", EnsureShape(padded, shape)), 0.0);
      present = GRANARY_TRY(WriteToCache(earlier, rows, starts));
    }
    node_.SetOutput(1 + half, present);
    return SliceAxis(present, 2, 0, total_);
  }

  // The attribute counts the query's own position, and the primitive's window does not.
  Status ReadWindow(AttentionOperands& operands) const {
    const int64_t size = std::min(node_.Int("local_window_size", -1), kMaxElements);
    const bool is_causal = node_.Flag("causal", true);
    if (size != -1 && (size < 1 || !is_causal)) {
      return Fail("local_window_size={} is not supported with causal={:d}", size, is_causal);
    }
    if (!is_causal) return {};
    operands.attributes.window = {size == -1 ? kUnboundedWindow : size - 1, 0};
    operands.offset = GRANARY_TRY(StartOf(QueryCount()));
    return {};
  }

  // A smooth softmax is one whose sink is 0.
  Status ReadSink(AttentionOperands& operands) const {
    const bool is_smooth = node_.Int("smooth_softmax", 0) == 1;
    if (const std::optional<Value> sink = node_.OptionalInput(kHeadSink)) {
      operands.sink =
          GRANARY_TRY(WithContext("head_sink", Widened(PerChannel(*sink, operands.queries))));
    } else if (is_smooth) {
      operands.sink = GRANARY_TRY(Number(builder_, operands.queries.dtype, 0));
    }
    return {};
  }

  NodeReader& node_;
  GraphBuilder& builder_;
  Value queries_;  // All three are [batch, heads, new tokens, size].
  Value keys_;
  Value values_;
  Expr total_;     // No sequence is longer than this.
  Value lengths_;  // Each sequence's length with its new tokens, as i64 [batch, 1, 1, 1].
  bool appends_ = false;
};

Result<Value> ImportGroupQueryAttention(NodeReader& node) { return GroupQueryReader(node).Run(); }

constexpr auto kOperators = std::to_array<Operator>({
    {"GroupQueryAttention", 1, 1, ImportGroupQueryAttention,
     "no quantised cache, sliding_window_cache, qk_output, q_norm_weight or query_seqlens",
     ShortFloats::kKept},
});

}  // namespace

OperatorFamily GroupQueryAttentionOperators() {
  return {"Grouped-query attention", kOperators, kMicrosoftDomain};
}

}  // namespace granary::onnx_import
