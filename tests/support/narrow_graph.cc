#include "tests/support/narrow_graph.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph/block_coding.h"

namespace granary {
namespace {

using enum DType;
using Sizes = std::vector<int64_t>;

class NarrowGraphMaker {
 public:
  NarrowGraphMaker(uint32_t seed, bool has_views) : random_(seed), has_views_(has_views) {}

  RandomGraph Run(uint32_t kind) && {
    switch (kind % 8) {
      case 0:
        return Finish(Product(&NarrowGraphMaker::FloatInput, &NarrowGraphMaker::ShortFloats));
      case 1:
      case 2:
        return Finish(Product(&NarrowGraphMaker::FloatInput, &NarrowGraphMaker::Blocks));
      case 3:
      case 4:
        return Finish(ProductOfBytesAndBlocks());
      case 5:
        return Finish(
            Product(&NarrowGraphMaker::CenteredInput, &NarrowGraphMaker::CenteredWeights));
      case 6:
        return Finish(
            Product(&NarrowGraphMaker::DequantizedInput, &NarrowGraphMaker::DequantizedWeights));
      default:
        return Finish(Gather());
    }
  }

 private:
  using Maker = NodeId (NarrowGraphMaker::*)(const Sizes& shape);

  int64_t Between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  template <typename T>
  T OneOf(std::initializer_list<T> options) {
    return options.begin()[Between(0, std::ssize(options) - 1)];
  }

  static TensorData Tabulate(DType dtype, const Sizes& shape,
                             const std::function<double(int64_t)>& element) {
    const int64_t count = std::ranges::fold_left(shape, int64_t{1}, std::multiplies());
    std::string bytes(count * ByteSize(dtype), 0);
    for (int64_t i = 0; i < count; ++i)
      WriteScalar(dtype, bytes.data(), i, ConvertScalar(kF64, dtype, Scalar::Real(element(i))));
    return {dtype, shape, SharedBytes::Own(std::move(bytes))};
  }

  // In some tensors half the bytes are the least or the greatest, at which a 16-bit sum would
  // saturate. In others nearly all are within seven bits, and just safe.
  TensorData Random(DType dtype, const Sizes& shape) {
    const bool is_moderate = OneIn(3);
    return Tabulate(dtype, shape, [&](int64_t) {
      if (IsFloat(dtype)) return OneIn(8) ? 0 : static_cast<double>(Between(-999, 999)) / 999;
      const int64_t extreme = OneIn(2) ? OneOf({0, 255}) : Between(0, 255);
      const int64_t byte = is_moderate ? 128 + (OneOf({-1, 1}) * (OneIn(60) ? 65 : 64)) : extreme;
      return static_cast<double>(IsSigned(dtype) ? byte - 128 : byte);
    });
  }

  NodeId Add(Op op, std::vector<NodeId> inputs, Attributes attributes = {}) {
    return Must(graph_.function.Add({op, std::move(inputs), std::move(attributes)}));
  }
  NodeId Weight(DType dtype, const Sizes& shape) {
    return Must(graph_.function.Add({.op = Op::kWeight, .data = Random(dtype, shape)}));
  }
  NodeId Input(TensorData data) {
    Shape shape = ToShape(data.shape);
    const size_t rows = shape.size() - 2;
    if (OneIn(2)) shape[rows] = Expr::Variable("rows");
    graph_.arguments.push_back(std::move(data));
    return Add(Op::kParameter, {}, {.dtype = graph_.arguments.back().dtype, .shape = shape});
  }
  NodeId Widened(NodeId x) {
    return graph_.function[x].info.dtype == kF32 ? x : Add(Op::kCast, {x}, {.dtype = kF32});
  }
  DType AnyByte() { return OneOf({kU8, kI8}); }

  NodeId FloatInput(const Sizes& shape) { return Input(Random(kF32, shape)); }
  NodeId ShortFloats(const Sizes& shape) { return Widened(Weight(OneOf({kF16, kBF16}), shape)); }

  NodeId Centered(NodeId bytes, const Sizes& zero_points) {
    return Add(Op::kCenter, {bytes, Weight(graph_.function[bytes].info.dtype, zero_points)});
  }
  NodeId CenteredInput(const Sizes& shape) { return Centered(Input(Random(AnyByte(), shape)), {}); }
  NodeId CenteredWeights(const Sizes& shape) {
    return Centered(Weight(AnyByte(), shape), PerTensorOrColumn(shape));
  }

  NodeId Dequantized(NodeId bytes, const Sizes& parameters) {
    const StructInfo info = graph_.function[bytes].info;
    const NodeId scales = Weight(kF32, parameters);
    return Add(Op::kDequantize, {bytes, scales, Weight(info.dtype, parameters)},
               {.shape = info.shape, .block = 1});
  }
  NodeId DequantizedInput(const Sizes& shape) {
    // A scale for each term keeps the product in floats.
    return Dequantized(Input(Random(AnyByte(), shape)), OneIn(3) ? Sizes{shape.back()} : Sizes{});
  }
  NodeId DequantizedWeights(const Sizes& shape) {
    return Dequantized(Weight(AnyByte(), shape), PerTensorOrColumn(shape));
  }

