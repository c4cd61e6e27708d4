#include "compiler/frontend/state_layout.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "ir/expr/dimension_name.h"
#include "ir/graph/checked_equalities.h"

namespace granary::frontend {
namespace {

// Maps the positions of some parameters or results to the axis of each that is to come first.
using FirstAxes = std::map<size_t, int64_t>;

template <typename T>
std::vector<T> WithFirst(std::vector<T> items, int64_t axis) {
  std::rotate(items.begin(), items.begin() + axis, items.begin() + axis + 1);
  return items;
}

// A function, seen without the views that only rename extents.
struct Renamings {
  Renamings(const Function& function, CheckedEqualities equalities)
      : function(function), parameters(function.Parameters()) {
    for (NodeId id = 0; id < function.nodes.size(); ++id) {
      const Node& node = function[id];
      equalities.Note(node);
      sources.push_back(equalities.OnlyRenames(function, node) ? sources[node.inputs[0]] : id);
      if (node.op != Op::kIf) continue;
      for (const auto& body : node.bodies) branches[id].emplace_back(*body, equalities);
    }
  }

  // Returns the axis along which a result appends to a parameter.
  std::optional<int64_t> AppendedAxis(size_t parameter, size_t result) const {
    const Node& node = function[sources[function.results[result]]];
    const auto is_parameter = [&](NodeId id) { return sources[id] == parameters[parameter]; };
    if (node.op == Op::kConcat && is_parameter(node.inputs[0])) return node.attributes.axis;
    if (node.op != Op::kField || !branches.contains(node.inputs[0])) return std::nullopt;
    const std::span arguments = std::span(function[node.inputs[0]].inputs).subspan(1);
    const auto argument = std::ranges::find_if(arguments, is_parameter);
    if (argument == arguments.end()) return std::nullopt;
    for (const Renamings& branch : branches.at(node.inputs[0])) {
      if (auto axis = branch.AppendedAxis(argument - arguments.begin(), node.attributes.index))
        return axis;
    }
    return std::nullopt;
  }

  const Function& function;
  std::vector<NodeId> parameters;
  std::vector<NodeId> sources;
  std::map<NodeId, std::vector<Renamings>> branches;  // Those of each if.
};

// A result may append to its parameter in several steps, or in f32 where the parameter is a short
// float. This adds the one concatenation that gives the same value, and makes that the result.
void AppendAtOnce(const Renamings& source, size_t parameter, size_t result, Function& function) {
  const NodeId cache = source.parameters[parameter];
  const StructInfo& info = source.function[cache].info;
  std::vector<const Node*> concatenations;
  size_t steps = 0;
  for (NodeId id = source.sources[source.function.results[result]]; id != cache; ++steps) {
    const Node& node = source.function[id];
    if (node.op == Op::kConcat) concatenations.push_back(&node);
    const bool is_exact_cast = node.op == Op::kCast && IsShortFloat(info.dtype) &&
                               (node.info.dtype == info.dtype || node.info.dtype == DType::kF32);
    if (!is_exact_cast && node.op != Op::kConcat) return;
    if (!is_exact_cast && node.attributes.axis != concatenations[0]->attributes.axis) return;
    id = source.sources[node.inputs[0]];
  }
  if (steps < 2 || concatenations.empty()) return;

  Node whole = *concatenations[0];
  whole.inputs = {cache};
  for (const Node* concatenation : concatenations | std::views::reverse) {
    for (NodeId piece : concatenation->inputs | std::views::drop(1)) {
      Shape shape = info.shape;
      shape[whole.attributes.axis] = function[piece].info.shape[whole.attributes.axis];
      if (function[piece].info.dtype != info.dtype)
        piece = Must(function.Add({Op::kCast, {piece}, {.dtype = info.dtype}, {}, whole.origin}));
      whole.inputs.push_back(
          Must(function.Add({Op::kReshape, {piece}, {.shape = shape}, {}, whole.origin})));
    }
  }
  function.results[result] = Must(function.Add(std::move(whole)));
}

Function WithPlainAppends(const Function& function, size_t count) {
  const Renamings source(function, {});
  Function plain = function;
  for (size_t back = count; back > 0; --back)
    AppendAtOnce(source, source.parameters.size() - back, function.results.size() - back, plain);
  return plain;
}

// Rebuilds a function with some parameters and results transposed. Between them, a cache keeps that
// *stored* form through renamings, concatenations and ifs. Every other reader gets a view of it.
class Transposer {
 public:
  explicit Transposer(const Renamings& source) : source_(source), old_(source.function) {}

