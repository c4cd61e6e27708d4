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
    numbers_.emplace(operation.name, numbers_.size());
    const std::vector<int64_t>& widths = schedule.variant.panel_widths;
    const bool has_width = operation.IsPlaceholder() && parameter < widths.size();
    panel_widths_.push_back(has_width ? widths[parameter++] : 0);
  }
  PinAxes();
}

// An axis is pinned if every load of it, in every reader, is at the same pinned axis.
void Stages::PinAxes() {
  const size_t count = program.operations.size();
  std::vector<bool> is_read(count);
  is_read_outside_.resize(count);
  for (const Operation& operation : program.operations) pins_.emplace_back(operation.axes.size());
  for (const size_t axis : schedule.outer_axes) pins_[Result()][axis] = axis;
  is_read[Result()] = true;

  for (size_t reader = count; reader-- > 0;) {
    const Operation& operation = (*this)[reader];
    if (!is_read[reader] || !operation.body) continue;
    const bool is_root =
        schedule.stages[reader].placement == Placement::kRoot && reader != Result();
    if (is_root) std::ranges::fill(pins_[reader], std::nullopt);

    const std::vector<Expr> variables = Variables(operation.axes);
    for (const Expr& load : LoadsIn(*operation.body)) {
      const size_t source = Source(load);
      for (size_t axis = 0; axis < load.operands().size(); ++axis) {
        const auto variable = std::ranges::find(variables, load.operand(axis));
        std::optional<size_t> pin;
        if (variable != variables.end()) pin = pins_[reader][variable - variables.begin()];
        pins_[source][axis] = !is_read[source] || pins_[source][axis] == pin ? pin : std::nullopt;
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
  for (size_t axis = 0; axis < pins_[stage].size(); ++axis) {
    if (!pins_[stage][axis]) axes.push_back(axis);
  }
  return axes;
}

std::vector<size_t> Stages::StoredAxes(size_t stage) const {
  if ((*this)[stage].body && schedule.stages[stage].placement == Placement::kThread)
    return FreeAxes(stage);
  std::vector<size_t> axes(pins_[stage].size());
  std::ranges::iota(axes, 0);
  return axes;
}

int64_t Stages::InterleavedRows(size_t stage) const {
  if (PanelWidth(stage) == 0) return 1;
  return granary::InterleavedRows((*this)[stage].dtype, Extents((*this)[stage].axes));
}

Buffer Stages::BufferOf(size_t stage) const {
  const Operation& operation = (*this)[stage];
  std::vector<Axis> axes = Pick<Axis>(operation.axes, StoredAxes(stage));
  if (const int64_t width = PanelWidth(stage))
    axes.back().extent = CeilDiv(axes.back().extent, width) * width;
  return {operation.name, operation.dtype, ElementCount(Extents(axes))};
}

Expr Stages::Position(size_t stage, std::span<const Expr> at) const {
  const std::vector<size_t> axes = StoredAxes(stage);
  std::vector<Expr> indices = Pick(at, axes);
  Shape shape = Extents(Pick<Axis>((*this)[stage].axes, axes));
  if (const int64_t width = PanelWidth(stage)) {
    indices.insert(indices.begin(), FloorDiv(indices.back(), width));
    shape.insert(shape.begin(), CeilDiv(shape.back(), width));
    indices.back() = FloorMod(indices.back(), width);
    shape.back() = width;
  }
  if (const int64_t rows = InterleavedRows(stage); rows > 1) {
    const size_t axis = indices.size() - 2;
    indices.push_back(FloorMod(indices[axis], rows));
    shape.emplace_back(rows);
    indices[axis] = FloorDiv(indices[axis], rows);
    shape[axis] = shape[axis].value().integer / rows;
  }
  return Flatten(indices, shape);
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
