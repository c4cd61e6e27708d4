#include "compiler/schedule/gpu/gpu_rule.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/lower/softmax_sum.h"
#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/nest_probe.h"
#include "compiler/schedule/common/place.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/flash_attention.h"
#include "compiler/schedule/gpu/gemm_rule.h"
#include "compiler/schedule/gpu/shared_tile.h"
#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

// With fewer columns or terms, most of a GEMM's tile would be padding.
constexpr int64_t kMinGemmSide = 8;
constexpr int64_t kMaxValueLength = 128;  // Attention's accumulators must fit in registers.
constexpr int64_t kMaxUnrolledTerms = 25;
constexpr int64_t kMinTeamTerms = 8;
constexpr int64_t kTermsPerMember = 8;
// This many threads are enough to hide the latency of memory.
constexpr int64_t kThreadsPerMultiprocessor = 256;

int64_t Typical(const Expr& extent) { return Volume({{"", extent}}); }

class GpuRule {
 public:
  GpuRule(const TensorProgram& program, const Variant& variant, const Target& target)
      : program_(program),
        target_(target),
        result_(program.results.front().operation),
        schedule_{HasSoftmaxSum(program) ? PlaceAttention(program) : PlaceReductions(program),
                  std::vector<Binding>(program.operations.size())} {
    schedule_.placement.variant = variant;
  }

  // Returns nothing if FlashAttention does not suit the program's attention.
  std::optional<GpuSchedule> Run() && {
    const bool has_rows = !HasSoftmaxSum(program_) && TryRows();
    std::vector<size_t> roots = Stages(program_, schedule_.placement).PlacedAt(Placement::kRoot);
    if (!has_rows) roots.push_back(result_);
    for (const size_t stage : roots) {
      if (!HoldsAttention(Stages(program_, schedule_.placement), stage)) {
        Bind(stage);
      } else if (!TryAttention(stage)) {
        return std::nullopt;
      }
    }
    return std::move(schedule_);
  }

 private:
  int64_t BusyThreads() const { return target_.multiprocessors * kThreadsPerMultiprocessor; }

  bool UsesTensorCores(DType factors) const {
    return IsShortFloat(factors) ||
           (factors == DType::kF32 && schedule_.placement.variant.precision == Precision::kTf32);
  }

  // Adopts both the placement and the binding if the binding suits the stage.
  bool TryBinding(const Schedule& placement, size_t stage, const auto& binding) {
    if (!BuildLaunches(Stages(program_, placement), stage, binding)) return false;
    schedule_.placement = placement;
    schedule_.bindings[stage] = binding;
    return true;
  }

  bool TryAttention(size_t stage) {
    const Schedule placement = schedule_.placement;
    const Stages stages(program_, placement);
    const std::optional<AttentionView> view = AttentionView::Of(stages, stage);
    if (!view || Volume(stages[stage].axes) == 0 || Typical(view->columns()) > kMaxValueLength)
      return false;

    const DType factors = FactorType(*view);
    const int64_t rows = Typical(view->rows());
    // Smaller blocks fill more multiprocessors, but each block reads all keys and values.
    const int64_t heads = std::min<int64_t>(Typical(view->batches()), target_.multiprocessors);
    const bool has_few_blocks = heads * CeilQuotient(rows, 64) < target_.multiprocessors;
    const int64_t warps = rows <= 32 || has_few_blocks ? 2 : 4;
    return TryBinding(
        placement, stage,
        FlashAttention{warps, IsShortFloat(factors) ? 64 : 32, UsesTensorCores(factors)});
  }

  // Fuses softmax or a norm into one launch. That needs every stored stage to be a reduction with
  // one value for each row of the result.
  bool TryRows() {
    Schedule rows = schedule_.placement;
    const std::vector<size_t> stored = Stages(program_, rows).PlacedAt(Placement::kRoot);
    if (stored.empty() || !program_.operations[stored.front()].reduction) return false;
    for (const size_t stage : stored) rows.stages[stage].placement = Placement::kThread;
    const std::vector<Axis>& axes = program_.operations[result_].axes;
    rows.outer_axes.resize(axes.size());
    std::ranges::iota(rows.outer_axes, 0);
    const Stages all_outer(program_, rows);
    std::erase_if(rows.outer_axes, [&](size_t axis) {
      return std::ranges::any_of(stored, [&](size_t stage) {
        return !std::ranges::contains(all_outer.OuterAxesOf(stage), axis);
      });
    });
    const auto teams = ChooseTeams(stored.front());
    return teams && TryBinding(rows, result_, *teams);
  }

