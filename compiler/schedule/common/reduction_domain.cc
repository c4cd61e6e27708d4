#include "compiler/schedule/common/reduction_domain.h"

#include <algorithm>
#include <optional>

#include "compiler/schedule/common/matrix_product.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

bool DividesDepth(const Operation& reduce, int64_t terms) {
  const std::vector<Axis>& axes = reduce.reduction->axes;
  return !axes.empty() && axes.back().extent.AsInteger().value_or(1) % terms == 0;
}

int64_t DotLengthOf(const Operation& reduce, const Tiling& tiling) {
  const std::optional<MatrixProduct> product = AsMatrixProduct(reduce);
  const bool has_dots = product && product->products_per_term == 1 && reduce.dtype == DType::kI32 &&
                        AreDotFactors(product->left.dtype(), product->right.dtype());
  return has_dots && DividesDepth(reduce, tiling.dot_length) ? tiling.dot_length : 1;
}

// Returns the groups that apply. A block holds whole bytes.
TermGroups GroupsOf(const Operation& reduce, const Tiling& tiling) {
  if (DotLengthOf(reduce, tiling) > 1) return {};
  auto [byte, block] = tiling.decoding;
  if (!DividesDepth(reduce, byte)) byte = 1;
  return {byte, DividesDepth(reduce, block) && block % byte == 0 ? block : byte};
}

// Splits the last loop, whose extent `factor` must divide. The inner part gets a new variable.
void SplitLast(ReductionDomain& domain, int64_t factor, const char* suffix) {
  const Axis whole = domain.loops.back();
  const Axis inner{whole.name + suffix, factor};
  domain.loops.back().extent = Simplify(FloorDiv(whole.extent, factor));
  domain.loops.push_back(inner);
  const Bindings split{
      {whole.name, (Expr::Variable(whole.name) * factor) + Expr::Variable(inner.name)}};
  for (Expr& index : domain.over) index = Substitute(index, split);
  domain.step = Substitute(domain.step, split);
}

}  // namespace

ReductionDomain ReductionDomain::OfKBlock(const Operation& reduce, const Tiling& tiling,
                                          const Expr& k_block, const Ranges& ranges) {
  ReductionDomain domain{reduce.reduction->axes, Variables(reduce.reduction->axes),
                         DotLengthOf(reduce, tiling), tiling.unrolled_reduction_axes};
  if (domain.terms_per_step > 1) {
    domain.loops.back().extent = FloorDiv(domain.loops.back().extent, domain.terms_per_step);
    domain.over.back() = domain.over.back() * domain.terms_per_step;
  }
  Shape lengths = Extents(domain.loops);
  if (tiling.k_blocks > 1) {
    const auto axis = std::ranges::find_if(domain.loops.begin(), domain.loops.end() - 1,
                                           [](const Axis& each) { return each.extent != 1; });
    const int64_t unit = axis + 1 == domain.loops.end() ? GroupsOf(reduce, tiling).block_terms : 1;
    const Expr length = CeilDiv(axis->extent, tiling.k_blocks * unit) * unit;
    const Expr first = k_block * length;
    lengths[axis - domain.loops.begin()] = length;
    axis->extent = Simplify(Min(length, axis->extent - first), ranges);
    for (Expr& index : domain.over)
      index = Substitute(index, {{axis->name, first + Expr::Variable(axis->name)}});
  }
  domain.step = Flatten(Variables(domain.loops), lengths);
  domain.most_steps = ElementCount(lengths);
  return domain;
}

ReductionDomain ReductionDomain::InGroups(const Operation& reduce, const Tiling& tiling) const {
  const auto [byte, block] = GroupsOf(reduce, tiling);
  ReductionDomain domain = *this;
  if (block > byte) SplitLast(domain, block, "_code");
  if (byte > 1) SplitLast(domain, byte, "_field");
  if (block > 1) domain.unrolled = byte > 1 ? 1 : 0;
  return domain;
}

Ranges ReductionDomain::Inside(Ranges ranges) const {
  for (const Axis& loop : loops) ranges.DeclareCounter(loop.name, loop.extent);
  return ranges;
}

}  // namespace granary
