#include "compiler/plan/plan_calls.h"

#include <optional>
#include <tuple>

#include "compiler/fusion/name_extents.h"
#include "compiler/schedule/choose_variant.h"
#include "compiler/weights/tensor_layout.h"
#include "ir/graph/canonical.h"

namespace granary {
namespace {

// A weight may reach a kernel through reshapes. It can be packed only if both shapes give the same
// packed layout.
bool CanPack(const Operand& operand, const StructInfo& parameter) {
  return operand.packable != nullptr &&
         ReshapeKeepsPanels(parameter.dtype, *operand.packable, parameter.shape);
}

void ForEachCall(Plan::Steps& steps, const auto& visit) {
  for (Plan::Step& step : steps) {
    if (step.action == Plan::Action::kCall) visit(step);
    for (Plan::Steps& body : step.bodies) ForEachCall(body, visit);
  }
}

}  // namespace

Plan::Step CallPlanner::PlanCall(const Function& callee, const Target& target,
                                 const std::vector<Operand>& operands, const std::string& origin) {
  const auto [kernel, formulas] = NameExtents(callee);
  std::vector<NodeId> buffers = kernel.Parameters();
  std::vector<bool> is_stored(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i)
    is_stored[i] = CanPack(operands[i], kernel[buffers[i]].info);
  buffers.push_back(kernel.results[0]);
  Plan::Step call{.action = Plan::Action::kCall,
                  .origin = origin,
                  .kernel = Intern(kernel, target, is_stored, origin)};
  for (std::string& name : CanonicalVariables(kernel)) {
    call.values.push_back(Substitute(Expr::Variable(std::move(name)), formulas));
  }

  std::vector<Pitch> pitches;
  for (size_t i = 0; i < buffers.size(); ++i) {
    call.arguments.push_back(operands[i].location);
    const std::optional<Spacing>& spacing = operands[i].spacing;
    if (!spacing) continue;
    pitches.push_back({i, spacing->AxisIn(callee[buffers[i]].info.shape).value(),
                       spacing->pitch.AsInteger().value_or(Pitch::kSymbolic)});
    if (pitches.back().elements == Pitch::kSymbolic) call.values.push_back(spacing->pitch);
  }
  if (!pitches.empty()) {
    PlannedKernel pitched = model_.kernels[call.kernel];
    pitched.variant.pitches = std::move(pitches);
    pitched.origin = origin;
    call.kernel = model_.kernels.size();
    model_.kernels.push_back(std::move(pitched));
  }
  return call;
}

Plan::Step CallPlanner::PlanRowCopy(DType dtype, const Target& target, const Operand& from,
                                    const Operand& into, const std::string& origin) {
  const Shape shape = {Expr::Variable("copy.rows"), Expr::Variable("copy.row")};
  const Expr pitch = Expr::Variable("copy.pitch");
  Function kernel;
  const NodeId x = Must(kernel.Add({Op::kParameter, {}, {.dtype = dtype, .shape = shape}}));
  kernel.results = {Must(kernel.Add({Op::kCopy, {x}}))};
  Plan::Step call = PlanCall(
      kernel, target,
      {from, {.location = into.location, .spacing = Spacing{shape[0], shape[1], pitch}}}, origin);
  const Bindings sizes = {{shape[0].name(), into.spacing->rows},
                          {shape[1].name(), into.spacing->row_elements},
                          {pitch.name(), into.spacing->pitch}};
  for (Expr& value : call.values) value = Substitute(value, sizes);
  return call;
}

Plan::Step CallPlanner::PlanExtern(const Function& caller, const Node& call,
                                   const std::vector<Operand>& arguments,
                                   const std::vector<Plan::Location>& results) {
  std::vector<Plan::Extern>& externs = model_.plan.externs;
  Plan::Step step{.action = Plan::Action::kExtern, .origin = call.origin, .kernel = externs.size()};
  const std::vector<std::string>& labels = call.attributes.labels;
  externs.push_back({call.attributes.name, {}, arguments.size() - labels.size(), labels});
  const auto add = [&](Plan::Location location, const StructInfo& type) {
    step.arguments.push_back(location);
    step.values.append_range(type.shape);
    externs.back().arguments.push_back({type.dtype, type.rank()});
  };
  for (size_t i = 0; i < arguments.size(); ++i)
    add(arguments[i].location, caller[call.inputs[i]].info);
  for (size_t i = 0; i < results.size(); ++i) add(results[i], call.info.fields[i]);
  return step;
}

// Returns the kernel's index in the model, and adds it if it is new. Choosing a variant is slow,
// since it lowers the kernel, so the choice is remembered too.
size_t CallPlanner::Intern(const Function& kernel, const Target& target,
                           const std::vector<bool>& is_stored, const std::string& origin) {
  const auto known = kernels_.try_emplace({CanonicalEncoding(kernel), target.name}).first;
  auto& [key, choices] = *known;
  if (const auto found = choices.find(is_stored); found != choices.end()) return found->second;

  Function ordered = InCanonicalOrder(kernel);
  Variant variant = ChooseVariant(ordered, is_stored, target, options_.precision);
  if (options_.records) {
    const Status applied = ApplyRecord(*options_.records, key.first, is_stored, target, variant);
    if (!applied) options_.warn(Format("{}: {}", origin, applied.error().message));
  }
  model_.kernels.push_back(
      {key.first, std::move(ordered), target, std::move(variant), is_stored, origin});
  return choices[is_stored] = model_.kernels.size() - 1;
}

void MergeEqualKernels(PlannedModel& model) {
  const std::vector<PlannedKernel> all = std::exchange(model.kernels, {});
  std::vector<std::optional<size_t>> numbers(all.size());
  std::map<std::tuple<std::string_view, std::string_view, Variant>, size_t> distinct;
  const auto renumber = [&](Plan::Step& call) {
    std::optional<size_t>& number = numbers[call.kernel];
    if (!number) {
      const PlannedKernel& kernel = all[call.kernel];
      number =
          distinct
              .try_emplace({kernel.encoding, kernel.target.name, kernel.variant}, distinct.size())
              .first->second;
      if (number == model.kernels.size()) model.kernels.push_back(kernel);
    }
    call.kernel = *number;
  };
  ForEachCall(model.plan.setup_steps, renumber);
  ForEachCall(model.plan.steps, renumber);
}

}  // namespace granary
