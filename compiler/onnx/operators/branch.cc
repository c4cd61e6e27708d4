#include "compiler/onnx/operators/branch.h"

#include <array>
#include <ranges>
#include <span>
#include <utility>

#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/layout.h"

namespace granary::onnx_import {
namespace {

constexpr std::array<std::string_view, 2> kBranchNames = {"then_branch", "else_branch"};

using Layouts = std::vector<Layout>;

struct ImportedBranch {
  BodyNodes nodes;
  AnyValues results;
  Layouts layouts;
};

Result<ImportedBranch> ImportBranch(NodeReader& node, const ModelGraph& graph) {
  ImportedBranch branch;
  GRANARY_TRY(node.builder.BuildBody(branch.nodes, [&] -> Result<Values> {
    branch.results = GRANARY_TRY(node.import_graph(graph, {}));
    for (const AnyValue& result : branch.results)
      branch.layouts.push_back(GRANARY_TRY(LayoutOfResult(node.builder, result)));
    return {};
  }));
  return branch;
}

Result<Layouts> JoinEach(const Layouts& then, const Layouts& otherwise) {
  if (then.size() != otherwise.size())
    return Fail("its branches have {} and {} outputs", then.size(), otherwise.size());
  Layouts joined;
  for (size_t index = 0; index < then.size(); ++index) {
    joined.push_back(
        GRANARY_TRY(WithContext(Format("output {}", index), Join(then[index], otherwise[index]))));
  }
  return joined;
}

Result<Branch> TakeResultsApart(GraphBuilder& builder, ImportedBranch imported,
                                const Layouts& layouts) {
  Branch branch{std::move(imported.nodes)};
  branch.results = GRANARY_TRY(builder.BuildBody(branch.nodes, [&] -> Result<Values> {
    Values parts;
    for (size_t index = 0; index < layouts.size(); ++index)
      parts.append_range(GRANARY_TRY(TakeApart(builder, imported.results[index], layouts[index])));
    return parts;
  }));
  return branch;
}

bool AreStatic(const Layouts& layouts) {
  for (const Layout& layout : layouts) {
    for (const std::optional<Expr>& extent : PartShapes(layout) | std::views::join) {
      if (!extent || !extent->AsInteger()) return false;
    }
  }
  return true;
}

template <typename T>
bool IsMismatch(const Result<T>& result) {
  return !result && result.error().kind == ErrorKind::kShapeMismatch;
}

}  // namespace

Result<AnyValues> ImportIf(NodeReader& node) {
  const Value condition = GRANARY_TRY(AsTensor(*node.AnyInput(0)));
  const std::array graphs = {GRANARY_TRY(node.RequiredAttribute<Subgraph>(kBranchNames[0])),
                             GRANARY_TRY(node.RequiredAttribute<Subgraph>(kBranchNames[1]))};
  if (const std::optional<bool> truth = GRANARY_TRY(KnownTruth(condition)))
    return node.import_graph(*graphs[*truth ? 0 : 1], {});

  // The check that one branch is taken must run before that branch, so both are built ahead.
  std::array<BodyNodes, 2> checks;
  for (size_t side = 0; side < checks.size(); ++side) {
    const std::string reason = Format("its {} cannot run", kBranchNames[1 - side]);
    const Result<Values> check = node.builder.BuildBody(checks[side], [&] -> Result<Values> {
      GRANARY_TRY(RequireCondition(condition, side == 0, reason));
      return {};
    });
    if (IsMismatch(check)) return node.import_graph(*graphs[1 - side], {});
    GRANARY_TRY(check);
  }
  std::array branches = {ImportBranch(node, *graphs[0]), ImportBranch(node, *graphs[1])};
  const auto keep_only = [&](size_t side, const Error& cause) {
    node.builder.Inline(std::move(checks[side]), ": " + cause.message);
    node.builder.Inline(std::move(branches[side]->nodes));
    return branches[side]->results;
  };
  for (const Result<ImportedBranch>& branch : branches) {
    if (!branch && !IsMismatch(branch)) return std::unexpected(branch.error());
  }
  for (size_t side = 0; side < branches.size(); ++side) {
    if (branches[side]) continue;
    if (!branches[1 - side]) return std::unexpected(branches[side].error());
    node.Doubt();
    return keep_only(1 - side, branches[side].error());
  }
  const Result<Layouts> joined = JoinEach(branches[0]->layouts, branches[1]->layouts);
  if (IsMismatch(joined)) {
    // PyTorch writes the squeeze of a symbolic axis this way, with the squeeze in the first branch.
    const bool may_be_squeeze = !AreStatic(branches[1]->layouts);
    const std::string undecided = Format(
        "node '{}' (If): its branches differ in rank ({}), and the model neither declares nor "
        "needs one of them; --dim or --bind may fix its condition",
        node.builder.origin, joined.error().message);
    return keep_only(node.Guess(branches.size(), may_be_squeeze ? "" : undecided), joined.error());
  }

  const Layouts layouts = GRANARY_TRY(joined);
  const Values parts = GRANARY_TRY(If(
      condition, {GRANARY_TRY(TakeResultsApart(node.builder, *std::move(branches[0]), layouts)),
                  GRANARY_TRY(TakeResultsApart(node.builder, *std::move(branches[1]), layouts))}));
  std::span rest(parts);
  AnyValues results;
  for (const Layout& layout : layouts) results.push_back(PutTogether(layout, rest));
  return results;
}

}  // namespace granary::onnx_import
