#include "ir/graph/requirements.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/expr/simplify.h"
#include "ir/graph/tree_ensemble.h"

namespace granary {
namespace {

struct Conditions {
  std::vector<Expr> open;

  void Add(const Expr& condition) {
    const Expr simplified = Simplify(condition);
    if (simplified.AsInteger() != 1 && !std::ranges::contains(open, simplified))
      open.push_back(simplified);
  }

  // The limit applies even if one axis is empty, because the product of the others is a stride.
  void AddLimits(const Shape& shape) {
    if (StaticExtents(shape)) return;
    Expr count = 1;
    for (const Expr& extent : shape) {
      Add(LessEqual(0, extent));
      count = count * Max(extent, 1);
    }
    Add(LessEqual(count, kMaxElements));
  }

  void AddPads(const Attributes& attributes) {
    for (const Expr& pad : attributes.before) Add(LessEqual(0, pad));
    for (const Expr& pad : attributes.after) Add(LessEqual(0, pad));
  }

  void AddSlice(const Shape& input, const Attributes& slice) {
    for (size_t axis = 0; axis < input.size(); ++axis) {
      const Expr& first = slice.starts[axis];
      const Expr last = first + (slice.shape[axis] - 1) * slice.steps[axis];
      const auto& [low, high] =
          slice.steps[axis] < 0 ? std::pair(last, first) : std::pair(first, last);
      Add(Or(Equal(slice.shape[axis], 0), And(LessEqual(0, low), Less(high, input[axis]))));
    }
  }

  void AddWindow(Shape padded, const Shape& output, const Attributes& slide) {
    AddPads(slide);
    for (size_t i = 0; i < slide.steps.size(); ++i) {
      padded[i + 1] = slide.before[i] + padded[i + 1] + slide.after[i];
      Add(Less(0, output[i + 1]));
    }
    AddLimits(padded);
  }
};

}  // namespace

std::vector<Expr> Requirements(const Function& function, const Node& node) {
  const auto input = [&](size_t index) -> const Shape& {
    return function[node.inputs[index]].info.shape;
  };
  const Shape& shape = node.info.shape;
  const bool is_static =
      node.attributes.IsStatic() && std::ranges::all_of(node.inputs, [&](NodeId id) {
        return StaticExtents(function[id].info.shape).has_value();
      });
  if (is_static && node.op != Op::kField) return {};

  Conditions conditions;
  switch (node.op) {
    case Op::kReshape:
      conditions.Add(Equal(ElementCount(input(0)), ElementCount(shape)));
      break;
    case Op::kBroadcast:
      for (size_t back = 1; back <= input(0).size(); ++back) {
        const Expr& from = input(0).end()[-static_cast<int64_t>(back)];
        conditions.Add(Or(Equal(from, shape[shape.size() - back]), Equal(from, 1)));
      }
      break;
    case Op::kSlice:
      conditions.AddSlice(input(0), node.attributes);
      break;
    case Op::kPad:
      conditions.AddPads(node.attributes);
      break;
    case Op::kGatherElements:
      for (int64_t axis = 0; axis < node.info.rank(); ++axis) {
        if (axis != node.attributes.axis) conditions.Add(LessEqual(shape[axis], input(0)[axis]));
      }
      [[fallthrough]];
    case Op::kGather:
    case Op::kGatherNd:
      // An index that faults reads element 0 instead, which must exist.
      conditions.Add(Or(Less(0, ElementCount(input(0))), Equal(ElementCount(shape), 0)));
      break;
    case Op::kMaxPool:
    case Op::kSumPool:
    case Op::kConv:
      conditions.AddWindow(input(0), shape, node.attributes);
      break;
    case Op::kAttention: {
      Shape scores = shape;
      scores.back() = input(1).back();
      conditions.AddLimits(scores);
      break;
    }
    case Op::kArgTopK:
      conditions.Add(LessEqual(shape[node.attributes.axis], input(0)[node.attributes.axis]));
      break;
    case Op::kTreeSum:
    case Op::kTreeMin:
    case Op::kTreeMax:
      // An index that is out of range reads another element instead, which must exist.
      for (const Expr& extent : {input(tree_ensemble::kRows)[1], input(tree_ensemble::kNodes)[0],
                                 input(tree_ensemble::kVotes)[0], shape[1]}) {
        conditions.Add(Less(0, extent));
      }
      break;
    case Op::kScan:
      conditions.AddLimits(node.attributes.shape);
      // The carried values were checked where they were computed.
      for (const StructInfo& field : node.info.fields | std::views::drop(node.attributes.index))
        conditions.AddLimits(field.shape);
      break;
    case Op::kExtern:
      for (const StructInfo& field : node.info.fields) conditions.AddLimits(field.shape);
      break;
    default:
      if (IsScatter(node.op)) conditions.Add(Or(Less(0, shape[0]), Equal(input(1)[0], 0)));
  }
  // An earlier node that computed a tensor of this shape has checked its limits.
  const auto has_checked = [&](NodeId id) {
    return function[id].op != Op::kParameter && function[id].info.shape == shape;
  };
  if (std::ranges::none_of(node.inputs, has_checked)) conditions.AddLimits(shape);
  return std::move(conditions.open);
}

}  // namespace granary