  Function Run(const FirstAxes& parameters, const FirstAxes& results) && {
    for (const auto& [result, axis] : results) {
      const Node& node = old_[source_.sources[old_.results[result]]];
      if (node.op == Op::kField && source_.branches.contains(node.inputs[0]))
        fields_[node.inputs[0]].emplace(node.attributes.index, axis);
    }
    ids_.resize(old_.nodes.size());
    // The parameters stay together, so the views of them come later.
    for (size_t i = 0; i < source_.parameters.size(); ++i) {
      const NodeId id = source_.parameters[i];
      Node parameter = old_[id];
      if (parameters.contains(i))
        parameter.attributes.shape = WithFirst(parameter.info.shape, parameters.at(i));
      ids_[id] = Add(std::move(parameter));
    }
    for (const auto& [i, axis] : parameters)
      Store(source_.parameters[i], {ids_[source_.parameters[i]], axis});
    for (NodeId id = 0; id < old_.nodes.size(); ++id) {
      if (old_[id].op != Op::kParameter) Copy(id);
    }
    for (size_t i = 0; const NodeId id : old_.results) {
      const auto axis = results.find(i++);
      built_.results.push_back(axis == results.end() ? ids_[id] : AsStored(id, axis->second));
    }
    return std::move(built_);
  }

 private:
  struct Stored {
    NodeId id;
    int64_t axis;
  };

  NodeId Add(Node node) { return Must(built_.Add(std::move(node))); }

  NodeId Transposed(NodeId id, std::vector<int64_t> axes) {
    if (std::ranges::is_sorted(axes)) return id;
    return Add({Op::kTranspose, {id}, {.axes = std::move(axes)}, {}, built_[id].origin});
  }

  std::vector<int64_t> AxesOf(NodeId id) const {
    std::vector<int64_t> axes(old_[id].info.rank());
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }

  void Store(NodeId id, Stored stored) {
    stored_.emplace(id, stored);
    std::vector<int64_t> axes = AxesOf(id);
    std::rotate(axes.begin(), axes.begin() + 1, axes.begin() + stored.axis + 1);
    ids_[id] = Transposed(stored.id, std::move(axes));
  }

  NodeId AsStored(NodeId id, int64_t axis) {
    const auto found = stored_.find(id);
    if (found != stored_.end() && found->second.axis == axis) return found->second.id;
    return Transposed(ids_[id], WithFirst(AxesOf(id), axis));
  }

  void Copy(NodeId id) {
    Node node = old_[id];
    const auto first = node.inputs.empty() ? stored_.end() : stored_.find(node.inputs[0]);
    if (first != stored_.end() && source_.sources[id] != id) {
      // A reshape shares its input's memory, where a slice might be fused into a copy.
      const auto [input, axis] = first->second;
      const Attributes renamed = {.shape = WithFirst(node.info.shape, axis)};
      return Store(id, {Add({Op::kReshape, {input}, renamed, {}, node.origin}), axis});
    }
    if (first != stored_.end() && node.op == Op::kConcat &&
        node.attributes.axis == first->second.axis) {
      const int64_t axis = std::exchange(node.attributes.axis, 0);
      for (NodeId& input : node.inputs) input = AsStored(input, axis);
      return Store(id, {Add(std::move(node)), axis});
    }
    for (NodeId& input : node.inputs) input = ids_[input];
    if (node.op == Op::kIf) TransposeBranches(id, node);
    ids_[id] = Add(std::move(node));
    if (old_[id].op != Op::kField) return;
    const FirstAxes& fields = fields_[old_[id].inputs[0]];
    if (const auto field = fields.find(old_[id].attributes.index); field != fields.end())
      Store(id, {ids_[id], field->second});
  }

