#include "compiler/schedule/common/place.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/stages.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

// Inlining a reshape copies all of its consumer's indices into each of its own. A chain of reshapes
// that do not cancel would grow exponentially, so it is cut at this many copies.
constexpr size_t kMaxIndexCopies = 64;

// How a stage is read, looking through any inlined stages between it and its consumers.
struct Reads {
  std::set<size_t> consumers;    // The stages in whose loops it would be computed.
  size_t index_copies = 1;       // How often a consumer's index may appear in one of its own.
  bool is_indirect = false;      // It is read at data-dependent indices, or in a branch.
  bool is_left_factor = false;   // A matrix product reads it one element at a time.
  bool is_right_factor = false;  // A matrix product reads it as contiguous vectors.
  bool is_decoded = false;       // It is part of what decodes a matrix product's narrow weights.
};

// Whether recomputing the body costs no more than loading a stored copy would.
bool IsFree(const Expr& body) {
  return LoadsIn(body).empty() || (body.kind() == ExprKind::kLoad && !IsIndirect(body));
}

// Whether the operation pads only axes other than the last. Each vector is then either a plain load
// or a constant, and one scalar test decides which.
bool PadsWholeVectors(const Operation& operation) {
  constexpr int64_t kMinLanes = 8;
  const Expr& body = *operation.body;
  if (body.kind() != ExprKind::kBranch || operation.axes.empty()) return false;
  const Axis& last = operation.axes.back();
  return Volume({last}) >= kMinLanes && LoadsIn(body.operand(0)).empty() &&
         !Mentions(body.operand(0), last.name) && IsFree(body.operand(1)) &&
         LoadsIn(body.operand(2)).empty();
}

// Whether the operation is a view whose neighbouring elements are costly to find: they lie far
// apart, as in a transpose, or their indices take a division by a symbolic extent.
bool ScattersItsReads(const Stages& stages, const Operation& operation) {
  const Expr& body = *operation.body;
  const auto last =
      std::ranges::find_last_if(operation.axes, [](const Axis& axis) { return axis.extent != 1; });
  if (body.kind() != ExprKind::kLoad || last.empty()) return false;
  const std::string& axis = last.front().name;
  bool divides = false;
  Visit(body, [&](const Expr& part) {
    divides |= IsDivision(part.kind()) && !part.operand(1).AsInteger() && Mentions(part, axis);
  });
  const std::vector<Axis>& source = stages[stages.Source(body)].axes;
  size_t innermost = source.size();
  while (innermost > 0 && source[innermost - 1].extent == 1) --innermost;
  return divides ||
         (innermost > 0 && Mentions(body, axis) && !Mentions(body.operand(innermost - 1), axis));
}

bool IsWorthStoring(const Operation& operation, const Reads& reads, bool is_repeated) {
  if (PadsWholeVectors(operation)) return reads.is_left_factor;
  return reads.is_right_factor || (is_repeated && !IsFree(*operation.body));
}

// Whether the body branches on its indices alone, as padding does. A branch on data does not count:
// it skips work that is rarely needed, and storing its sides would do all that work.
bool BranchesOnPosition(const Expr& body) {
  return (body.kind() == ExprKind::kBranch && LoadsIn(body.operand(0)).empty()) ||
         std::ranges::any_of(body.operands(), BranchesOnPosition);
}

size_t IndexCopies(const Expr& load) {
  const auto divides = [](const Expr& index) {
    bool found = false;
    Visit(index, [&](const Expr& part) { found |= IsDivision(part.kind()); });
    return found;
  };
  return std::max<size_t>(std::ranges::count_if(load.operands(), divides), 1);
}

// Whether the consumer's loops may run more often than the operation has elements. A guess at the
// symbolic extents will not do, since a wrong one would raise the kernel's order of work.
bool MayRepeat(const Operation& consumer, const Operation& operation) {
  const std::vector<Axis> loops = AllAxes(consumer);
  if (StaticExtents(Extents(loops)) && StaticExtents(Extents(operation.axes)))
    return Volume(loops) > Volume(operation.axes);
  const Expr fits = LessEqual(ElementCount(Extents(loops)), ElementCount(Extents(operation.axes)));
  return Simplify(fits).AsInteger() != 1;
}

enum class Recompute : uint8_t { kOnlyWhatIsFree, kAllButReductions };

Placement Place(const Stages& stages, size_t stage, const Reads& reads, Recompute recompute,
                const PlacementChooser& chooser) {
  const Operation& operation = stages[stage];
  if (stage == stages.Result()) return Placement::kRoot;
  const Placement in_consumer = operation.reduction ? Placement::kRegisters : Placement::kInline;
  if (reads.consumers.empty() || reads.is_decoded) return in_consumer;

  const Operation& consumer = stages[*reads.consumers.begin()];
  const bool is_reread = reads.consumers.size() > 1 || MayRepeat(consumer, operation);
  const bool is_repeated = is_reread || reads.is_indirect;
  const bool is_packed = is_reread && consumer.reduction && ScattersItsReads(stages, operation);
  bool is_stored = operation.reduction
                       ? is_repeated || consumer.reduction
                       : recompute == Recompute::kOnlyWhatIsFree &&
                             (is_packed || IsWorthStoring(operation, reads, is_repeated));
  if (reads.index_copies > kMaxIndexCopies) return Placement::kThread;
  // A copy of a plain view gains nothing, and a micro-kernel needs its right factor in memory.
  if (is_reread && !operation.reduction && !reads.is_right_factor &&
      (is_stored || !IsFree(*operation.body))) {
    is_stored = chooser.stores(stage, is_stored);
  }
  return is_stored ? Placement::kThread : in_consumer;
}

