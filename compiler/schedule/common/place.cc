#include "compiler/schedule/common/place.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/stages.h"

namespace granary {
namespace {

// A reshape writes every index of its reader into each of its own, so a chain of them that do not
// cancel grows exponentially when it is inlined.
constexpr size_t kMaxIndexCopies = 64;

// How a stage is read, looking through the stages that are inlined.
struct Reads {
  std::set<size_t> hosts;        // The stages in whose loops it would be computed.
  size_t index_copies = 1;       // How often a host's index may appear in one of its own.
  bool is_indirect = false;      // At positions that data chooses, or only at some positions.
  bool is_left_factor = false;   // Of a matrix product, which reads it an element at a time.
  bool is_right_factor = false;  // Of one too, which wants it contiguous.
};

bool IsFree(const Expr& body) {
  return LoadsIn(body).empty() || (body.kind() == ExprKind::kLoad && !IsIndirect(body));
}

// Whether each of its vectors is either a free one or a constant, which costs little to decide.
bool PadsWholeVectors(const Operation& operation) {
  constexpr int64_t kMinLanes = 8;
  const Expr& body = *operation.body;
  if (body.kind() != ExprKind::kBranch || operation.axes.empty()) return false;
  const Axis& last = operation.axes.back();
  return Volume({last}) >= kMinLanes && LoadsIn(body.operand(0)).empty() &&
         !Mentions(body.operand(0), last.name) && IsFree(body.operand(1)) &&
         LoadsIn(body.operand(2)).empty();
}

bool IsWorthStoring(const Operation& operation, const Reads& reads, bool is_repeated) {
  if (PadsWholeVectors(operation)) return reads.is_left_factor;
  return reads.is_right_factor || (is_repeated && !IsFree(*operation.body));
}

// A branch on data skips rare work, which storing its sides would do after all.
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

enum class Repeats : uint8_t { kOnlyWhatIsFree, kAllButReductions };

Placement Place(const Stages& stages, size_t stage, const Reads& reads, Repeats repeats) {
  const Operation& operation = stages[stage];
  if (stage == stages.Result()) return Placement::kRoot;
  const Placement in_host = operation.reduction ? Placement::kRegisters : Placement::kInline;
  if (reads.hosts.empty()) return in_host;

  const Operation& host = stages[*reads.hosts.begin()];
  const bool is_repeated =
      reads.hosts.size() > 1 || reads.is_indirect || Volume(AllAxes(host)) > Volume(operation.axes);
  const bool is_stored = operation.reduction ? is_repeated || host.reduction
                                             : repeats == Repeats::kOnlyWhatIsFree &&
                                                   IsWorthStoring(operation, reads, is_repeated);
  return is_stored || reads.index_copies > kMaxIndexCopies ? Placement::kThread : in_host;
}

// Returns the stages, other than the result, whose nests hold a reduction.
std::set<size_t> ChooseWhatIsStored(const TensorProgram& program, Repeats repeats,
                                    Schedule& schedule) {
  const Stages stages(program, schedule);
  std::vector<Reads> reads(program.operations.size());
  std::set<size_t> reducing;
  for (size_t stage = reads.size(); stage-- > 0;) {
    const Operation& operation = stages[stage];
    if (!operation.body) continue;
    const Placement placement = schedule.stages[stage].placement =
        Place(stages, stage, reads[stage], repeats);
    if (reads[stage].hosts.empty() && stage != stages.Result()) continue;
    if (operation.reduction)
      reducing.insert(HasNest(placement) ? stage : *reads[stage].hosts.begin());

    const Reads through = placement == Placement::kInline ? reads[stage] : Reads{{stage}};
    const bool branches = BranchesOnPosition(*operation.body);
    for (const Expr& load : LoadsIn(*operation.body)) {
      Reads& source = reads[stages.Source(load)];
      source.hosts.insert_range(through.hosts);
      source.index_copies = std::max(source.index_copies, through.index_copies * IndexCopies(load));
      source.is_indirect |= through.is_indirect || IsIndirect(load) || branches;
    }
    if (const auto product = AsMatrixProduct(operation)) {
      reads[stages.Source(product->left)].is_left_factor = true;
      reads[stages.Source(product->right)].is_right_factor = true;
    }
  }
  reducing.erase(stages.Result());
  return reducing;
}

// The axes along which every stored reduction is independent, but for those that tiles need.
void ChooseOuterAxes(const TensorProgram& program, const std::set<size_t>& reducing,
                     Schedule& schedule) {
  const std::vector<Axis>& axes = program[program.results.front()].axes;
  for (size_t axis = 0; axis + 1 < axes.size() && !reducing.empty(); ++axis) {
    if (axes[axis].extent != 1) schedule.outer_axes.push_back(axis);
  }
  const Stages stages(program, schedule);
  std::erase_if(schedule.outer_axes, [&](size_t axis) {
    for (size_t stage = 0; stage < program.operations.size(); ++stage) {
      const Stages::Pins& pins = stages.PinsOf(stage);
      const auto pin = std::ranges::find(pins, axis);
      if (pin == pins.end() ? reducing.contains(stage)
                            : pins.end() - pin <= 2 && AsMatrixProduct(stages[stage])) {
        return true;
      }
    }
    return false;
  });
}

// A stage that ignores an outer axis would be computed again for each of its values.
void HoistInvariantStages(const TensorProgram& program, Schedule& schedule) {
  for (size_t stage = schedule.stages.size(); stage-- > 0;) {
    Placement& placement = schedule.stages[stage].placement;
    if (placement != Placement::kThread) continue;
    const Stages stages(program, schedule);
    const auto is_pinned = [&](size_t axis) {
      return std::ranges::contains(stages.PinsOf(stage), axis);
    };
    if (schedule.outer_axes.empty() || !std::ranges::all_of(schedule.outer_axes, is_pinned)) {
      placement = Placement::kRoot;
    }
  }
}

}  // namespace

Schedule PlaceStages(const TensorProgram& program) {
  Schedule schedule{.stages = std::vector<StageSchedule>(program.operations.size())};
  const std::set<size_t> reducing = ChooseWhatIsStored(program, Repeats::kOnlyWhatIsFree, schedule);
  ChooseOuterAxes(program, reducing, schedule);
  HoistInvariantStages(program, schedule);
  return schedule;
}

Schedule PlaceReductions(const TensorProgram& program) {
  Schedule schedule{.stages = std::vector<StageSchedule>(program.operations.size())};
  ChooseWhatIsStored(program, Repeats::kAllButReductions, schedule);
  HoistInvariantStages(program, schedule);
  return schedule;
}

}  // namespace granary