  // The weights' own last axis is their columns, or else their depth if they will be transposed.
  Sizes PerTensorOrColumn(const Sizes& shape) {
    Sizes parameters(shape.size(), 1);
    const size_t axis = shape.size() - (has_views_ ? 2 : 1);
    parameters[axis] = shape[axis];
    return OneIn(2) ? Sizes{} : parameters;
  }

  NodeId Blocks(const Sizes& shape) {
    Attributes blocks{.shape = ToShape(shape),
                      .axis = std::ssize(shape) - (has_views_ != OneIn(8) ? 1 : 2),
                      .block = OneOf({1, 5, 8, 16, 32, 32, 64, 256}),
                      .bits = OneOf({0, 2, 4, 4}),
                      .admits_int8 = admits_int8_,
                      .descends = OneIn(8)};
    const DType zero_point_type = OneOf({kU8, kF32});
    const BlockCoding coding(blocks, zero_point_type);
    const auto weight = [&](DType dtype, const BlockCoding::Fields& fields) {
      return Weight(dtype, StaticExtents(coding.ShapeOf(fields)).value());
    };
    std::vector<NodeId> inputs{weight(kU8, coding.codes),
                               Widened(weight(OneOf({kF32, kF16}), coding.scales))};
    inputs.push_back(OneIn(2) && zero_point_type == kF32
                         ? Weight(kF32, {})
                         : weight(zero_point_type, coding.zero_points));
    if (OneIn(5)) inputs.push_back(Weight(kF32, {1 << (blocks.bits == 0 ? 8 : blocks.bits)}));
    return Add(Op::kDequantize, inputs, blocks);
  }

  NodeId Weights(Maker make, Sizes shape) {
    if (!has_views_) return (this->*make)(shape);
    Sizes axes(shape.size());
    std::ranges::iota(axes, 0);
    std::swap(axes.back(), axes.end()[-2]);
    std::swap(shape.back(), shape.end()[-2]);
    return Add(Op::kTranspose, {(this->*make)(shape)}, {.axes = axes});
  }

  int64_t AnyRows() { return OneIn(2) ? Between(1, 4) : Between(5, 20); }

  NodeId Product(Maker input, Maker weights) {
    if (OneIn(3)) return Convolution(input, weights);
    const int64_t depth = OneIn(2) ? Between(1, 70) : OneOf({32, 64, 96, 448});
    const NodeId left = (this->*input)({AnyRows(), depth});
    return Add(Op::kMatMul, {left, Weights(weights, {depth, Between(1, 40)})});
  }

  NodeId Convolution(Maker input, Maker weights) {
    const int64_t groups = OneOf({1, 1, 3});
    const int64_t channels = OneOf({1, 3, 4, 6, 16});
    const int64_t side = Between(1, 3);
    const Shape padding(2, side / 2);
    const NodeId image = (this->*input)({1, Between(3, 4), Between(3, 7), channels * groups});
    const NodeId filter = Weights(weights, {side, side, channels, groups * OneOf({1, 2, 8, 19})});
    return Add(Op::kConv, {image, filter},
               {.steps = {Between(1, 2), 1},
                .dilations = {1, 1},
                .before = padding,
                .after = padding,
                .groups = groups});
  }

  NodeId ProductOfBytesAndBlocks() {
    admits_int8_ = true;
    const int64_t depth = OneOf({8, 16, 32, 48, 64, 160});
    // Every four elements hold the largest byte, unless their whole group is zeros.
    const NodeId left = Input(Tabulate(kF32, {AnyRows(), depth}, [&](int64_t i) {
      const int64_t byte = i % 4 == 1 ? OneOf({-127, 127}) : Between(-127, 127);
      return i % depth / 32 == 1 && i / depth % 2 == 0 ? 0 : static_cast<double>(byte) / 64;
    }));
    return Add(Op::kMatMul, {left, Weights(&NarrowGraphMaker::Blocks, {depth, Between(1, 40)})});
  }

  NodeId Gather() {
    const Sizes shape{Between(2, 9), Between(2, 70)};
    const int64_t axis = Between(0, 1);
    const NodeId indices = Input(Tabulate(kI64, {Between(1, 3), 2}, [&](int64_t) {
      return static_cast<double>(Between(-shape[axis], shape[axis] - 1));
    }));
    const Maker make =
        OneOf<Maker>({&NarrowGraphMaker::Blocks, &NarrowGraphMaker::Blocks,
                      &NarrowGraphMaker::ShortFloats, &NarrowGraphMaker::DequantizedWeights});
    return Add(Op::kGather, {Weights(make, shape), indices}, {.axis = axis});
  }

  RandomGraph Finish(NodeId result) {
    graph_.function.results = {result};
    return std::move(graph_);
  }

  std::mt19937 random_;
  bool has_views_;
  bool admits_int8_ = false;
  RandomGraph graph_;
};

}  // namespace

RandomGraph MakeNarrowGraph(uint32_t seed, bool has_views) {
  return NarrowGraphMaker(seed, has_views).Run(seed);
}

}  // namespace granary
