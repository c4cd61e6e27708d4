#include "compiler/frontend/graph_builder.h"

#include <algorithm>
#include <cctype>
#include <memory>
#include <set>
#include <utility>

#include "compiler/frontend/namesakes.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/graph/requirements.h"

namespace granary::frontend {
namespace {

constexpr size_t kMaxHintLength = 40;

std::optional<std::vector<Expr>> AllElements(const SymbolicElements& elements) {
  std::vector<Expr> integers;
  for (const std::optional<Expr>& element : elements) {
    if (!element) return std::nullopt;
    integers.push_back(*element);
  }
  return integers;
}

bool MayDivideByZero(const Expr& expr) {
  return (IsDivision(expr.kind()) && expr.operand(1).AsInteger().value_or(0) == 0) ||
         std::ranges::any_of(expr.operands(), MayDivideByZero);
}

}  // namespace

Value GraphBuilder::ValueOf(NodeId id) {
  const StructInfo& info = function_[id].info;
  return {this, id, info.dtype, info.shape};
}

Result<Value> GraphBuilder::Add(Node node) {
  const Value value = ValueOf(GRANARY_TRY(Append(std::move(node))));
  return PropagateElements(value);
}

Result<NodeId> GraphBuilder::Append(Node node) {
  if (node.origin.empty()) node.origin = origin;
  node.attributes.ForEachExpr([](Expr& expr) { expr = Simplify(expr); });
  GRANARY_TRY(function_.Add(std::move(node)));
  // The node's checks are derived from its inferred type, but must come before it.
  Node inferred = std::move(function_.nodes.back());
  function_.nodes.pop_back();
  if (inferred.op != Op::kRequire && inferred.op != Op::kParameter) {
    GRANARY_TRY(RequireAll(Requirements(function_, inferred)));
  }
  const auto id = static_cast<NodeId>(function_.nodes.size());
  function_.nodes.push_back(std::move(inferred));
  known_.OnNodeAdded();
  open_bodies_.back()->nodes.insert(id);
  return id;
}

Status GraphBuilder::Require(const Expr& condition) { return RequireAll({condition}); }

Status GraphBuilder::RequireAll(const std::vector<Expr>& conditions) {
  Node check{.op = Op::kRequire};
  const auto require = [&](const Expr& condition) {
    if (!facts().Imply(condition)) check.attributes.values.push_back(condition);
    open_bodies_.back()->facts.Assume(condition);
  };
  for (const Expr& given : conditions) {
    const Expr condition = Simplify(given);
    if (condition.AsInteger() == 0) return Mismatch("it needs {}, which never holds", Print(given));
    if (condition.AsInteger() == 1) continue;
    // Namesakes that an operator combines must be equal, which then implies the condition.
    for (const auto& [a, b] : Namesakes(condition))
      require(Equal(Expr::Variable(a), Expr::Variable(b)));
    require(condition);
  }
  if (!check.attributes.values.empty()) GRANARY_TRY(Append(std::move(check)));
  return {};
}

Expr GraphBuilder::NewVariable(std::string_view hint) {
  std::string stem(hint.substr(0, kMaxHintLength));
  std::ranges::replace_if(
      stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  if (stem.empty() || std::isalpha(static_cast<unsigned char>(stem[0])) == 0) stem.insert(0, "n");
  // The IR's text would turn a name such as inf_f32 into a constant.
  if (TokenReader reader(stem); stem.contains('_') && ReadExpr(reader) != Expr::Variable(stem))
    stem.insert(0, "n");
  std::string name = stem;
  while (!name_uses_.emplace(name, 1).second) name = Format("{}_{}", stem, ++name_uses_[stem]);
  for (BodyNodes* body : open_bodies_) body->variables.insert(name);
  return Expr::Variable(std::move(name));
}

bool GraphBuilder::IsLocal(const Expr& extent) const {
  if (extent.kind() == ExprKind::kVariable)
    return open_bodies_.back()->variables.contains(extent.name());
  return std::ranges::any_of(extent.operands(), [&](const Expr& part) { return IsLocal(part); });
}

Status GraphBuilder::Bind(const Expr& variable, const Value& value) {
  const Value scalar = GRANARY_TRY(Cast(Reshape(value, {}), DType::kI64));
  Node bind{.op = Op::kBind, .attributes = {.shape = {variable}}};
  if (const std::optional<std::vector<Expr>> symbolic = Elements(scalar)) {
    bind.attributes.values = *symbolic;
    const Expr& extent = symbolic->front();
    if (!extent.operands().empty() || extent.AsInteger())
      GRANARY_TRY(RequireAll({LessEqual(0, extent), LessEqual(extent, kMaxElements)}));
  } else {
    bind.inputs = {scalar.id};
  }
  GRANARY_TRY(Append(std::move(bind)));
  return {};
}

Result<Expr> GraphBuilder::Alias(const Expr& extent) {
  if (extent.operands().empty()) return extent;
  Expr formula = Simplify(extent);
  GRANARY_TRY(RequireAll({LessEqual(0, formula), LessEqual(formula, kMaxElements)}));
  if (formula.operands().empty()) return formula;
  if (std::optional<Expr> alias = facts().AliasOf(formula)) return *std::move(alias);

  const std::vector<BodyNodes*> all_open = open_bodies_;
  while (open_bodies_.size() > 1 && !IsLocal(formula) && !MayDivideByZero(formula))
    open_bodies_.pop_back();
  Expr variable = NewVariable("extent");
  const Result<NodeId> bind =
      Append({.op = Op::kBind, .attributes = {.shape = {variable}, .values = {formula}}});
  open_bodies_.back()->facts.Define(variable, formula);
  open_bodies_ = all_open;
  GRANARY_TRY(bind);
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
  if (!IsKnown(list) && !PropagatedCount(function_[list.id].info)) {
    return Fail(
        "it must be a short list of fixed length, but has shape {}; --dim or --bind may fix it",
        Print(value.shape));
  }
  if (IsKnown(list)) return ToShape(IntegersIn(GRANARY_TRY(Compute(list))));
  const std::pair key(value.id, is_signed);
  for (const BodyNodes* body : open_bodies_) {
    if (const auto found = body->lists.find(key); found != body->lists.end()) return found->second;
  }
  std::vector<Expr> integers;
  for (const std::optional<Expr>& element : ElementsOf(list.id)) {
    const int64_t position = std::ssize(integers);
    integers.push_back(element ? *element
                               : GRANARY_TRY(ReadAtRunTime(
                                     GRANARY_TRY(SliceAxis(list, 0, position, 1)), is_signed)));
  }
  open_bodies_.back()->lists.emplace(key, integers);
  return integers;
}

// Variables are never negative, so a signed integer becomes the difference of two.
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

SymbolicElements GraphBuilder::ElementsOf(NodeId id) {
  if (const auto found = propagated_.find(id); found != propagated_.end()) return found->second;
  SymbolicElements elements(*PropagatedCount(function_[id].info));
  if (!known_.Has(id)) return elements;
  // A value that is too costly to evaluate, or that faults, is left to run time.
  if (const Result<TensorData> data = known_.Compute(id)) {
    std::ranges::copy(ToShape(IntegersIn(*data)), elements.begin());
  }
  return elements;
}

std::optional<std::vector<Expr>> GraphBuilder::Elements(const Value& value) {
  return PropagatedCount(function_[value.id].info) ? AllElements(ElementsOf(value.id))
                                                   : std::nullopt;
}

// A value whose elements all follow from shapes is rebuilt from those elements. The nodes that
// computed it are then dead, and the value is known if its elements are constants.
Result<Value> GraphBuilder::PropagateElements(const Value& value) {
  const Node& node = function_[value.id];
  const auto is_small = [&](NodeId id) { return PropagatedCount(function_[id].info).has_value(); };
  if (IsKnown(value) || !is_small(value.id)) return value;
  if (node.op == Op::kIntegers) {
    propagated_[value.id].assign(node.attributes.values.begin(), node.attributes.values.end());
    return value;
  }
  // A concat may join known elements to unknown ones.
  const auto has_elements = [&](NodeId id) {
    return propagated_.contains(id) || (node.op == Op::kConcat && known_.Has(id));
  };
  if (!std::ranges::any_of(node.inputs, has_elements) ||
      !std::ranges::all_of(node.inputs, is_small)) {
    return value;
  }
  std::vector<SymbolicElements> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(ElementsOf(input));
  const PropagatedData propagated = PropagateData(function_, node, inputs);
  GRANARY_TRY(RequireAll(propagated.conditions));

  NodeId id = value.id;
  if (const std::optional<std::vector<Expr>> integers = AllElements(propagated.elements)) {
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
  propagated_[id] = propagated.elements;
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

Result<Values> GraphBuilder::BuildBody(BodyNodes& body,
                                       const std::function<Result<Values>()>& build) {
  body.facts.outer = &facts();
  open_bodies_.push_back(&body);
  Result<Values> results = build();
  open_bodies_.pop_back();
  body.results.clear();
  for (const Value& result : results.value_or(Values{})) body.results.push_back(result.id);
  return results;
}

void GraphBuilder::Inline(BodyNodes body, std::string_view note) {
  for (const NodeId id : body.nodes) function_.nodes[id].origin += note;
  BodyNodes& open = *open_bodies_.back();
  open.nodes.merge(body.nodes);
  open.facts.Absorb(body.facts);
  open.lists.merge(body.lists);
}

void GraphBuilder::AttachBodies(Node& node, std::span<const BodyNodes> bodies) const {
  std::set<NodeId> captures;
  for (const BodyNodes& body : bodies) captures.merge(Captures(function_, known_, body));
  for (const BodyNodes& body : bodies) {
    node.bodies.push_back(
        std::make_shared<const Function>(Extract(function_, known_, body, captures)));
  }
  node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
}

Function GraphBuilder::Finish(std::vector<NodeId> results) && {
  main_.results = std::move(results);
  return Extract(function_, known_, main_, {});
}

}  // namespace granary::frontend
