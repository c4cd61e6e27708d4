#include "compiler/schedule/common/stages.h"

#include <algorithm>
#include <numeric>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kTypicalExtent = 64;
constexpr int64_t kLargestGuess = int64_t{1} << 32;
// A reduction's axes together may span more points than an integer holds.
constexpr int64_t kLargestVolume = int64_t{1} << 62;

}  // namespace

Stages::Stages(const TensorProgram& program, const Schedule& schedule)
    : program(program), schedule(schedule) {
  size_t parameter = 0;
  for (const Operation& operation : program.operations) {
    stage_by_name_.emplace(operation.name, stage_by_name_.size());
    const std::vector<int64_t>& widths = schedule.variant.panel_widths;
    const bool has_width = operation.IsPlaceholder() && parameter < widths.size();
    panel_widths_.push_back(has_width ? widths[parameter++] : 0);
  }
  InferOuterAxes();
}

// A simple form of bounds inference, from consumers to producers. An axis follows an outer axis if
// every load indexes it with a consumer's axis that follows the same one.
void Stages::InferOuterAxes() {
  const size_t count = program.operations.size();
  std::vector<bool> is_read(count);
  is_read_outside_.resize(count);
  for (const Operation& operation : program.operations)
    outer_axis_maps_.emplace_back(operation.axes.size());
  for (const size_t axis : schedule.outer_axes) outer_axis_maps_[Result()][axis] = axis;
  is_read[Result()] = true;

  for (size_t reader = count; reader-- > 0;) {
    const Operation& operation = (*this)[reader];
    if (!is_read[reader] || !operation.body) continue;
    const bool is_root =
        schedule.stages[reader].placement == Placement::kRoot && reader != Result();
    if (is_root) std::ranges::fill(outer_axis_maps_[reader], std::nullopt);

    const std::vector<Expr> variables = Variables(operation.axes);
    for (const Expr& load : LoadsIn(*operation.body)) {
      const size_t source = Source(load);
      for (size_t axis = 0; axis < load.operands().size(); ++axis) {
        const auto variable = std::ranges::find(variables, load.operand(axis));
        std::optional<size_t> outer_axis;
        if (variable != variables.end())
          outer_axis = outer_axis_maps_[reader][variable - variables.begin()];
        outer_axis_maps_[source][axis] =
            !is_read[source] || outer_axis_maps_[source][axis] == outer_axis ? outer_axis
                                                                             : std::nullopt;
      }
      is_read[source] = true;
      if (is_root || is_read_outside_[reader]) is_read_outside_[source] = true;
    }
  }
}

std::vector<size_t> Stages::PlacedAt(Placement placement) const {
  std::vector<size_t> found;
  for (size_t stage = 0; stage < Result(); ++stage) {
    if ((*this)[stage].body && schedule.stages[stage].placement == placement)
      found.push_back(stage);
  }
  return found;
}

std::vector<size_t> Stages::FreeAxes(size_t stage) const {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < outer_axis_maps_[stage].size(); ++axis) {
    if (!outer_axis_maps_[stage][axis]) axes.push_back(axis);
  }
  return axes;
}

std::vector<size_t> Stages::StoredAxes(size_t stage) const {
  if ((*this)[stage].body && schedule.stages[stage].placement == Placement::kThread)
    return FreeAxes(stage);
  std::vector<size_t> axes(outer_axis_maps_[stage].size());
  std::ranges::iota(axes, 0);
  return axes;
}

TensorLayout Stages::LayoutOf(size_t stage) const {
  const Operation& operation = (*this)[stage];
  return {operation.dtype, Extents(Pick<Axis>(operation.axes, StoredAxes(stage))),
          PanelWidth(stage)};
}

Buffer Stages::BufferOf(size_t stage) const {
  const Operation& operation = (*this)[stage];
  return {operation.name, operation.dtype, ElementCount(LayoutOf(stage).StoredShape())};
}

Expr Stages::Position(size_t stage, std::span<const Expr> at) const {
  return LayoutOf(stage).Position(Pick(at, StoredAxes(stage)));
}

std::vector<Expr> LoadsIn(const Expr& expr) {
  std::vector<Expr> loads;
  Visit(expr, [&](const Expr& part) {
    if (part.kind() == ExprKind::kLoad) loads.push_back(part);
  });
  return loads;
}

bool Contains(const Expr& expr, ExprKind kind) {
  return expr.kind() == kind || std::ranges::any_of(expr.operands(), [&](const Expr& operand) {
           return Contains(operand, kind);
         });
}

bool IsIndirect(const Expr& load) { return Contains(load, ExprKind::kCheckedIndex); }

int64_t Volume(const std::vector<Axis>& axes) {
  const Shape shape = Extents(axes);
  if (const auto extents = StaticExtents(shape)) {
    return std::ranges::fold_left(*extents, int64_t{1}, [](int64_t volume, int64_t extent) {
      return static_cast<int64_t>(std::min<__int128>(__int128{volume} * extent, kLargestVolume));
    });
  }
  const Expr count = ElementCount(shape);
  if (const std::optional<int64_t> exact = count.AsInteger())
    return std::clamp<int64_t>(*exact, 0, kLargestVolume);
  const Expr typical = Rewrite(count, [](const Expr& part) -> Expr {
    return part.kind() == ExprKind::kVariable ? kTypicalExtent : part;
  });
  return std::clamp<int64_t>(Simplify(typical).AsInteger().value_or(kTypicalExtent), 2,
                             kLargestGuess);
}

}  // namespace granary
