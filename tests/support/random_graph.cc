#include "tests/support/random_graph.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <utility>

#include "ir/expr/scalar.h"
#include "ir/expr/simplify.h"
#include "tests/support/random_builder.h"

namespace granary {
namespace {

using Extents = std::vector<int64_t>;

int64_t Count(const Extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

// Counts the elements of `shape` with each variable set to 4.
int64_t TypicalCount(const Shape& shape) {
  const auto fix = [](const Expr& expr) { return expr.kind() == ExprKind::kVariable ? 4 : expr; };
  return Simplify(Rewrite(ElementCount(shape), fix)).AsInteger().value();
}

class Generator : RandomBuilder {
 public:
  explicit Generator(uint32_t seed) : RandomBuilder(seed) {}

  Function Run(bool is_dynamic) && {
    std::vector steps = {
        &Generator::Unary,     &Generator::Binary,    &Generator::Binary,    &Generator::Transpose,
        &Generator::Transpose, &Generator::Reshape,   &Generator::Reshape,   &Generator::Broadcast,
        &Generator::Slice,     &Generator::Pad,       &Generator::Concat,    &Generator::Gather,
        &Generator::Reduce,    &Generator::Normalize, &Generator::MatMul,    &Generator::Conv,
        &Generator::Attention, &Generator::Gelu,      &Generator::LayerNorm, &Generator::Scale};
    if (is_dynamic) {
      steps.insert(steps.end(), {&Generator::RunTimeBroadcast, &Generator::IndexArithmetic,
                                 &Generator::Sequential, &Generator::Crop, &Generator::Branch,
                                 &Generator::Loop});
      input_variables_ = {Expr::Variable("n"), Expr::Variable("m")};
      values_ = {Parameter(input_variables_)};
    }
    values_.insert(values_.end(),
                   {Weight(AnyShape()), Constant(AnyShape()), Parameter(AnyShape())});
    for (int64_t left = 4 + Below(16); left > 0; --left) {
      const NodeId x = Below(4) == 0 ? AnyValue() : values_.back();
      const NodeId y = (this->*steps[Below(steps.size())])(x);
      if (TypicalCount(ShapeOf(y)) <= 200) values_.push_back(y);
    }
    function_.results = {values_.back()};
    while (Below(2) == 0) function_.results.push_back(AnyValue());
    return std::move(function_);
  }

 private:
  Expr AnyExtent(int64_t most) {
    if (input_variables_.empty() || Below(3) > 0) return 1 + Below(most);
    return input_variables_[Below(input_variables_.size())];
  }

  Shape AnyShape() {
    Shape shape(2 + Below(3));
    for (Expr& extent : shape) extent = AnyExtent(4);
    return shape;
  }

  NodeId Unary(NodeId x) {
    if (Below(4) == 0) return Add(Op::kCast, {x}, {.dtype = DType::kF32});
    if (Below(8) == 0) return AddRoundedMask(x);
    return Add(std::array{Op::kNeg, Op::kTanh, Op::kSigmoid, Op::kCopy}[Below(4)], {x});
  }

  NodeId Binary(NodeId x) {
    std::vector<NodeId> inputs = {x, Operand(ShapeOf(x))};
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
    Shape shape = ShapeOf(x);
    if (const int64_t axis = Below(shape.size() - 1); shape.size() > 2 && Below(3) > 0) {
      shape[axis] = shape[axis] * shape[axis + 1];
      shape.erase(shape.begin() + axis + 1);
    }
    if (const int64_t axis = Below(shape.size()); shape.size() < 5 && Below(3) > 0) {
      const int64_t factor = std::gcd(shape[axis].AsInteger().value_or(1), 1 + Below(3));
      shape[axis] = FloorDiv(shape[axis], factor);
      shape.insert(shape.begin() + axis + Below(2), factor);
    }
    return Add(Op::kReshape, {x}, {.shape = shape});
  }

  NodeId Broadcast(NodeId x) {
    Shape shape = ShapeOf(x);
    if (shape.size() < 4) shape.insert(shape.begin(), Below(2), 1);
    for (Expr& extent : shape) extent = extent == 1 ? AnyExtent(3) : extent;
    return Add(Op::kBroadcast, {x}, {.shape = shape});
  }

  NodeId Slice(NodeId x) {
    Attributes slice;
    for (const Expr& extent : ShapeOf(x)) {
      const int64_t step = std::array{1, 1, 1, 2, -1, -2}[Below(6)];
      const Expr skipped = Min(Below(3) / 2, Max(extent - 1, 0));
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
    const NodeId other = Below(2) == 0 ? Unary(x) : Weight(ShapeOf(x));
    return Add(Op::kConcat, {x, other}, {.axis = Below(Rank(x))});
  }

  NodeId Gather(NodeId x) {
    const int64_t axis = Below(Rank(x));
    const int64_t extent = ShapeOf(x)[axis].AsInteger().value_or(1);
    const Extents shape = Rank(x) > 2 && Below(2) == 0 ? Extents{} : Extents{1 + Below(3)};
    Extents indices(Count(shape));
    for (int64_t& index : indices) index = Below(2 * extent) - extent;
    const NodeId constant =
        Add({.op = Op::kConstant, .data = TensorData::Of(DType::kI64, shape, indices)});
    return Add(Op::kGather, {x, constant}, {.axis = axis});
  }

  NodeId Reduce(NodeId x) {
    Extents axes = {Below(Rank(x))};
    if (axes[0] + 1 < Rank(x) && Below(2) == 0) axes.push_back(Rank(x) - 1);
    const auto may_be_empty = [&](int64_t axis) { return !ShapeOf(x)[axis].AsInteger(); };
    const bool sums = Below(2) == 0 || std::ranges::any_of(axes, may_be_empty);
    const Op other = Below(2) == 0 ? Op::kReduceMax : Op::kReduceMean;
    return Add(sums ? Op::kReduceSum : other, {x}, {.axes = axes});
  }

  // Its values are the same whether or not a pass skips the rounding.
  NodeId AddRoundedMask(NodeId x) {
    const NodeId mask = Add(Op::kCast, {Add(Op::kLess, {Weight({ShapeOf(x).back()}), Number(0)})},
                            {.dtype = DType::kF32});
    const NodeId rounded = Add(Op::kCast, {mask}, {.dtype = DType::kF16, .is_implicit = true});
    return Add(Op::kAdd, {x, Add(Op::kCast, {rounded}, {.dtype = DType::kF32})});
  }

  NodeId Normalize(NodeId x) {
    if (Below(2) == 0) return Add(Op::kSoftmax, {x}, {.axis = Below(Rank(x))});
    const Op norm = Below(2) == 0 ? Op::kLayerNorm : Op::kRmsNorm;
    return Add(norm, {x}, {.axis = Below(Rank(x)), .epsilon = 0.25});
  }

  // Adds what the importer makes of a batch normalisation.
  NodeId Scale(NodeId x) {
    Shape shape(Rank(x), 1);
    const int64_t axis = Below(2) == 0 ? 1 : Rank(x) - 1;
    shape[axis] = ShapeOf(x)[axis];
    const NodeId deviation = Add(Op::kSqrt, {Add(Op::kAdd, {Weight(shape), Number(2)})});
    const NodeId scale = Add(Op::kDiv, {Weight(shape), deviation});
    return Add(Op::kAdd, {Add(Op::kMul, {x, scale}), Weight(shape)});
  }

  NodeId MatMul(NodeId x) {
    const NodeId weights = Weight({1 + Below(5), ShapeOf(x).back()});
    const NodeId y = Add(Op::kMatMul, {x, Add(Op::kTranspose, {weights}, {.axes = {1, 0}})});
    return Below(2) == 0 ? y : Scale(Add(Op::kAdd, {y, Weight({ShapeOf(y).back()})}));
  }

  NodeId Conv(NodeId x) {
    if (Rank(x) != 4 || !ShapeOf(x)[1].AsInteger()) return x;
    const NodeId filter = Weight({1 + Below(5), ShapeOf(x)[1], 2, 2});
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
    if (Below(2) == 0) y = Add(Op::kAdd, {Operand(ShapeOf(y)), y});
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
      const NodeId count = Add(Op::kCast, {Integer(ShapeOf(x)[axis])}, {.dtype = DType::kF32});
      return Add(Op::kDiv, {Add(Op::kReduceSum, {of}, {.axes = {axis}}), count});
    };
    const auto centered = [&] { return Add(Op::kSub, {x, mean(x)}); };
    const NodeId variance = mean(Add(Op::kMul, {centered(), centered()}));
    return Add(Op::kDiv, {centered(), Add(Op::kSqrt, {Add(Op::kAdd, {variance, Number(0.25)})})});
  }

  // Slices the first `count` positions of one axis.
  NodeId Prefix(NodeId x, int64_t axis, const Expr& count) {
    Attributes slice{.shape = ShapeOf(x), .starts = Shape(Rank(x)), .steps = Extents(Rank(x), 1)};
    slice.shape[axis] = count;
    return Add(Op::kSlice, {x}, slice);
  }

  // Adds a broadcast along an axis whose extent is 1 for only some values of the variables.
  NodeId RunTimeBroadcast(NodeId x) {
    const int64_t axis = Below(Rank(x));
    const Expr extent = ShapeOf(x)[axis];
    const NodeId part =
        Prefix(x, axis, Select(Less(input_variables_[1], 3), Min(extent, 1), extent));
    return Add(Op::kAdd, {x, Add(Op::kBroadcast, {part}, {.shape = ShapeOf(x)})});
  }

  NodeId IndexArithmetic(NodeId x) {
    const NodeId iota = Add(Op::kIota, {}, {.shape = {ShapeOf(x).back()}});
    const NodeId integers =
        Add(Below(2) == 0 ? Op::kMod : Op::kDiv, {iota, Integer(AnyExtent(3) + 1)});
    const NodeId floats = Add(Op::kCast, {integers}, {.dtype = DType::kF32});
    return Add(Op::kAdd, {x, Add(Op::kSigmoid, {floats})});
  }

  NodeId Sequential(NodeId x) {
    const int64_t axis = Below(Rank(x));
    // A GPU leaves a product to the CPU.
    const Op scan = axis % 2 == 0 ? Op::kCumulativeSum : Op::kCumulativeProduct;
    if (Below(2) == 0) return Add(scan, {x}, {.axis = axis});
    const NodeId order = Add(Op::kArgSort, {x}, {.axis = axis, .descends = Below(2) == 0});
    return Add(Op::kGatherElements, {x, order}, {.axis = axis});
  }

  // Adds an i64 scalar from 0 to 4, whose value no pass can change by rounding differently.
  NodeId SmallCount() {
    const NodeId scaled = Add(Op::kMul, {Add(Op::kAbs, {Parameter({})}), Number(4)});
    return Add(Op::kCast, {scaled}, {.dtype = DType::kI64});
  }

  Expr NewVariable() { return Expr::Variable(Format("k{}", variables_++)); }

  NodeId Crop(NodeId x) {
    const Expr count = NewVariable();
    Add(Op::kBind, {SmallCount()}, {.shape = {count}});
    const int64_t axis = Below(Rank(x));
    return Prefix(x, axis, Min(count + 1, ShapeOf(x)[axis]));
  }

  // Adds the work of a body. The result has the shape of `x`, and lies between -1 and 1.
  NodeId InBody(NodeId x) {
    static constexpr std::array kSteps = {&Generator::Binary,           &Generator::Gelu,
                                          &Generator::Attention,        &Generator::Scale,
                                          &Generator::RunTimeBroadcast, &Generator::Branch};
    for (int64_t left = depth_ > 2 ? 0 : Below(3); left > 0; --left) {
      x = (this->*kSteps[Below(kSteps.size())])(x);
    }
    return Add(Op::kTanh, {x});
  }

  NodeId Branch(NodeId x) {
    const BodyBuilder build = [&](const std::vector<NodeId>& parameters) {
      return std::vector{Below(4) == 0 ? parameters[0] : InBody(parameters[0])};
    };
    const NodeId condition = Add(Op::kLess, {SmallCount(), Integer(2)});
    return Add(Op::kField, {Add({.op = Op::kIf,
                                 .inputs = {condition, x},
                                 .bodies = {Body({x}, build), Body({x}, build)}})});
  }

  // Each iteration swaps the two carried values, which goes wrong if one overwrites the other.
  NodeId Loop(NodeId x) {
    const bool stops = Below(2) == 0;
    const NodeId zero = Integer(0);
    const NodeId limit = SmallCount();
    const NodeId other = Unary(x);
    const auto body = Body({zero, x, other, limit, x}, [&](const std::vector<NodeId>& parameters) {
      const NodeId next = InBody(parameters[1]);
      std::vector results = {parameters[2], next, next};
      if (stops) results.insert(results.begin(), Add(Op::kLess, {parameters[0], parameters[3]}));
      return results;
    });
    Node loop{.op = stops ? Op::kWhile : Op::kScan,
              .inputs = {x, other, limit, x},
              .attributes = {.shape = {stops ? NewVariable() : AnyExtent(3)}, .index = 2},
              .bodies = {body}};
    if (stops) loop.inputs.insert(loop.inputs.begin(), Add(Op::kLess, {zero, limit}));
    return Add(Op::kField, {Add(std::move(loop))}, {.index = Below(Rank(x) < 4 ? 3 : 2)});
  }

  int variables_ = 0;
};

}  // namespace

TensorData RandomFloats(std::vector<int64_t> shape, std::mt19937& random) {
  std::vector<float> elements(Count(shape));
  for (float& element : elements) element = std::uniform_real_distribution<float>(-1, 1)(random);
  return TensorData::Of(DType::kF32, std::move(shape), elements);
}

RandomGraph MakeRandomGraph(uint32_t seed) {
  Function function = Generator(seed).Run(false);
  std::vector<TensorData> arguments = RandomArguments(function, seed);
  return {std::move(function), std::move(arguments)};
}

Function MakeDynamicRandomGraph(uint32_t seed) { return Generator(seed).Run(true); }

std::vector<TensorData> RandomArguments(const Function& function, uint32_t seed) {
  constexpr std::array kSizes = {0, 1, 2, 3, 4, 5, 7, 17};
  std::mt19937 random(~seed);
  std::map<Expr, int64_t> sizes;
  std::vector<TensorData> arguments;
  for (const NodeId id : function.Parameters()) {
    Extents extents;
    for (const Expr& extent : function[id].info.shape) {
      const int64_t size = extent.AsInteger().value_or(kSizes[random() % kSizes.size()]);
      extents.push_back(sizes.try_emplace(extent, size).first->second);
    }
    arguments.push_back(RandomFloats(std::move(extents), random));
  }
  return arguments;
}

double Difference(const TensorData& expected, const TensorData& actual) {
  if (actual.shape != expected.shape) return std::numeric_limits<double>::infinity();
  double difference = 0;
  double largest = 1;
  for (int64_t i = 0; i < expected.ElementCount(); ++i) {
    const auto element = [&](const TensorData& x) {
      return ConvertScalar(x.dtype, DType::kF64, ReadScalar(x.dtype, x.bytes.view, i)).real();
    };
    const double a = element(expected);
    const double b = element(actual);
    if (std::isnan(a - b)) return a - b;
    difference = std::max(difference, std::abs(a - b));
    largest = std::max(largest, std::abs(a));
  }
  return difference / largest;
}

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
