#include "compiler/graph/random_graph.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace granary {
namespace {

using Extents = std::vector<int64_t>;

int64_t Count(const Extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed) {}

  RandomGraph Run() && {
    static constexpr std::array kSteps = {
        &Generator::Unary,     &Generator::Binary,    &Generator::Binary,    &Generator::Transpose,
        &Generator::Transpose, &Generator::Reshape,   &Generator::Reshape,   &Generator::Broadcast,
        &Generator::Slice,     &Generator::Pad,       &Generator::Concat,    &Generator::Gather,
        &Generator::Reduce,    &Generator::Normalize, &Generator::MatMul,    &Generator::Conv,
        &Generator::Attention, &Generator::Gelu,      &Generator::LayerNorm, &Generator::Scale};
    values_ = {Weight(AnyShape()), Constant(AnyShape()), Parameter(AnyShape())};
    for (int64_t steps = 4 + Below(16); steps > 0; --steps) {
      const NodeId x = Below(4) == 0 ? AnyValue() : values_.back();
      const NodeId y = (this->*kSteps[Below(kSteps.size())])(x);
      if (Count(ExtentsOf(y)) <= 200) values_.push_back(y);
    }
    graph_.function.results = {values_.back()};
    while (Below(2) == 0) graph_.function.results.push_back(AnyValue());
    return std::move(graph_);
  }

