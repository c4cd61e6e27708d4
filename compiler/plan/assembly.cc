#include "compiler/plan/assembly.h"

#include <algorithm>

#include "ir/expr/simplify.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

constexpr int kMaxUnabbreviatedSize = 16;

}  // namespace

Assembly::Assembly(const Function& function, std::span<const Function> kernels, int& variable_count,
                   int64_t alignment)
    : function_(function),
      kernels_(kernels),
      variable_count_(variable_count),
      alignment_(alignment) {
  if (!std::ranges::contains(function.nodes, Op::kConcat, &Node::op)) return;
  FindReaders();
  // Backward, so that a concatenation has its own place before its inputs get theirs.
  for (NodeId id = function.nodes.size(); id-- > 0;) {
    if (function[id].op == Op::kConcat) PlaceInputs(id);
  }
}

const Part* Assembly::PartAt(NodeId id) const {
  const auto found = parts_.find(id);
  return found == parts_.end() ? nullptr : &found->second;
}

void Assembly::FindReaders() {
  readers_.resize(function_.nodes.size());
  is_result_.resize(function_.nodes.size());
  int effects = 0;
  for (NodeId id = 0; id < function_.nodes.size(); ++id) {
    const Node& node = function_[id];
    sources_.push_back(node.op == Op::kReshape ? sources_[node.inputs[0]] : id);
    for (size_t i = 0; i < node.inputs.size() && node.op != Op::kReshape; ++i)
      readers_[sources_[node.inputs[i]]].push_back({id, i});
    has_static_inputs_.push_back(std::ranges::all_of(node.inputs, [&](NodeId input) {
      return StaticCount(function_[input].info.shape).has_value();
    }));
    earlier_effects_.push_back(effects);
    if (ClassOf(node.op) == OpClass::kEffect) ++effects;
  }
  for (const NodeId result : function_.results) is_result_[sources_[result]] = true;
}

void Assembly::PlaceInputs(NodeId id) {
  const Node& node = function_[id];
  const std::span<const Expr> shape = node.info.shape;
  const int64_t axis = node.attributes.axis;
  Part next = parts_.contains(id) ? parts_.at(id) : Part{id};
  if (const Expr rows = ElementCount(shape.first(axis)); rows != 1 && !next.spacing)
    next.spacing =
        Spacing{.rows = rows, .pitch = Abbreviate(ElementCount(shape.subspan(axis)), next.whole)};
  const Expr index_bytes = ElementCount(shape.subspan(axis + 1)) * ByteSize(node.info.dtype);

  Concatenation& concatenation = concatenations_[id];
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Shape& own = function_[node.inputs[i]].info.shape;
    if (StaticCount(own) == 0) continue;
    if (next.spacing) next.spacing->row_elements = ElementCount(std::span(own).subspan(axis));
    const NodeId source = sources_[node.inputs[i]];
    if (CanComputeInPlace(source, next, {id, i})) {
      parts_.emplace(source, next);
    } else {
      concatenation.copies.emplace_back(i, next);
    }
    if (i + 1 < node.inputs.size())
      next.offset = Abbreviate(Simplify(next.offset + (own[axis] * index_bytes)), next.whole);
  }
}

bool Assembly::CanComputeInPlace(NodeId id, const Part& part, Reader concatenation) const {
  const Node& node = function_[id];
  if ((node.op != Op::kCall && node.op != Op::kConcat) || is_result_[id] || parts_.contains(id))
    return false;
  if (Ranges().AlignmentOf(part.offset) < alignment_) return false;

  // An effect may bind a variable in the layout, or check that the part fits. So a part may come
  // before one only if the whole layout is static.
  const bool is_static =
      node.op == Op::kConcat ? has_static_inputs_[id] : StaticCount(node.info.shape).has_value();
  if (has_static_inputs_[part.whole] ? !is_static
                                     : earlier_effects_[id] != earlier_effects_[part.whole]) {
    return false;
  }

  if (!part.spacing) return true;
  const auto can_read = [&](const Reader& reader) {
    const Node& user = function_[reader.node];
    return reader == concatenation ||
           (user.op == Op::kCall &&
            CanReach(reader.node, function_[user.inputs[reader.input]].info.shape, *part.spacing));
  };
  return CanReach(id, node.info.shape, *part.spacing) &&
         std::ranges::all_of(readers_[id], can_read);
}

// Whether a call or a concatenation can access a tensor that has this shape and spacing.
bool Assembly::CanReach(NodeId id, const Shape& shape, const Spacing& spacing) const {
  const Node& node = function_[id];
  if (node.op == Op::kConcat)
    return ElementCount(std::span(shape).first(node.attributes.axis)) == spacing.rows;
  return spacing.AxisIn(shape) && AcceptsAnyLayout(kernels_[node.attributes.index]);
}

Expr Assembly::Abbreviate(const Expr& value, NodeId whole) {
  int size = 0;
  Visit(value, [&](const Expr& /*part*/) { ++size; });
  if (size <= kMaxUnabbreviatedSize) return value;
  // The dot keeps this name apart from the graph's variables.
  Expr variable = Expr::Variable(Format("part.{}", variable_count_++));
  concatenations_[whole].abbreviations.push_back({variable, value});
  return variable;
}

}  // namespace granary
