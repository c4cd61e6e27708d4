#include "compiler/plan/merge_levels.h"

#include <map>
#include <span>
#include <utility>

#include "compiler/plan/working_memory.h"

namespace granary {
namespace {

using Space = Plan::Space;
using Moves = std::map<int64_t, Plan::Location>;  // By the offset in the level's own weights.

void Relocate(Plan::Steps& steps, const Moves& moves, size_t first_kernel) {
  for (Plan::Step& step : steps) {
    if (step.action == Plan::Action::kCall) step.kernel += first_kernel;
    for (Plan::Location& argument : step.arguments) {
      if (argument.space == Space::kWeights) argument = moves.at(argument.position);
    }
    for (Plan::Steps& body : step.bodies) Relocate(body, moves, first_kernel);
  }
}

Plan::Step PackStep(const Node& weight, Panels panels, Plan::Location from, Plan::Location into) {
  const std::span<const Expr> shape = weight.info.shape;
  const size_t matrix_axes = shape.size() - std::min<size_t>(shape.size(), 2);
  return {
      Plan::Action::kPack,
      {from, into},
      {ByteSize(weight.info.dtype), ElementCount(shape.first(matrix_axes)),
       shape.size() > 1 ? shape[matrix_axes] : 1, shape.back(), panels.width, panels.interleave},
      weight.origin};
}

}  // namespace

PlannedModel MergeLevels(std::vector<PlannedModel> levels) {
  PlannedModel merged{.weights = {levels.front().weights.source}};
  std::map<NodeId, int64_t> offsets;
  int64_t file_bytes = 0;
  for (PlannedModel& level : levels) {
    Plan& plan = level.plan;
    Moves moves;
    Plan::Steps packing;
    for (const auto& [value, layout, own_offset] : level.weights.tensors) {
      const Node& weight = merged.weights.source[value];
      if (offsets.try_emplace(value, file_bytes).second) {
        const TensorLayout row_major(weight.info.dtype, weight.info.shape, {});
        merged.weights.tensors.push_back({value, row_major, file_bytes});
        file_bytes += AlignUp(row_major.StoredBytes());
      }
      // An empty tensor shares its offset with the next one, which then replaces it here.
      Plan::Location& place = moves[own_offset] = {Space::kWeights, offsets.at(value)};
      if (layout.panels().IsRowMajor() || layout.StoredBytes() == 0) continue;
      const Plan::Location stored = std::exchange(place, {Space::kDerived, plan.derived_bytes});
      packing.push_back(PackStep(weight, layout.panels(), stored, place));
      plan.derived_bytes += AlignUp(layout.StoredBytes());
    }
    Relocate(plan.setup_steps, moves, merged.kernels.size());
    Relocate(plan.steps, moves, merged.kernels.size());
    plan.setup_steps.insert_range(plan.setup_steps.begin(), packing);
    merged.kernels.append_range(level.kernels);
  }
  for (PlannedModel& level : levels) {
    level.plan.weights_bytes = file_bytes;
    (&level == &levels.front() ? merged.plan : merged.fallbacks.emplace_back()) =
        std::move(level.plan);
  }
  return merged;
}

}  // namespace granary
