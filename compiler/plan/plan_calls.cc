#include "compiler/plan/plan_calls.h"

#include <ranges>

#include "compiler/fusion/name_extents.h"
#include "compiler/plan/working_memory.h"
#include "compiler/schedule/choose_variant.h"
#include "compiler/weights/tensor_layout.h"
#include "ir/graph/canonical.h"

namespace granary {

Plan::Step CallPlanner::PlanCall(const Function& callee, const Target& target,
                                 const std::vector<Operand>& arguments, Plan::Location result,
                                 const std::string& origin) {
  const auto [kernel, formulas] = NameExtents(callee);
  std::vector<bool> is_stored;
  for (const NodeId parameter : kernel.Parameters()) {
    is_stored.push_back(CanPack(arguments[is_stored.size()], kernel[parameter].info));
  }
  Plan::Step call{.action = Plan::Action::kCall,
                  .origin = origin,
                  .kernel = Intern(kernel, target, is_stored, origin)};
  const Variant& variant = model_.kernels[call.kernel].variant;
  for (size_t i = 0; i < arguments.size(); ++i) {
    call.arguments.push_back(Locate(arguments[i], variant.panel_widths[i]));
  }
  call.arguments.push_back(result);
  for (std::string& name : CanonicalVariables(kernel)) {
    call.values.push_back(Substitute(Expr::Variable(std::move(name)), formulas));
  }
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
    add(Locate(arguments[i]), caller[call.inputs[i]].info);
  for (size_t i = 0; i < results.size(); ++i) add(results[i], call.info.fields[i]);
  return step;
}

Plan::Location CallPlanner::Locate(const Operand& operand, int64_t panel_width) {
  if (const auto* location = std::get_if<Plan::Location>(&operand)) return *location;
  const NodeId value = std::get<NodeId>(operand);
  int64_t& end = model_.plan.weights_bytes;
  const auto [entry, is_new] = offsets_.try_emplace({value, panel_width}, end);
  if (is_new) {
    const StructInfo& info = model_.weights.source[value].info;
    const TensorLayout layout(info.dtype, info.shape, panel_width);
    model_.weights.tensors.push_back({value, layout, end});
    end += AlignUp(layout.StoredBytes());
  }
  return {Plan::Space::kWeights, entry->second};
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
  for (const size_t index : std::views::values(choices)) {
    if (model_.kernels[index].variant == variant) return choices[is_stored] = index;
  }
  model_.kernels.push_back(
      {key.first, std::move(ordered), target, std::move(variant), is_stored, origin});
  return choices[is_stored] = model_.kernels.size() - 1;
}

// A stored weight may reach a kernel through reshapes. It can be packed only if both shapes give
// the same packed layout.
bool CallPlanner::CanPack(const Operand& operand, const StructInfo& parameter) const {
  const auto* stored = std::get_if<NodeId>(&operand);
  if (stored == nullptr) return false;
  const Shape& shape = model_.weights.source[*stored].info.shape;
  return ReshapeKeepsPanels(parameter.dtype, shape, parameter.shape);
}

}  // namespace granary
