#include "compiler/frontend/graph_builder.h"

#include <algorithm>
#include <cctype>
#include <memory>
#include <utility>

#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/graph/requirements.h"

namespace granary::onnx_import {
namespace {

constexpr size_t kMaxHintLength = 40;

std::optional<std::vector<Expr>> Whole(const TrackedElements& elements) {
  std::vector<Expr> integers;
  for (const std::optional<Expr>& element : elements) {
    if (!element) return std::nullopt;
    integers.push_back(*element);
  }
  return integers;
}

}  // namespace

Value GraphBuilder::ValueOf(NodeId id) {
  const StructInfo& info = function_[id].info;
  return {this, id, info.dtype, info.shape};
}

Result<Value> GraphBuilder::Add(Node node) {
  const Value value = ValueOf(GRANARY_TRY(Append(std::move(node))));
  return FollowElements(value);
}

Result<NodeId> GraphBuilder::Append(Node node) {
  if (node.origin.empty()) node.origin = origin;
  node.attributes.ForEachExpr([](Expr& expr) { expr = Simplify(expr); });
  GRANARY_TRY(function_.Add(std::move(node)));
  // Its requirements follow from its struct info, but must come before it.
  Node inferred = std::move(function_.nodes.back());
  function_.nodes.pop_back();
  if (inferred.op != Op::kRequire && inferred.op != Op::kParameter) {
    GRANARY_TRY(RequireAll(Requirements(function_, inferred)));
  }
  const auto id = static_cast<NodeId>(function_.nodes.size());
  function_.nodes.push_back(std::move(inferred));
  known_.NoteLastNode();
  open_blocks_.back()->nodes.insert(id);
  return id;
}

Status GraphBuilder::Require(const Expr& condition) { return RequireAll({condition}); }

Status GraphBuilder::RequireAll(const std::vector<Expr>& conditions) {
  Node check{.op = Op::kRequire};
  for (const Expr& given : conditions) {
    const Expr condition = Simplify(given);
    if (condition.AsInteger() == 0) return Fail("it needs {}, which never holds", Print(given));
    if (condition.AsInteger() == 1) continue;
    const auto has_checked = [&](const BodyNodes* block) {
      return block->required.contains(condition);
    };
    if (std::ranges::any_of(open_blocks_, has_checked)) continue;
    open_blocks_.back()->required.insert(condition);
    if (!Proves(condition)) check.attributes.values.push_back(condition);
  }
  if (!check.attributes.values.empty()) GRANARY_TRY(Append(std::move(check)));
  return {};
}

Expr GraphBuilder::NewVariable(std::string_view hint) {
  std::string stem(hint.substr(0, kMaxHintLength));
  std::ranges::replace_if(
      stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  if (stem.empty() || std::isalpha(static_cast<unsigned char>(stem[0])) == 0) stem.insert(0, "n");
  std::string name = stem;
  while (!name_uses_.emplace(name, 1).second) name = Format("{}_{}", stem, ++name_uses_[stem]);
  for (BodyNodes* block : open_blocks_) block->variables.push_back(name);
  return Expr::Variable(std::move(name));
}

bool GraphBuilder::IsLocal(const Expr& extent) const {
  return std::ranges::any_of(open_blocks_.back()->variables,
                             [&](const std::string& name) { return Mentions(extent, name); });
}

Status GraphBuilder::Bind(const Expr& variable, const Value& value) {
  const Value scalar = GRANARY_TRY(Cast(Reshape(value, {}), DType::kI64));
  GRANARY_TRY(
      Append({.op = Op::kBind, .inputs = {scalar.id}, .attributes = {.shape = {variable}}}));
  return {};
}

Result<Expr> GraphBuilder::Alias(const Expr& extent) {
  if (extent.operands().empty()) return extent;
  for (const BodyNodes* block : open_blocks_) {
    if (const auto found = block->aliases.find(extent); found != block->aliases.end()) {
      return found->second;
    }
  }
  Expr variable = NewVariable("extent");
  GRANARY_TRY(Bind(variable, GRANARY_TRY(Integer(*this, extent))));
  open_blocks_.back()->aliases.emplace(extent, variable);
  return variable;
}

Result<Expr> GraphBuilder::Extent(const Value& value) {
  return GRANARY_TRY(Extents(GRANARY_TRY(Reshape(value, {})))).front();
}

Result<Shape> GraphBuilder::Extents(const Value& value) {
  Shape extents = GRANARY_TRY(Read(value, false));
  for (const Expr& extent : extents) {
    if (const auto known = extent.AsInteger()) GRANARY_TRY(CountElements({&*known, 1}));
    GRANARY_TRY(Require(LessEqual(0, extent)));
  }
  return extents;
}

Result<std::vector<Expr>> GraphBuilder::Integers(const Value& value) { return Read(value, true); }

Result<std::vector<Expr>> GraphBuilder::Read(const Value& value, bool is_signed) {
  if (!IsInteger(value.dtype)) return Fail("it must hold integers, not {}", Name(value.dtype));
  const Value list = GRANARY_TRY(Cast(Reshape(value, {ElementCount(value.shape)}), DType::kI64));
  if (!IsKnown(list) && !TrackedCount(function_[list.id].info)) {
    return Fail(
        "it must be a short list of fixed length, but has shape {}; --dim or --bind may fix it",
        Print(value.shape));
  }
  if (IsKnown(list)) return ToShape(IntegersIn(GRANARY_TRY(Compute(list))));
  const std::pair key(value.id, is_signed);
  for (const BodyNodes* block : open_blocks_) {
    if (const auto found = block->lists.find(key); found != block->lists.end())
      return found->second;
  }
  std::vector<Expr> integers;
  for (const std::optional<Expr>& element : ElementsOf(list.id)) {
    const int64_t position = std::ssize(integers);
    integers.push_back(element ? *element
                               : GRANARY_TRY(ReadAtRunTime(
                                     GRANARY_TRY(SliceAxis(list, 0, position, 1)), is_signed)));
  }
  open_blocks_.back()->lists.emplace(key, integers);
  return integers;
}

// No variable is negative, so a signed integer is the difference of two.
Result<Expr> GraphBuilder::ReadAtRunTime(const Value& element, bool is_signed) {
  if (!is_signed) {
    Expr variable = NewVariable("extent");
    GRANARY_TRY(Bind(variable, element));
    return variable;
  }
  constexpr auto kLimit = static_cast<double>(kMaxElements);
  const Expr above = NewVariable("above");
  const Expr below = NewVariable("below");
  GRANARY_TRY(Bind(above, GRANARY_TRY(Clamp(element, 0.0, kLimit))));
  GRANARY_TRY(Bind(below, GRANARY_TRY(0.0 - Clamp(element, -kLimit, 0.0))));
  return Simplify(above - below);
}

TrackedElements GraphBuilder::ElementsOf(NodeId id) {
  if (const auto found = tracked_.find(id); found != tracked_.end()) return found->second;
  TrackedElements elements(*TrackedCount(function_[id].info));
  if (!known_.Has(id)) return elements;
  // One that is too much work, or that faults, is left to run time.
  if (const Result<TensorData> data = known_.Compute(id)) {
    std::ranges::copy(ToShape(IntegersIn(*data)), elements.begin());
  }
  return elements;
}

std::optional<std::vector<Expr>> GraphBuilder::Elements(const Value& value) {
  return TrackedCount(function_[value.id].info) ? Whole(ElementsOf(value.id)) : std::nullopt;
}

// A value that follows wholly from shapes is made afresh from its elements. Then nothing needs the
// nodes that computed it, and it is known if the elements turn out to be constants.
Result<Value> GraphBuilder::FollowElements(const Value& value) {
  const Node& node = function_[value.id];
  const auto is_small = [&](NodeId id) { return TrackedCount(function_[id].info).has_value(); };
  if (IsKnown(value) || !is_small(value.id)) return value;
  if (node.op == Op::kIntegers) {
    tracked_[value.id].assign(node.attributes.values.begin(), node.attributes.values.end());
    return value;
  }
  // A concat may join known elements to unknown ones.
  const auto tells = [&](NodeId id) {
    return tracked_.contains(id) || (node.op == Op::kConcat && known_.Has(id));
  };
  if (!std::ranges::any_of(node.inputs, tells) || !std::ranges::all_of(node.inputs, is_small)) {
    return value;
  }
  std::vector<TrackedElements> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(ElementsOf(input));
  const Tracked tracked = Track(function_, node, inputs);
  GRANARY_TRY(RequireAll(tracked.conditions));

  NodeId id = value.id;
  if (const std::optional<std::vector<Expr>> integers = Whole(tracked.elements)) {
    if (const auto constants = StaticExtents(*integers)) {
      const TensorData data = TensorData::Of(DType::kI64, *StaticExtents(value.shape), *constants);
      return Cast(Constant(*this, data), value.dtype);
    }
    id = GRANARY_TRY(Append({.op = Op::kIntegers, .attributes = {.values = *integers}}));
    if (value.rank() != 1) {
      id = GRANARY_TRY(Append({Op::kReshape, {id}, {.shape = value.shape}}));
    }
    if (value.dtype != DType::kI64) id = GRANARY_TRY(Append({Op::kCast, {id}, {value.dtype}}));
  }
  tracked_[id] = tracked.elements;
  return ValueOf(id);
}

std::vector<std::string> GraphBuilder::InputsBehind(const Value& value) const {
  std::vector<std::string> names;
  std::set<NodeId> pending = {value.id};
  while (!pending.empty()) {
    const NodeId id = pending.extract(std::prev(pending.end())).value();
    const Node& node = function_[id];
    if (node.op == Op::kParameter && main_.nodes.contains(id)) names.push_back(node.origin);
    pending.insert(node.inputs.begin(), node.inputs.end());
  }
  std::ranges::reverse(names);
  return names;
}

Result<Values> GraphBuilder::Fill(BodyNodes& block, const std::function<Result<Values>()>& spell) {
  open_blocks_.push_back(&block);
  Result<Values> results = spell();
  open_blocks_.pop_back();
  block.results.clear();
  for (const Value& result : results.value_or(Values{})) block.results.push_back(result.id);
  return results;
}

void GraphBuilder::AttachBodies(Node& node, std::span<const BodyNodes> blocks) const {
  std::set<NodeId> captures;
  for (const BodyNodes& block : blocks) captures.merge(Captures(function_, known_, block));
  for (const BodyNodes& block : blocks) {
    node.bodies.push_back(
        std::make_shared<const Function>(Extract(function_, known_, block, captures)));
  }
  node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
}

Function GraphBuilder::Finish(std::vector<NodeId> results) && {
  main_.results = std::move(results);
  return Extract(function_, known_, main_, {});
}

}  // namespace granary::onnx_import
