// T5's attention bias, which is looked up by the distance from a query to a key.
#include <array>
#include <cmath>

#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"

namespace granary::onnx_import {
namespace {

// The first half of the buckets hold one distance each. The others grow geometrically up to
// `max_distance`, and the last takes all that lie beyond.
Result<Value> BucketsOf(const Result<Value>& distances, int64_t buckets, int64_t max_distance) {
  const int64_t singles = buckets / 2;
  if (singles < 1 || max_distance <= singles)
    return Fail("max_distance={} does not suit {} buckets", max_distance, buckets);
  // A distance that lies exactly on a bucket's edge must not be rounded into the one before.
  constexpr double kNudge = 1e-9;
  const auto first = static_cast<double>(singles);
  const double density =
      static_cast<double>(buckets - singles) / std::log(static_cast<double>(max_distance) / first);
  const Result<Value> real = Cast(distances, DType::kF64);
  const Result<Value> far = (Apply(Op::kLog, {real / first}) * density) + (first + kNudge);
  const auto last = static_cast<double>(buckets - 1);
  return Cast(IfLess(real, first, real, Apply(Op::kMin, {far, last})), DType::kI64);
}

Result<Value> ImportRelativePositionBias(NodeReader& node) {
  GraphBuilder& builder = node.builder;
  const Value table = GRANARY_TRY(OfRank(node.Input(0), 2, "bias_table"));
  const Expr queries = GRANARY_TRY(WithContext("query_length", builder.Extent(node.Input(1))));
  const Expr keys = GRANARY_TRY(WithContext("key_length", builder.Extent(node.Input(2))));
  if (!builder.Require(Equal(queries, keys)))
    return Fail("a key_length other than query_length is not supported");
  const int64_t rows = GRANARY_TRY(RequireStatic(table.shape[0], "the number of buckets"));
  const bool is_bidirectional = node.Flag("is_bidirectional");
  const int64_t each_way = is_bidirectional ? rows / 2 : rows;
  const int64_t max_distance = GRANARY_TRY(node.RequiredAttribute<int64_t>("max_distance"));

  const Result<Value> positions = Iota(builder, queries);
  const Result<Value> ahead = positions - AlongAxis(positions, 0, 2);
  Result<Value> buckets =
      Take(BucketsOf(positions, each_way, max_distance), Apply(Op::kAbs, {ahead}));
  if (is_bidirectional)
    buckets = IfLess(0.0, ahead, buckets + static_cast<double>(each_way), buckets);
  // The table's shape is [buckets, heads], but its elements are in column-major order.
  return Take(Reshape(table, {1, table.shape[1], rows}), buckets, 2);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"RelativePositionBias", 1, 3, ImportRelativePositionBias, "as many keys as queries",
     ShortFloats::kKept},
});

}  // namespace

OperatorFamily RelativePositionOperators() {
  return {"Relative positions", kOperators, kMicrosoftDomain};
}

}  // namespace granary::onnx_import
