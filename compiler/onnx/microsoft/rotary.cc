#include "compiler/onnx/microsoft/rotary.h"

#include <array>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/attention_operands.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {

Result<Rotation> Rotation::At(const Result<Value>& positions, const Value& cos_cache,
                              const Value& sin_cache, bool is_interleaved) {
  const Shape shape = GRANARY_TRY(OfRank(cos_cache, 2, "cos_cache")).shape;
  const Result<Value> rows = InsertAxes(CheckIndices(positions, shape[0]), {1});
  Rotation rotation;
  rotation.cosines_ = GRANARY_TRY(Widened(Take(cos_cache, rows)));
  rotation.sines_ =
      GRANARY_TRY(Widened(Take(WithContext("sin_cache", EnsureShape(sin_cache, shape)), rows)));
  rotation.is_interleaved_ = is_interleaved;
  return rotation;
}

Result<Value> Rotation::Rotate(const Value& x) const {
  const Expr& pairs = cosines_.shape[3];
  const Expr width = Simplify(pairs * 2);
  if (!x.builder->Require(LessEqual(width, x.shape[3]))) {
    return Mismatch("cos_cache has {} columns, too many for heads of size {}", Print(pairs),
                    Print(x.shape[3]));
  }
  const Value wide = GRANARY_TRY(Widened(x));
  const Value front = GRANARY_TRY(SliceAxis(wide, 3, 0, width));
  // Either way, the pairs' first and second elements become the halves of the last axis.
  const Shape paired = {x.shape[0], x.shape[1], x.shape[2], pairs, 2};
  const Value halves = GRANARY_TRY(is_interleaved_ ? Reshape(front, paired) : front);
  const int64_t last = halves.rank() - 1;
  const Expr half = is_interleaved_ ? Expr(1) : pairs;
  const Result<Value> real = SliceAxis(halves, last, 0, half);
  const Result<Value> imaginary = SliceAxis(halves, last, half, half);
  const Result<Value> cos = InsertAxes(cosines_, AxisRange(4, halves.rank()));
  const Result<Value> sin = InsertAxes(sines_, AxisRange(4, halves.rank()));
  Result<Value> rotated = Reshape(
      Apply(Op::kConcat, {(real * cos) - (imaginary * sin), (imaginary * cos) + (real * sin)},
            {.axis = last}),
      front.shape);
  if (width != x.shape[3]) {
    const Result<Value> rest = SliceAxis(wide, 3, width, x.shape[3] - width);
    rotated = EnsureShape(Apply(Op::kConcat, {rotated, rest}, {.axis = 3}), x.shape);
  }
  return Rounded(rotated, x.dtype);
}

namespace {

// Returns the input as [batch, heads, sequence, size]. Without num_heads, the tables' `width` is
// the size of a head.
Result<Value> ReadHeads(NodeReader& node, const Expr& width) {
  Value x = node.Input(0);
  const int64_t heads = node.Int("num_heads", 0);
  if (x.rank() == 4) return x;
  if (heads != 0) return SplitHeads(x, heads);
  const Expr columns = GRANARY_TRY(OfRank(x, 3, "the input")).shape[2];
  const Ints sizes = GRANARY_TRY(RequireStatic({columns, width}, "the size of a head"));
  return SplitHeads(x, sizes[1] == 0 ? 0 : sizes[0] / sizes[1]);
}

Result<Value> ImportRotaryEmbedding(NodeReader& node) {
  GRANARY_TRY(RefuseFeature(node, "is_packed_batching"));
  if (node.Float("scale", 1) != 1) return Fail("a scale other than 1 is not supported");
  const Value cos_cache = GRANARY_TRY(OfRank(node.Input(2), 2, "cos_cache"));
  const Expr width = Simplify(cos_cache.shape[1] * 2);
  const Value x = GRANARY_TRY(ReadHeads(node, width));
  const int64_t given = node.Int("rotary_embedding_dim", 0);
  const Expr rotated = given > 0 ? Expr(given) : x.shape[3];
  if (!node.builder.Require(Equal(width, rotated))) {
    return Fail("cos_cache of shape {} is not supported for rotating {} elements",
                Print(cos_cache.shape), Print(rotated));
  }

  // A single position is that of the first token.
  const Value ids = node.Input(1);
  const Result<Value> positions = WithContext(
      "position_ids", ids.rank() < 2 ? Reshape(ids, {1, 1}) + Iota(node.builder, x.shape[2])
                                     : EnsureShape(ids, {x.shape[0], x.shape[2]}));
  const Rotation rotation =
      GRANARY_TRY(Rotation::At(positions, cos_cache, node.Input(3), node.Flag("interleaved")));
  return node.Input(0).rank() == 4 ? rotation.Rotate(x) : JoinHeads(rotation.Rotate(x));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"RotaryEmbedding", 1, 4, ImportRotaryEmbedding,
     "no is_packed_batching or scale; the tables have one column for each rotated pair",
     ShortFloats::kKept},
});

}  // namespace

OperatorFamily RotaryOperators() { return {"Rotary embedding", kOperators, kMicrosoftDomain}; }

}  // namespace granary::onnx_import
