#include "compiler/passes/integer_products.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/passes/decoding.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"
#include "ir/expr/arithmetic.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

// A sum of this many products of centered bytes cannot overflow an i32.
constexpr int64_t kMaxExactDepth = std::numeric_limits<int32_t>::max() / (255 * 255);

bool IsProduct(const Node& node) { return node.op == Op::kMatMul || node.op == Op::kConv; }

// Returns the extents of the right factor that a sum runs over.
std::span<const Expr> DepthsOf(const Rewriter& graph, const Node& product) {
  const std::span<const Expr> right = graph.ShapeOf(product.inputs[1]);
  return product.op == Op::kConv ? right.first(right.size() - 1) : right.last(2).first(1);
}

NodeId AddInteger(Rewriter& graph, DType dtype, int64_t value) {
  std::string bytes(ByteSize(dtype), 0);
  WriteScalar(dtype, bytes.data(), 0, Narrow(dtype, {value}));
  return graph.Add({.op = Op::kConstant, .data = {dtype, {}, SharedBytes::Own(std::move(bytes))}});
}

NodeId AddCast(Rewriter& graph, NodeId x, DType dtype) {
  return graph[x].info.dtype == dtype ? x : graph.Add(Op::kCast, {x}, {.dtype = dtype});
}

bool IsZero(const Node& node) {
  return node.op == Op::kConstant && HasOneElement(node.info.shape) &&
         ReadScalar(node.info.dtype, node.data.bytes.view, 0).integer == 0;
}

// Returns the factor as a decoding of the kind `op` whose bytes have its own shape, and whose other
// inputs are the same for all the terms of a sum. Returns null if it is none.
const Node* AsDecodedBytes(Rewriter& graph, const Node& product, size_t side, Op op) {
  const std::optional<NodeId> id = DecodeLast(graph, product.inputs[side]);
  if (!id || graph[*id].op != op) return nullptr;
  const Node& decoding = graph[*id];
  const StructInfo& bytes = graph[decoding.inputs[0]].info;
  const bool suits =
      IsByte(bytes.dtype) && bytes.shape == decoding.info.shape &&
      graph[decoding.inputs.back()].info.dtype == bytes.dtype &&
      std::ranges::all_of(std::span(decoding.inputs).subspan(1), [&](NodeId parameter) {
        return IsSameForAllTerms(product, side, graph.ShapeOf(parameter));
      });
  return suits ? &decoding : nullptr;
}

std::optional<NodeId> RecognizeProduct(Rewriter& graph, const Node& node) {
  if (!IsProduct(node) ||
      StaticCount(DepthsOf(graph, node)).value_or(kMaxElements) > kMaxExactDepth)
    return std::nullopt;
  std::vector<NodeId> factors;
  std::vector<NodeId> scales;
  for (const size_t side : {0, 1}) {
    const Node* dequantize = AsDecodedBytes(graph, node, side, Op::kDequantize);
    if (dequantize == nullptr || !IsElementwiseDequantize(*dequantize)) return std::nullopt;
    factors.push_back(graph.Add(Op::kCenter, {dequantize->inputs[0], dequantize->inputs[2]}));
    scales.push_back(dequantize->inputs[1]);
  }
  const NodeId sums = AddCast(graph, graph.AddLike(node, factors), DType::kF32);
  return graph.Add(Op::kMul, {sums, graph.Add(Op::kMul, scales)});
}

std::optional<NodeId> Expand(Rewriter& graph, const Node& node) {
  if (!IsElementwiseDequantize(node) || graph.IsFixed(node.inputs[0])) return std::nullopt;
  NodeId steps = AddCast(graph, node.inputs[0], DType::kF32);
  if (!IsZero(graph[node.inputs[2]]))
    steps = graph.Add(Op::kSub, {steps, AddCast(graph, node.inputs[2], DType::kF32)});
  return graph.Add(Op::kMul, {steps, node.inputs[1]});
}

// The inputs of a center.
struct Bytes {
  NodeId bytes;
  NodeId zero_point;
};

// Converts between u8 and i8 by an offset of 128, which leaves the differences as they are.
Bytes AddAs(Rewriter& graph, const Node& center, DType dtype) {
  const auto convert = [&](NodeId x) {
    if (graph[x].info.dtype == dtype) return x;
    const NodeId flipped = graph.Add(Op::kXor, {x, AddInteger(graph, graph[x].info.dtype, 0x80)});
    return graph.Add(Op::kBitCast, {flipped}, {.dtype = dtype});
  };
  const NodeId bytes = convert(center.inputs[0]);
  return {bytes, convert(center.inputs[1])};
}

NodeId AddZeroRows(Rewriter& graph, NodeId right, int64_t count) {
  if (count == 0) return right;
  const StructInfo& info = graph[right].info;
  Attributes padding{.before = Shape(info.rank()), .after = Shape(info.rank())};
  padding.after.end()[-2] = count;
  return graph.Add(Op::kPad, {right, AddInteger(graph, info.dtype, 0)}, padding);
}

