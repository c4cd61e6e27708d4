#include "compiler/schedule/common/stages.h"

#include <algorithm>
#include <numeric>

#include "ir/expr/simplify.h"
#include "ir/graph/graph.h"

namespace granary {
namespace {

constexpr int64_t kTypicalExtent = 64;
constexpr int64_t kLargestGuess = int64_t{1} << 32;
// A reduction's axes together may span more points than an integer holds.
constexpr int64_t kLargestVolume = int64_t{1} << 62;

std::string NameOf(const Pitch& pitch) { return Format("pitch{}", pitch.buffer); }

}  // namespace

Stages::Stages(const TensorProgram& program, const Schedule& schedule)
    : program(program), schedule(schedule) {
  const std::vector<Panels>& given = schedule.variant.panels;
  std::vector<size_t> buffers;  // The stage of each parameter, and then that of the result.
  for (size_t stage = 0; stage < program.operations.size(); ++stage) {
    const Operation& operation = (*this)[stage];
    stage_by_name_.emplace(operation.name, stage);
    const bool is_given = operation.IsPlaceholder() && buffers.size() < given.size();
    panels_.push_back(is_given ? given[buffers.size()] : Panels{});
    if (operation.IsPlaceholder()) buffers.push_back(stage);
  }
  buffers.push_back(Result());
  for (const Pitch& pitch : schedule.variant.pitches) {
    if (pitch.buffer >= buffers.size()) continue;
    const Expr elements =
        pitch.elements == Pitch::kSymbolic ? Expr::Variable(NameOf(pitch)) : Expr(pitch.elements);
    pitches_.emplace(buffers[pitch.buffer], StagePitch{pitch.axis, elements});
  }
  InferOuterAxes();
}

std::vector<std::string> Stages::KernelVariables() const {
  std::vector<std::string> variables = program.variables;
  for (const Pitch& pitch : schedule.variant.pitches) {
    if (pitch.elements == Pitch::kSymbolic) variables.push_back(NameOf(pitch));
  }
  return variables;
}

Status Stages::CheckPitches() const {
  const std::vector<Pitch>& all = schedule.variant.pitches;
  bool suit = pitches_.size() == all.size() && std::ranges::is_sorted(all);
  for (const auto& [stage, pitch] : pitches_) {
    suit &= pitch.axis <= (*this)[stage].axes.size() && PanelsOf(stage).IsRowMajor() &&
            pitch.elements.AsInteger().value_or(0) <= kMaxElements;
  }
  if (suit) return {};
  return Fail("the variant's pitches do not suit the kernel's buffers");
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
    for (const Expr& load : LoadsIn(operation)) {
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
  return {operation.dtype, Extents(Pick<Axis>(operation.axes, StoredAxes(stage))), PanelsOf(stage)};
}

Buffer Stages::BufferOf(size_t stage) const {
  const Operation& operation = (*this)[stage];
  const Shape shape = LayoutOf(stage).StoredShape();
  const Expr count = ElementCount(shape);
  const auto pitch = pitches_.find(stage);
  if (pitch == pitches_.end() || count == 0) return {operation.name, operation.dtype, count};
  // The buffer ends with its last row.
  const auto& [axis, elements] = pitch->second;
  const Expr rows = ElementCount(std::span(shape).first(axis));
  const Expr row = ElementCount(std::span(shape).subspan(axis));
  return {operation.name, operation.dtype, Simplify(Max(((rows - 1) * elements) + row, 0))};
}

Expr Stages::Position(size_t stage, std::span<const Expr> at) const {
  const auto pitch = pitches_.find(stage);
  if (pitch == pitches_.end()) return LayoutOf(stage).Position(Pick(at, StoredAxes(stage)));
  const auto& [axis, elements] = pitch->second;
  const Shape shape = Extents((*this)[stage].axes);
  return (Flatten(at.first(axis), std::span(shape).first(axis)) * elements) +
         Flatten(at.subspan(axis), std::span(shape).subspan(axis));
}

std::vector<Expr> LoadsIn(const Expr& expr) {
  std::vector<Expr> loads;
  Visit(expr, [&](const Expr& part) {
    if (part.kind() == ExprKind::kLoad) loads.push_back(part);
  });
  return loads;
}

std::vector<Expr> LoadsIn(const Operation& operation) {
  std::vector<Expr> loads;
  for (const Expr& formula : Formulas(operation)) loads.append_range(LoadsIn(formula));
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
  // A formula may come to zero, as the number of long windows in a short signal does.
  const Expr typical = Rewrite(count, [](const Expr& part) -> Expr {
    return part.kind() == ExprKind::kVariable ? kTypicalExtent : part;
  });
  const int64_t guess = Simplify(typical).AsInteger().value_or(0);
  return std::clamp<int64_t>(guess > 0 ? guess : kTypicalExtent, 2, kLargestGuess);
}

}  // namespace granary
