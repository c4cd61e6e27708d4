#include "compiler/schedule/gpu/gpu_rule.h"

#include <algorithm>
#include <numeric>

#include "compiler/lower/softmax_sum.h"
#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/nest_probe.h"
#include "compiler/schedule/common/place.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/flash_attention.h"
#include "compiler/schedule/gpu/gemm_rule.h"
#include "compiler/schedule/gpu/shared_tile.h"
#include "compiler/schedule/gpu/team_rule.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

// With fewer columns or terms, most of a GEMM's tile would be padding.
constexpr int64_t kMinGemmSide = 8;
constexpr int64_t kMaxValueLength = 128;  // Attention's accumulators must fit in registers.
constexpr int64_t kMaxUnrolledTerms = 25;
// With fewer keys, a second launch would cost more than more blocks save.
constexpr int64_t kMinSplitKeys = 512;
// A smaller transpose is over before a second pass through shared memory would pay.
constexpr int64_t kMinTransposedElements = 1024;

Expr Always() { return Expr::Number(DType::kBool, 1); }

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
  bool UsesTensorCores(DType factors) const {
    return IsShortFloat(factors) ||
           (factors == DType::kF32 && schedule_.placement.variant.precision == Precision::kTf32);
  }

  // Adopts the placement, and those of the versions that suit the stage and can be reached. Fails
  // unless one of those holds for all extents, which becomes the stage's binding.
  bool TryVersions(const Schedule& placement, size_t stage, const std::vector<Version>& offered) {
    const Stages stages(program_, placement);
    const auto suits = [&](const auto& each) {
      return BuildLaunches(stages, stage, each).has_value();
    };
    std::vector<Version> versions;
    for (const auto& [given, binding] : offered) {
      const Expr condition = Simplify(given);
      if (condition.AsInteger() == 0 || !std::visit(suits, binding)) continue;
      if (!condition.AsInteger()) {
        versions.push_back({condition, binding});
        continue;
      }
      while (!versions.empty() && versions.back().binding == binding) versions.pop_back();
      if (!versions.empty()) schedule_.versions[stage] = std::move(versions);
      schedule_.placement = placement;
      schedule_.bindings[stage] = binding;
      return true;
    }
    return false;
  }

  bool TryAttention(size_t stage) {
    const Schedule placement = schedule_.placement;
    const Stages stages(program_, placement);
    const std::optional<AttentionView> view = AttentionView::Of(stages, stage);
    if (!view || Volume(stages[stage].axes) == 0 || Typical(view->columns()) > kMaxValueLength)
      return false;

    const DType factors = FactorType(*view);
    const int64_t multiprocessors = target_.multiprocessors;
    const FlashAttention narrow{2, IsShortFloat(factors) ? 64 : 32, UsesTensorCores(factors)};
    FlashAttention split = narrow;
    split.least_blocks = 2 * multiprocessors;
    FlashAttention wide = narrow;
    wide.warps = 4;
    const auto is_small = [&](const FlashAttention& choice) {
      return Less(view->batches() * CeilDiv(view->rows(), choice.warps * kRowsPerWarp),
                  multiprocessors);
    };
    // Smaller blocks fill more multiprocessors, but each block reads all keys and values.
    const Expr suits_narrow =
        Or(LessEqual(view->rows(), narrow.warps * kRowsPerWarp), is_small(wide));
    return TryVersions(placement, stage,
                       {{And(is_small(narrow), LessEqual(kMinSplitKeys, view->keys())), split},
                        {suits_narrow, narrow},
                        {Always(), wide},
                        {Always(), narrow}});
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
    const Stages separate(program_, schedule_.placement);
    return NeedsTeams(separate, stored.front()) &&
           TryVersions(rows, result_, ChooseTeamVersions(separate, stored.front(), target_));
  }

  bool TryGemm(size_t stage) {
    const Schedule placement = schedule_.placement;
    const Stages stages(program_, placement);
    const std::optional<GemmView> view = GemmView::Of(stages, stage);
    if (!view || std::min(Typical(view->columns()), Typical(view->depth())) < kMinGemmSide)
      return false;
    const DType factors = FactorType(*view);
    const DType sums = stages[view->product()].dtype;
    const bool cores = IsFloat(sums) ? UsesTensorCores(factors) : factors == DType::kU8;
    return TryVersions(placement, stage,
                       ChooseGemmVersions(*view, cores ? factors : sums, cores, target_));
  }

  void Bind(size_t stage) {
    const int64_t elements = Volume(program_.operations[stage].axes);
    if (elements == 0 || TryGemm(stage)) return;
    Schedule placement = schedule_.placement;
    const Stages stages(program_, placement);
    const ReductionProbe probe = ProbeReduction(stages, stage);
    // Vectors save instructions, but leave fewer threads with which to hide latency.
    const int64_t busy = BusyThreads(target_);
    const bool has_vectors = probe.terms <= 1 ? elements >= kWarpSize * 4 : elements >= 4 * busy;
    placement.stages[stage].tiling = {
        .column_axes = stages.FreeAxes(stage),
        .columns = has_vectors ? 4 : 1,
        .unrolled_reduction_axes = probe.terms <= kMaxUnrolledTerms ? size_t{2} : 0};
    const ThreadPerTile plain{elements >= 8 * busy ? 256 : 128};

    std::vector<Version> versions = ChooseTeamVersions(stages, stage, target_);
    if (elements >= kMinTransposedElements) versions.push_back({Always(), TiledTranspose{}});
    versions.push_back({Always(), plain});
    // Building the loops will report why not even that suits.
    if (!TryVersions(placement, stage, versions)) schedule_.bindings[stage] = plain;
  }

  const TensorProgram& program_;
  const Target& target_;
  size_t result_;
  GpuSchedule schedule_;
};

}  // namespace

std::vector<Panels> GpuRulePanels(const TensorProgram& program) {
  const auto is_byte_weight = [&](const Operation& parameter) {
    return std::ranges::any_of(program.operations, [&](const Operation& each) {
      const std::optional<MatrixProduct> product = AsMatrixProduct(each);
      return product && product->right.name() == parameter.name &&
             product->left.dtype() == DType::kU8 && parameter.dtype == DType::kI8;
    });
  };
  std::vector<Panels> panels;
  for (const Operation& operation : program.operations) {
    if (operation.IsPlaceholder()) panels.push_back({.width = is_byte_weight(operation) ? 1 : 0});
  }
  return panels;
}

Result<GpuSchedule> GpuRuleSchedule(const TensorProgram& program, const Variant& variant,
                                    const Target& target) {
  GRANARY_TRY(CheckSchedulable(program));
  if (!variant.pitches.empty()) return Fail("a GPU's buffers have no pitches");
  if (HasHybrid(program)) return GpuSchedule{{.variant = variant}};
  if (auto schedule = GpuRule(program, variant, target).Run()) return *std::move(schedule);
  const TensorProgram expanded = ExpandSoftmaxSums(program);
  GRANARY_TRY(Verify(expanded));
  GpuSchedule schedule = *GpuRule(expanded, variant, target).Run();
  schedule.expands_softmax = true;
  return schedule;
}

}  // namespace granary
