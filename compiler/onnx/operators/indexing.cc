// Operators that pick or join parts of tensors.
#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

Result<Value> ImportConcat(NodeReader& node) {
  const std::vector<Value> parts = GRANARY_TRY(node.AllInputs());
  const int64_t given = GRANARY_TRY(node.RequiredAttribute<int64_t>("axis"));
  const int64_t axis = GRANARY_TRY(ResolveAxis(given, parts[0].rank()));
  if (parts.size() == 1) return parts[0];
  return Apply(Op::kConcat, {parts.begin(), parts.end()}, {.axis = axis});
}

// A scalar index that is known at compile time turns the gather into a view.
Result<Value> ImportGather(NodeReader& node) {
  const Value x = node.Input(0);
  const Value indices = node.Input(1);
  const int64_t axis = GRANARY_TRY(node.Axis(0, x.rank()));
  if (indices.rank() != 0 || !node.builder.IsKnown(indices)) {
    return Apply(Op::kGather, {x, indices}, {.axis = axis});
  }
  const int64_t index = GRANARY_TRY(node.KnownInts(1, "index"))[0];
  const Expr& extent = x.shape[axis];
  const int64_t needed = index < 0 ? -(index + 1) : index;
  if (needed >= kMaxElements || !node.builder.Require(Less(needed, extent))) {
    return Mismatch("index {} is out of range for extent {}", index, Print(extent));
  }
  return RemoveAxes(SliceAxis(x, axis, index < 0 ? extent + index : index, 1), {axis});
}

Result<Value> ImportGatherElements(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t axis = GRANARY_TRY(node.Axis(0, x.rank()));
  return Apply(Op::kGatherElements, {x, node.Input(1)}, {.axis = axis});
}

Result<Value> ImportGatherNd(NodeReader& node) {
  const Value x = node.Input(0);
  const Value indices = node.Input(1);
  const int64_t batch_rank = node.Int("batch_dims", 0);
  if (batch_rank < 0 || batch_rank >= std::min(x.rank(), indices.rank())) {
    return Mismatch("batch_dims={} does not suit shapes {} and {}", batch_rank, Print(x.shape),
                    Print(indices.shape));
  }
  GRANARY_TRY(RequireStatic(indices.shape.back(), "the last axis of the indices"));
  Shape shape = indices.shape;
  std::copy_n(x.shape.begin(), batch_rank, shape.begin());
  return Apply(Op::kGatherNd, {x, EnsureShape(indices, shape)}, {.axis = batch_rank});
}

Result<Value> ImportTrilu(NodeReader& node) {
  const Value x = node.Input(0);
  if (x.rank() < 2) return Mismatch("the input has rank {}, and so is no matrix", x.rank());
  const Result<Value> rows = AlongAxis(Iota(node.builder, x.shape[x.rank() - 2]), 0, 2);
  const Result<Value> diagonals = Iota(node.builder, x.shape.back()) - rows;
  const std::optional<Value> given = node.OptionalInput(1);
  const Operand edge = given ? Operand(ConstantIfKnown(Reshape(*given, {}))) : Operand(0.0);
  return node.Flag("upper", true) ? IfLess(diagonals, edge, 0.0, x)
                                  : IfLess(edge, diagonals, 0.0, x);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Concat", 6, 1, ImportConcat, "", ShortFloats::kKept},
    {"Gather", 6, 2, ImportGather, "", ShortFloats::kKept},
    {"GatherElements", 11, 2, ImportGatherElements, "", ShortFloats::kKept},
    {"GatherND", 11, 2, ImportGatherNd, "", ShortFloats::kKept},
    {"Trilu", 14, 1, ImportTrilu, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily IndexingOperators() { return {"Indexing", kOperators}; }

}  // namespace granary::onnx_import