// Sets each stage's placement, with kThread for all that are stored. Returns the stages, other than
// the result, whose nests hold a reduction.
std::set<size_t> ChooseWhatIsStored(const TensorProgram& program, Recompute recompute,
                                    const PlacementChooser& chooser, Schedule& schedule) {
  const Stages stages(program, schedule);
  std::vector<Reads> reads(program.operations.size());
  std::set<size_t> reducing;
  for (size_t stage = reads.size(); stage-- > 0;) {
    const Operation& operation = stages[stage];
    if (!operation.body) continue;
    const Placement placement = schedule.stages[stage].placement =
        Place(stages, stage, reads[stage], recompute, chooser);
    if (reads[stage].consumers.empty() && stage != stages.Result()) continue;
    if (operation.reduction)
      reducing.insert(HasNest(placement) ? stage : *reads[stage].consumers.begin());

    const Reads through = placement == Placement::kInline ? reads[stage] : Reads{{stage}};
    const bool branches = BranchesOnPosition(*operation.body);
    for (const Expr& load : LoadsIn(operation)) {
      Reads& source = reads[stages.Source(load)];
      source.consumers.insert_range(through.consumers);
      source.index_copies = std::max(source.index_copies, through.index_copies * IndexCopies(load));
      source.is_indirect |= through.is_indirect || IsIndirect(load) || branches;
      source.is_decoded |= through.is_decoded;
    }
    if (const auto product = AsMatrixProduct(operation)) {
      reads[stages.Source(product->left)].is_left_factor = true;
      reads[stages.Source(product->right)].is_right_factor = true;
      for (const Expr& load : LoadsIn(operation)) {
        const size_t source = stages.Source(load);
        reads[source].is_decoded |=
            source != stages.Source(product->left) && DecodesParameters(stages, source);
      }
    }
  }
  reducing.erase(stages.Result());
  return reducing;
}

// The outer axes are those of the result that every stored reduction follows, except for the last
// one, and those that a matrix product needs for its rows and columns.
void ChooseOuterAxes(const TensorProgram& program, const std::set<size_t>& reducing,
                     Schedule& schedule) {
  const std::vector<Axis>& axes = program[program.results.front()].axes;
  for (size_t axis = 0; axis + 1 < axes.size() && !reducing.empty(); ++axis) {
    if (axes[axis].extent != 1) schedule.outer_axes.push_back(axis);
  }
  const Stages stages(program, schedule);
  std::erase_if(schedule.outer_axes, [&](size_t axis) {
    for (size_t stage = 0; stage < program.operations.size(); ++stage) {
      const Stages::OuterAxisMap& outer_axes = stages.OuterAxesOf(stage);
      const auto outer_axis = std::ranges::find(outer_axes, axis);
      if (outer_axis == outer_axes.end()
              ? reducing.contains(stage)
              : outer_axes.end() - outer_axis <= 2 && AsMatrixProduct(stages[stage])) {
        return true;
      }
    }
    return false;
  });
}

// Moves a stage to the root if it does not depend on every outer axis, since the outer loop would
// recompute it.
void HoistInvariantStages(const TensorProgram& program, Schedule& schedule) {
  for (size_t stage = schedule.stages.size(); stage-- > 0;) {
    Placement& placement = schedule.stages[stage].placement;
    if (placement != Placement::kThread) continue;
    const Stages stages(program, schedule);
    const auto follows = [&](size_t axis) {
      return std::ranges::contains(stages.OuterAxesOf(stage), axis);
    };
    if (schedule.outer_axes.empty() || !std::ranges::all_of(schedule.outer_axes, follows)) {
      placement = Placement::kRoot;
    }
  }
}

}  // namespace

Schedule PlaceStages(const TensorProgram& program, const PlacementChooser& chooser) {
  Schedule schedule{.stages = std::vector<StageSchedule>(program.operations.size())};
  const std::set<size_t> reducing =
      ChooseWhatIsStored(program, Recompute::kOnlyWhatIsFree, chooser, schedule);
  ChooseOuterAxes(program, reducing, schedule);
  schedule.outer_axes.resize(chooser.outer_axes(schedule.outer_axes.size()));
  HoistInvariantStages(program, schedule);
  return schedule;
}

Schedule PlaceReductions(const TensorProgram& program) {
  Schedule schedule{.stages = std::vector<StageSchedule>(program.operations.size())};
  ChooseWhatIsStored(program, Recompute::kAllButReductions, {}, schedule);
  HoistInvariantStages(program, schedule);
  return schedule;
}

}  // namespace granary