  void TransposeBranches(NodeId id, Node& node) {
    FirstAxes parameters;
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      const auto found = stored_.find(old_[id].inputs[i]);
      if (found == stored_.end()) continue;
      node.inputs[i] = found->second.id;
      parameters.emplace(i - 1, found->second.axis);
    }
    for (size_t i = 0; const Renamings& branch : source_.branches.at(id)) {
      node.bodies[i++] =
          std::make_shared<const Function>(Transposer(branch).Run(parameters, fields_[id]));
    }
  }

  const Renamings& source_;
  const Function& old_;
  Function built_;
  std::vector<NodeId> ids_;  // Each old node's value, in its own shape.
  std::map<NodeId, Stored> stored_;
  std::map<NodeId, FirstAxes> fields_;  // The results of each if that are stored.
};

// Says which extent a symbolic axis of the state has before the first run. One that is an input's
// batch must have that input's extent, one that a check fixes has that number, and any other is
// empty.
class InitialExtents {
 public:
  InitialExtents(const Function& function, std::span<const NodeId> inputs) {
    for (const NodeId input : inputs) {
      for (const Expr& extent : function[input].info.shape) {
        if (extent.AsInteger()) continue;
        by_variable_.emplace(extent, extent);
        by_name_.emplace(DimensionName(extent.name()), extent);
      }
    }
    NoteChecks(function);
  }

  Expr Of(const Expr& extent) const {
    if (extent.AsInteger()) return extent;
    if (by_variable_.contains(extent)) return by_variable_.at(extent);
    const auto namesake = by_name_.find(DimensionName(extent.name()));
    return namesake == by_name_.end() ? 0 : namesake->second;
  }

 private:
  void NoteChecks(const Function& function) {
    for (const Node& node : function.nodes) {
      for (const auto& body : node.bodies) NoteChecks(*body);
      if (node.op != Op::kRequire) continue;
      for (const Expr& condition : node.attributes.values) {
        NoteFixedExtent(condition);
        Visit(condition, [&](const Expr& part) { NoteComparison(part); });
      }
    }
  }

  void NoteFixedExtent(const Expr& condition) {
    for (size_t side = 0; side < 2 && condition.kind() == ExprKind::kEqual; ++side) {
      const Expr& number = condition.operand(side);
      if (number.AsInteger()) by_variable_.emplace(condition.operand(1 - side), number);
    }
  }

  // The comparison may be one case of a broadcast.
  void NoteComparison(const Expr& part) {
    for (size_t side = 0; side < 2 && part.kind() == ExprKind::kEqual; ++side) {
      const auto known = by_variable_.find(part.operand(side));
      if (known != by_variable_.end() && part.operand(1 - side).kind() == ExprKind::kVariable)
        by_variable_.emplace(part.operand(1 - side), known->second);
    }
  }

  std::map<Expr, Expr> by_variable_;
  std::map<std::string, Expr> by_name_;
};

}  // namespace

Result<StateLayout> LayOutState(const Function& model, size_t count) {
  const Function function = WithPlainAppends(model, count);
  const Renamings source(function, {});
  const size_t inputs = source.parameters.size() - count;
  const size_t outputs = function.results.size() - count;
  const InitialExtents initial(function, std::span(source.parameters).first(inputs));

  StateLayout layout;
  FirstAxes parameters;
  FirstAxes results;
  for (size_t i = 0; i < count; ++i) {
    const Node& input = function[source.parameters[inputs + i]];
    const Shape& shape = input.info.shape;
    const std::optional<int64_t> appended = source.AppendedAxis(inputs + i, outputs + i);
    if (appended && shape[*appended].AsInteger()) {
      return Fail("the model appends to axis {} of the input '{}', so it cannot be fixed at {}",
                  *appended, input.origin, *shape[*appended].AsInteger());
    }
    const bool is_cache = appended.has_value();
    const int64_t axis = layout.first_axes.emplace_back(appended.value_or(0));
    StateTensor& tensor = layout.tensors.emplace_back(Shape(), is_cache);
    if (shape.empty()) continue;
    for (const Expr& extent : WithFirst(shape, axis)) tensor.initial.push_back(initial.Of(extent));
    if (is_cache) tensor.initial[0] = 0;
    parameters.emplace(inputs + i, axis);
    results.emplace(outputs + i, axis);
  }
  layout.function = Transposer(source).Run(parameters, results);
  return layout;
}

}  // namespace granary::frontend