// Returns the product of the bytes themselves, with `extra` more terms along the depth. All padding
// of the left factor holds its zero point.
NodeId AddByteProduct(Rewriter& graph, const Node& product, Bytes left, NodeId right,
                      int64_t extra) {
  Attributes attributes = product.attributes;
  const size_t rank = graph.ShapeOf(left.bytes).size();
  Attributes padding{.before = Shape(rank), .after = Shape(rank)};
  for (size_t axis = 0; axis < attributes.before.size(); ++axis) {
    padding.before[axis + 1] = std::exchange(attributes.before[axis], 0);
    padding.after[axis + 1] = std::exchange(attributes.after[axis], 0);
  }
  padding.after.back() = extra;
  if (padding.before != Shape(rank) || padding.after != Shape(rank))
    left.bytes = graph.Add(Op::kPad, {left.bytes, AddReshape(graph, left.zero_point, {})}, padding);
  return graph.Add(product.op, {left.bytes, right}, attributes);
}

// Returns the sums of a factor's own elements, which broadcast against the product.
NodeId AddSumOfTerms(Rewriter& graph, const Node& product, size_t side, NodeId factor) {
  const int64_t rank = graph[factor].info.rank();
  const std::span<const Expr> depths = DepthsOf(graph, product);
  std::vector<int64_t> axes{rank - 1};
  if (side == 1) {
    axes.resize(depths.size());
    std::ranges::iota(axes, rank - 1 - std::ssize(depths));
  }
  const NodeId sums = graph.Add(Op::kReduceSum, {factor}, {.axes = axes});
  if (product.op == Op::kMatMul || side == 1) return sums;
  Attributes pool = product.attributes;
  pool.window = StaticExtents(depths.first(depths.size() - 1)).value();
  const Shape none(pool.window.size());
  if (HasOneElement(ToShape(pool.window)) && HasOneElement(ToShape(pool.steps)) &&
      pool.before == none && pool.after == none)
    return sums;
  return graph.Add(Op::kSumPool, {sums}, pool);
}

std::optional<NodeId> MultiplyBytes(bool mixes_signs, Rewriter& graph, const Node& node) {
  if (!IsProduct(node) || node.info.dtype != DType::kI32 || node.attributes.groups != 1 ||
      !graph.IsFixed(node.inputs[1])) {
    return std::nullopt;
  }
  const Node* left = AsDecodedBytes(graph, node, 0, Op::kCenter);
  const Node* right = AsDecodedBytes(graph, node, 1, Op::kCenter);
  if (left == nullptr || right == nullptr) return std::nullopt;
  const int64_t depth = DepthsOf(graph, node).back().AsInteger().value();
  const int64_t extra =
      (CeilQuotient(depth, DotLength(DType::kU8)) * DotLength(DType::kU8)) - depth;
  // A pad has one fill value, and should not multiply the work.
  if (extra > 0 && (extra > depth || !HasOneElement(graph.ShapeOf(left->inputs[1]))))
    return std::nullopt;
  const DType own = graph[right->inputs[0]].info.dtype;
  const auto [a, p] = AddAs(graph, *left, mixes_signs ? DType::kU8 : own);
  const auto [weights, q] = AddAs(graph, *right, mixes_signs ? DType::kI8 : own);
  const NodeId b = AddZeroRows(graph, weights, extra);

  NodeId sums = AddByteProduct(graph, node, {a, p}, b, extra);
  const auto wide = [&](NodeId x) { return AddCast(graph, x, DType::kI32); };
  const auto subtract_product = [&](NodeId x, NodeId y) {
    sums = graph.Add(Op::kSub, {sums, graph.Add(Op::kMul, {x, y})});
  };
  NodeId centered = wide(a);
  if (!IsZero(graph[p])) {
    const NodeId wide_p = wide(p);
    subtract_product(wide_p, AddSumOfTerms(graph, node, 1, wide(b)));
    centered = graph.Add(Op::kSub, {centered, wide_p});
  }
  if (!IsZero(graph[q])) {
    const NodeId row_sums = AddSumOfTerms(graph, node, 0, centered);
    subtract_product(row_sums, wide(q));
  }
  return sums;
}

}  // namespace

Function RecognizeIntegerProducts(Function function) {
  return Rewriter::Apply(std::move(function), RecognizeProduct);
}

Function ExpandDequantize(Function function) {
  return Rewriter::Apply(std::move(function), Expand);
}

Function MultiplyMixedBytes(Function function) {
  return Rewriter::Apply(std::move(function), std::bind_front(MultiplyBytes, true));
}

Function MultiplyLikeBytes(Function function) {
  return Rewriter::Apply(std::move(function), std::bind_front(MultiplyBytes, false));
}

}  // namespace granary