 private:
  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }
  NodeId AnyValue() { return values_[Below(values_.size())]; }
  Extents ExtentsOf(NodeId x) const { return StaticExtents(graph_.function[x].info.shape).value(); }
  int64_t Rank(NodeId x) const { return graph_.function[x].info.rank(); }

  Extents AnyShape() {
    Extents shape(2 + Below(3));
    for (int64_t& extent : shape) extent = 1 + Below(4);
    return shape;
  }

  NodeId Add(Op op, std::vector<NodeId> inputs, Attributes attributes = {}) {
    return Must(graph_.function.Add({op, std::move(inputs), std::move(attributes)}));
  }
  NodeId Data(Op op, TensorData data) {
    return Must(graph_.function.Add({.op = op, .data = std::move(data)}));
  }
  NodeId Weight(const Extents& shape) { return Data(Op::kWeight, RandomFloats(shape, random_)); }
  NodeId Constant(const Extents& shape) {
    return Data(Op::kConstant, RandomFloats(shape, random_));
  }
  NodeId Number(double value) {
    return Data(Op::kConstant, TensorData::Of(DType::kF32, {}, std::vector<float>(1, value)));
  }
  NodeId Parameter(const Extents& shape) {
    graph_.arguments.push_back(RandomFloats(shape, random_));
    return Add(Op::kParameter, {}, {.dtype = DType::kF32, .shape = ToShape(shape)});
  }

  // Something that broadcasts to `shape`.
  NodeId Operand(Extents shape) {
    const NodeId earlier = AnyValue();
    if (ExtentsOf(earlier) == shape) return earlier;
    if (Below(2) == 0) {
      shape.erase(shape.begin(), shape.begin() + Below(shape.size() + 1));
      for (int64_t& extent : shape) extent = Below(3) == 0 ? 1 : extent;
    }
    return Below(2) == 0 ? Weight(shape) : Below(2) == 0 ? Constant(shape) : Parameter(shape);
  }

  NodeId Unary(NodeId x) {
    if (Below(4) == 0) return Add(Op::kCast, {x}, {.dtype = DType::kF32});
    return Add(std::array{Op::kNeg, Op::kTanh, Op::kSigmoid, Op::kCopy}[Below(4)], {x});
  }

  NodeId Binary(NodeId x) {
    std::vector<NodeId> inputs = {x, Operand(ExtentsOf(x))};
    std::ranges::shuffle(inputs, random_);
    return Add(std::array{Op::kAdd, Op::kSub, Op::kMul, Op::kMax}[Below(4)], inputs);
  }

  NodeId Transpose(NodeId x) {
    Extents axes(Rank(x));
    std::ranges::iota(axes, 0);
    std::ranges::shuffle(axes, random_);
    return Add(Op::kTranspose, {x}, {.axes = axes});
  }

  NodeId Reshape(NodeId x) {
    Extents shape = ExtentsOf(x);
    if (const int64_t axis = Below(shape.size() - 1); shape.size() > 2 && Below(3) > 0) {
      shape[axis] *= shape[axis + 1];
      shape.erase(shape.begin() + axis + 1);
    }
    if (const int64_t axis = Below(shape.size()); shape.size() < 5 && Below(3) > 0) {
      const int64_t factor = std::gcd(shape[axis], 1 + Below(3));
      shape[axis] /= factor;
      shape.insert(shape.begin() + axis + Below(2), factor);
    }
    return Add(Op::kReshape, {x}, {.shape = ToShape(shape)});
  }

  NodeId Broadcast(NodeId x) {
    Extents shape = ExtentsOf(x);
    if (shape.size() < 4) shape.insert(shape.begin(), Below(2), 1);
    for (int64_t& extent : shape) extent = extent == 1 ? 1 + Below(3) : extent;
    return Add(Op::kBroadcast, {x}, {.shape = ToShape(shape)});
  }

  NodeId Slice(NodeId x) {
    Attributes slice;
    for (const int64_t extent : ExtentsOf(x)) {
      const int64_t step = std::array{1, 1, 1, 2, -1, -2}[Below(6)];
      const int64_t skipped = std::min<int64_t>(Below(3) / 2, extent - 1);
      slice.steps.push_back(step);
      slice.starts.emplace_back(step > 0 ? skipped : extent - 1 - skipped);
      slice.shape.push_back(CeilDiv(extent - skipped, std::abs(step)));
    }
    return Add(Op::kSlice, {x}, slice);
  }

  NodeId Pad(NodeId x) {
    Attributes pad;
    for (int64_t axis = 0; axis < Rank(x); ++axis) {
      pad.before.emplace_back(Below(4) / 3);
      pad.after.emplace_back(Below(4) / 3);
    }
    return Add(Op::kPad, {x, Below(2) == 0 ? Weight({}) : Number(0)}, pad);
  }

  NodeId Concat(NodeId x) {
    const NodeId other = Below(2) == 0 ? Unary(x) : Weight(ExtentsOf(x));
    return Add(Op::kConcat, {x, other}, {.axis = Below(Rank(x))});
  }

  NodeId Gather(NodeId x) {
    const int64_t axis = Below(Rank(x));
    const int64_t extent = ExtentsOf(x)[axis];
    const Extents shape = Rank(x) > 2 && Below(2) == 0 ? Extents{} : Extents{1 + Below(3)};
    Extents indices(Count(shape));
    for (int64_t& index : indices) index = Below(2 * extent) - extent;
    const NodeId constant = Data(Op::kConstant, TensorData::Of(DType::kI64, shape, indices));
    return Add(Op::kGather, {x, constant}, {.axis = axis});
  }

  NodeId Reduce(NodeId x) {
    Extents axes = {Below(Rank(x))};
    if (axes[0] + 1 < Rank(x) && Below(2) == 0) axes.push_back(Rank(x) - 1);
    return Add(Below(2) == 0 ? Op::kReduceSum : Op::kReduceMax, {x}, {.axes = axes});
  }

  NodeId Normalize(NodeId x) {
    if (Below(2) == 0) return Add(Op::kSoftmax, {x}, {.axis = Below(Rank(x))});
    return Add(Op::kLayerNorm, {x}, {.axis = Below(Rank(x)), .epsilon = 0.25});
  }

  // A batch normalisation, as far as a pass can tell.
  NodeId Scale(NodeId x) {
    Extents shape(Rank(x), 1);
    const int64_t axis = Below(2) == 0 ? 1 : Rank(x) - 1;
    shape[axis] = ExtentsOf(x)[axis];
    const NodeId deviation = Add(Op::kSqrt, {Add(Op::kAdd, {Weight(shape), Number(2)})});
    const NodeId scale = Add(Op::kDiv, {Weight(shape), deviation});
    return Add(Op::kAdd, {Add(Op::kMul, {x, scale}), Weight(shape)});
  }

  NodeId MatMul(NodeId x) {
    const NodeId weights = Weight({1 + Below(5), ExtentsOf(x).back()});
    const NodeId y = Add(Op::kMatMul, {x, Add(Op::kTranspose, {weights}, {.axes = {1, 0}})});
    return Below(2) == 0 ? y : Scale(Add(Op::kAdd, {y, Weight({ExtentsOf(y).back()})}));
  }

  NodeId Conv(NodeId x) {
    if (Rank(x) != 4) return x;
    const NodeId filter = Weight({1 + Below(5), ExtentsOf(x)[1], 2, 2});
    const NodeId y = Add(Op::kConv,
                         {Add(Op::kTranspose, {x}, {.axes = {0, 2, 3, 1}}),
                          Add(Op::kTranspose, {filter}, {.axes = {2, 3, 1, 0}})},
                         {.steps = {1, 1}, .dilations = {1, 1}, .before = {1, 0}, .after = {0, 1}});
    return Scale(Add(Op::kTranspose, {y}, {.axes = {0, 3, 1, 2}}));
  }

  NodeId Attention(NodeId x) {
    Extents axes(Rank(x));
    std::ranges::iota(axes, 0);
    std::swap(axes[axes.size() - 2], axes.back());
    NodeId y = Add(Op::kMatMul, {x, Add(Op::kTranspose, {Unary(x)}, {.axes = axes})});
    if (Below(2) == 0) y = Add(Op::kDiv, {y, Number(2)});
    if (Below(2) == 0) y = Add(Op::kAdd, {Operand(ExtentsOf(y)), y});
    y = Add(Op::kSoftmax, {y}, {.axis = Rank(x) - 1});
    if (Below(2) == 0) y = Add(Op::kSelect, {Add(Op::kIsNan, {y}), Number(0), y});
    return Add(Op::kMatMul, {y, x});
  }

  NodeId Gelu(NodeId x) {
    const NodeId curve = Add(Op::kErf, {Add(Op::kDiv, {x, Number(1.4142135)})});
    std::array factors = {x, Add(Op::kAdd, {curve, Number(1)}), Number(0.5)};
    std::ranges::shuffle(factors, random_);
    return Add(Op::kMul, {factors[0], Add(Op::kMul, {factors[1], factors[2]})});
  }

  NodeId LayerNorm(NodeId x) {
    const int64_t axis = Below(2) == 0 ? Rank(x) - 1 : Below(Rank(x));
    const auto mean = [&](NodeId of) {
      const auto count = static_cast<double>(ExtentsOf(x)[axis]);
      return Add(Op::kDiv, {Add(Op::kReduceSum, {of}, {.axes = {axis}}), Number(count)});
    };
    const auto centered = [&] { return Add(Op::kSub, {x, mean(x)}); };
    const NodeId variance = mean(Add(Op::kMul, {centered(), centered()}));
    return Add(Op::kDiv, {centered(), Add(Op::kSqrt, {Add(Op::kAdd, {variance, Number(0.25)})})});
  }

  std::mt19937 random_;
  RandomGraph graph_;
  std::vector<NodeId> values_;  // Floats of rank 2 or more.
};

}  // namespace

