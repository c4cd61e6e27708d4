#include "compiler/schedule/gpu/team_rule.h"

#include <algorithm>
#include <bit>

#include "compiler/schedule/common/nest_probe.h"
#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

constexpr int64_t kMinTeamTerms = 8;
constexpr int64_t kTermsPerMember = 8;
constexpr int64_t kMaxLanes = 4;
constexpr int64_t kBlockThreads = 256;
// Symbolic rows from this length on get a whole block each.
constexpr int64_t kLongRow = 1024;
// With fewer terms than these, more launches would cost more than more blocks save.
constexpr int64_t kMinSplitRow = 8192;
constexpr int64_t kMinSplitColumn = 1024;
constexpr int64_t kSplitBlocksPerMultiprocessor = 4;

int64_t Typical(const Expr& count) { return Volume({{"", count}}); }

int64_t PowerOfTwoAbove(int64_t count) { return std::bit_ceil<uint64_t>(count); }

struct TeamRule {
  // Each team has a row of adjacent terms.
  std::vector<Version> ForRows() const {
    const int64_t blocks = SplitBlocks(kBlockThreads * kMaxLanes);
    std::vector<Version> versions{
        {And(Less(points, target.multiprocessors), LessEqual(kMinSplitRow, terms)),
         CrossThreadReduction{kBlockThreads, kBlockThreads, false, blocks}}};
    if (!terms.AsInteger()) {
      versions.push_back(
          {LessEqual(kLongRow, terms), CrossThreadReduction{kBlockThreads, kBlockThreads}});
    }
    const int64_t length = Typical(terms);
    // With many rows, one warp for each keeps the GPU busy, and needs no barrier.
    const bool has_many = Typical(points) * kWarpSize >= BusyThreads(target);
    const int64_t wanted = PowerOfTwoAbove(CeilQuotient(length, kTermsPerMember));
    int64_t team = std::min(wanted, kMaxBlockThreads / 2);
    if (wanted <= (has_many ? 4 : 1) * kWarpSize) {
      // A team takes a short row in one step, so that its warp reads consecutive rows whole.
      const int64_t lanes = std::min(kMaxLanes, Ranges().AlignmentOf(terms));
      team = std::clamp<int64_t>(PowerOfTwoAbove(CeilQuotient(length, lanes)), 2, kWarpSize);
    }
    versions.push_back({Expr::Number(DType::kBool, 1),
                        CrossThreadReduction{team, team > kWarpSize ? team : 4 * kWarpSize}});
    return versions;
  }

  // The terms of `width` adjacent points are adjacent.
  std::vector<Version> ForColumns(int64_t width, bool needs_teams) const {
    const int64_t teams = std::min(PowerOfTwoAbove(width), kWarpSize);
    const CrossThreadReduction strided{kBlockThreads / teams, kBlockThreads, true};
    CrossThreadReduction split = strided;
    split.least_blocks = SplitBlocks(kBlockThreads * kTermsPerMember);
    const Expr is_long = And(LessEqual(kMinSplitColumn, terms),
                             LessEqual(kMinSplitColumn * kWarpSize, terms * points));
    const Expr has_few = And(Less(points, BusyThreads(target)), Less(kWarpSize, terms));
    return {{And(Less(points, 2 * target.multiprocessors * teams), is_long), split},
            {needs_teams ? Expr::Number(DType::kBool, 1) : has_few, strided}};
  }

  // Returns the blocks to launch, if none should have fewer than `least_terms` terms.
  int64_t SplitBlocks(int64_t least_terms) const {
    const int64_t most = kSplitBlocksPerMultiprocessor * target.multiprocessors;
    if (!points.AsInteger() || !terms.AsInteger()) return most;
    const double all_terms = static_cast<double>(Typical(points)) * Typical(terms);
    return static_cast<int64_t>(std::min<double>(most, all_terms / least_terms));
  }

  Expr points;
  Expr terms;
  const Target& target;
};

}  // namespace

bool NeedsTeams(const Stages& stages, size_t stage) {
  const auto [terms, is_contiguous] = ProbeReduction(stages, stage);
  return is_contiguous ? terms >= kMinTeamTerms
                       : terms > std::max(Volume(stages[stage].axes), kWarpSize);
}

std::vector<Version> ChooseTeamVersions(const Stages& stages, size_t stage, const Target& target) {
  if (Volume(stages[stage].axes) == 0) return {};
  const NestProbe probe = ProbeNest(stages, stage);
  if (probe.reduction_axes.empty()) return {};
  const TeamRule rule{ElementCount(Extents(probe.axes)),
                      ElementCount(Extents(probe.reduction_axes)), target};
  const bool needs_teams = NeedsTeams(stages, stage);
  if (!probe.free.empty() && !ReducesContiguousAxis(probe))
    return rule.ForColumns(probe.Extent(probe.free.back()), needs_teams);
  return needs_teams ? rule.ForRows() : std::vector<Version>();
}

}  // namespace granary
