#include "compiler/weights/weight_graph.h"

#include <algorithm>
#include <utility>

#include "ir/graph/extents.h"

namespace granary {
namespace {

// WriteWeights evaluates a stored value as a tree, so it recomputes a shared node for each use.
constexpr int64_t kMaxStoredTreeSize = 64;
// How much larger than the weights that they come from the stored values may be.
constexpr double kMaxGrowth = 1.125;
// A widened or padded weight of up to this size, such as a bias, is not worth a kernel at load.
constexpr double kMaxWidenedBytes = 16 << 10;
// A second copy of fewer elements than this is not worth a kernel at load.
constexpr double kMinSavedElements = 1024;

double ElementsOf(const Node& node) {
  return static_cast<double>(StaticCount(node.info.shape).value());
}

Shape WithoutUnitAxes(Shape shape) {
  std::erase_if(shape, IsUnit);
  return shape;
}

// Returns how much of `input` a stored `user` holds. It holds none of an operand that it only
// broadcasts. What decodes a narrow weight is not counted as a copy of it.
double ShareHeld(const Node& user, const Node& input) {
  if (user.op == Op::kSlice) return ElementsOf(user) / std::max(ElementsOf(input), 1.0);
  const bool decodes =
      user.op == Op::kDequantize || ByteSize(user.info.dtype) > ByteSize(input.info.dtype);
  const bool broadcasts =
      ClassOf(user.op) == OpClass::kElementwise && ElementsOf(input) < ElementsOf(user);
  return decodes || broadcasts ? 0 : 1;
}

}  // namespace

NodeId WeightGraph::Add(const Node& node, std::vector<NodeId> inputs) {
  Key key{node.op, inputs, StaticExtents(node.attributes.starts).value()};
  const SharedBytes& bytes = node.data.bytes;
  if (node.op == Op::kConstant) key.elements = bytes.view;
  if (node.op == Op::kWeight) {
    key.address = reinterpret_cast<uintptr_t>(bytes.view.data());
    key.owner = reinterpret_cast<uintptr_t>(bytes.owner.get());
  }
  for (auto [entry, end] = by_key_.equal_range(key); entry != end; ++entry) {
    const Node& known = *values_[entry->second].node;
    // A model's file may give two weights the same bytes, which retraining could part.
    const bool is_namesake = node.op != Op::kWeight || known.origin == node.origin;
    if (is_namesake && known.info == node.info && known.attributes == node.attributes)
      return entry->second;
  }
  for (const NodeId input : inputs) values_[input].users.push_back(values_.size());
  values_.push_back({&node, std::move(inputs)});
  return by_key_.emplace(std::move(key), values_.size() - 1)->second;
}

void WeightGraph::NoteRead(NodeId id, Read read) {
  values_[id].read = std::max(values_[id].read, read);
}

void WeightGraph::ChooseTimes() {
  DeriveWhatCannotBeStored();
  DeriveWhatGrows();
  DeriveSecondCopies();
  for (Value& value : values_) {
    value.is_derived |= HasDerivedInput(value);
    if (value.is_derived) value.transposed.reset();
  }
}

// Whether WriteWeights can compute the value; see LiftedModel::stored.
bool WeightGraph::IsStreamable(const Value& value) const {
  const Node& node = *value.node;
  switch (node.op) {
    case Op::kWeight:
    case Op::kConstant:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kConcat:
    case Op::kPad:
    case Op::kCast:
    case Op::kBitCast:
    case Op::kCenter:
    case Op::kDequantize:
      return true;
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
    case Op::kShiftLeft:
      return IsByte(node.info.dtype);
    case Op::kReshape: {
      const Node& input = InputOf(value, 0);
      return IsData(input.op) || input.info.rank() == 1 ||
             WithoutUnitAxes(input.info.shape) == WithoutUnitAxes(node.info.shape);
    }
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kDiv:
    case Op::kSqrt:
      return IsFloat(node.info.dtype);
    default:
      return false;
  }
}

bool WeightGraph::HasDerivedInput(const Value& value) const {
  return std::ranges::any_of(value.inputs, [&](NodeId id) { return values_[id].is_derived; });
}

// Whether the file must hold the value, unless it is derived itself.
bool WeightGraph::IsStored(const Value& value) const {
  return value.read != Read::kNever ||
         std::ranges::any_of(value.users, [&](NodeId id) { return values_[id].is_derived; });
}

void WeightGraph::DeriveWhatCannotBeStored() {
  std::vector<int64_t> tree_sizes(values_.size());
  for (NodeId id = 0; id < values_.size(); ++id) {
    Value& value = values_[id];
    int64_t& size = tree_sizes[id];
    value.is_derived = !IsStreamable(value) || HasDerivedInput(value);
    if (value.is_derived) continue;
    for (const NodeId input : value.inputs) {
      // An element of a concatenation comes from only one of its inputs.
      size = value.node->op == Op::kConcat ? std::max(size, tree_sizes[input])
                                           : size + tree_sizes[input];
    }
    value.is_derived = ++size > kMaxStoredTreeSize;
  }
}

// Only a value that would reach the file counts, so one may be widened on the way to a narrow form.
void WeightGraph::DeriveWhatGrows() {
  std::vector<double> leaf_bytes(values_.size());
  const auto bytes_of = [&](NodeId id) {
    const Node& node = *values_[id].node;
    return ElementsOf(node) * static_cast<double>(ByteSize(node.info.dtype));
  };
  for (NodeId id = 0; id < values_.size(); ++id) {
    const Value& value = values_[id];
    if (value.is_derived) continue;
    for (const NodeId input : value.inputs) leaf_bytes[id] += leaf_bytes[input];
    const Op op = value.node->op;
    const bool widens =
        op == Op::kPad || op == Op::kCast || op == Op::kCenter || op == Op::kDequantize;
    if (IsData(op) || (widens && bytes_of(id) <= kMaxWidenedBytes))
      leaf_bytes[id] = std::max(leaf_bytes[id], bytes_of(id));
  }
  for (NodeId id = values_.size(); id-- > 0;) {
    Value& value = values_[id];
    if (!value.is_derived && IsStored(value))
      value.is_derived = bytes_of(id) > kMaxGrowth * leaf_bytes[id];
  }
  for (Value& value : values_) value.is_derived |= HasDerivedInput(value);
}

// Counts, from users to inputs, how many times each value's elements would reach the file.
void WeightGraph::DeriveSecondCopies() {
  std::vector<double> copies(values_.size());
  for (NodeId id = values_.size(); id-- > 0;) {
    const Value& value = values_[id];
    if (value.is_derived) continue;
    for (const NodeId user : value.users) {
      if (!values_[user].is_derived)
        copies[id] += copies[user] * ShareHeld(*values_[user].node, *value.node);
    }
    if (IsStored(value)) ++copies[id];
    if (copies[id] > kMaxGrowth &&
        (copies[id] - 1) * ElementsOf(*value.node) >= kMinSavedElements) {
      StoreOnce(id);
      copies[id] = 1;
    }
  }
}

// Derives the value's users from one stored copy. Where a run needs a table whole and only gathers
// from its transpose, or the other way round, the whole one serves both and nothing is derived.
void WeightGraph::StoreOnce(NodeId id) {
  Value& value = values_[id];
  const auto is_transpose = [&](NodeId user, Read read) {
    const Value& each = values_[user];
    return each.node->op == Op::kTranspose && !each.is_derived && each.read == read;
  };
  for (const NodeId user : value.users) {
    if (!value.transposed && value.read != Read::kWhole && is_transpose(user, Read::kWhole))
      value.transposed = user;
  }
  for (const NodeId user : value.users) {
    Value& each = values_[user];
    // Only the file's writer checks that such a rounding does not overflow.
    if (each.node->attributes.is_implicit) continue;
    if (!value.transposed && each.users.empty() && is_transpose(user, Read::kGathered)) {
      each.transposed = id;
    } else if (user != value.transposed && ShareHeld(*each.node, *value.node) > 0) {
      each.is_derived = true;
    }
  }
}

}  // namespace granary