  // Returns nothing if one thread for each element would be faster.
  std::optional<CrossThreadReduction> ChooseTeams(size_t stage) const {
    const ReductionProbe probe = ProbeReduction(Stages(program_, schedule_.placement), stage);
    const int64_t points = Volume(program_.operations[stage].axes);
    const bool suits = probe.is_contiguous ? probe.terms >= kMinTeamTerms
                                           : probe.terms > std::max(points, kWarpSize);
    if (!suits || points == 0) return std::nullopt;
    // With many rows, one warp for each keeps the GPU busy, and needs no barrier.
    const bool has_many = points * kWarpSize >= BusyThreads();
    const auto wanted = std::bit_ceil<uint64_t>(CeilQuotient(probe.terms, kTermsPerMember));
    const int64_t team = std::clamp<int64_t>(
        wanted, 2, has_many && wanted <= 4 * kWarpSize ? kWarpSize : kMaxBlockThreads / 2);
    return CrossThreadReduction{team, team > kWarpSize ? team : 4 * kWarpSize};
  }

  bool TryGemm(size_t stage) {
    const Schedule placement = schedule_.placement;
    const Stages stages(program_, placement);
    const std::optional<GemmView> view = GemmView::Of(stages, stage);
    if (!view || std::min(Typical(view->columns()), Typical(view->depth())) < kMinGemmSide)
      return false;
    const DType factors = FactorType(*view);
    const bool cores = UsesTensorCores(factors);
    const DType tile_type = cores ? factors : stages[view->product()].dtype;
    return TryBinding(placement, stage, ChooseGemmTiling(*view, tile_type, cores, target_));
  }

  void Bind(size_t stage) {
    const Operation& operation = program_.operations[stage];
    const int64_t elements = Volume(operation.axes);
    if (elements == 0 || TryGemm(stage)) return;
    const Schedule placement = schedule_.placement;
    const auto teams = ChooseTeams(stage);
    if (teams && TryBinding(placement, stage, *teams)) return;

    const Stages stages(program_, placement);
    const ReductionProbe probe = ProbeReduction(stages, stage);
    // Vectors save instructions, but leave fewer threads with which to hide latency.
    const bool has_vectors =
        probe.terms <= 1 ? elements >= kWarpSize * 4 : elements >= BusyThreads();
    schedule_.placement.stages[stage].tiling = {
        .column_axes = stages.FreeAxes(stage),
        .columns = has_vectors ? 4 : 1,
        .unrolled_reduction_axes = probe.terms <= kMaxUnrolledTerms ? size_t{2} : 0};
    schedule_.bindings[stage] = ThreadPerTile{elements >= 4 * BusyThreads() ? 256 : 128};
  }

  const TensorProgram& program_;
  const Target& target_;
  size_t result_;
  GpuSchedule schedule_;
};

}  // namespace

Result<GpuSchedule> GpuRuleSchedule(const TensorProgram& program, const Variant& variant,
                                    const Target& target) {
  GRANARY_TRY(CheckSchedulable(program));
  if (HasHybrid(program)) return Fail("a GPU cannot run loops whose steps depend on each other");
  if (std::ranges::any_of(variant.panels, [](Panels each) { return each != Panels{}; }))
    return Fail("a GPU reads no packed weights");
  if (!variant.pitches.empty()) return Fail("a GPU's buffers have no pitches");
  if (auto schedule = GpuRule(program, variant, target).Run()) return *std::move(schedule);
  const TensorProgram expanded = ExpandSoftmaxSums(program);
  GRANARY_TRY(Verify(expanded));
  GpuSchedule schedule = *GpuRule(expanded, variant, target).Run();
  schedule.expands_softmax = true;
  return schedule;
}

}  // namespace granary