TensorData RandomFloats(std::vector<int64_t> shape, std::mt19937& random) {
  std::vector<float> elements(Count(shape));
  for (float& element : elements) element = std::uniform_real_distribution<float>(-1, 1)(random);
  return TensorData::Of(DType::kF32, std::move(shape), elements);
}

RandomGraph MakeRandomGraph(uint32_t seed) { return Generator(seed).Run(); }

Function Disguise(const Function& function, uint32_t seed) {
  // Parameters first, and every other node at a random distance after its inputs.
  std::mt19937 random(seed);
  std::vector<uint32_t> depths(function.nodes.size());
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    for (const NodeId input : function[id].inputs) depths[id] = std::max(depths[id], depths[input]);
    if (function[id].op != Op::kParameter) depths[id] += 1 + (random() % 8);
  }
  std::vector<NodeId> order(function.nodes.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](NodeId id) { return depths[id]; });

  Function disguised;
  std::vector<NodeId> renumbered(function.nodes.size());
  for (const NodeId id : order) {
    Node node = function[id];
    for (NodeId& input : node.inputs) input = renumbered[input];
    node.origin = Format("node{}", random());
    if (node.op == Op::kWeight) {
      node.data.bytes = SharedBytes::Own(std::string(node.data.bytes.view.size(), 0));
    }
    renumbered[id] = Must(disguised.Add(std::move(node)));
  }
  for (const NodeId result : function.results) disguised.results.push_back(renumbered[result]);
  return disguised;
}

}  // namespace granary
