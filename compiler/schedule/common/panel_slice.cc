#include "compiler/schedule/common/panel_slice.h"

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/nest_probe.h"
#include "compiler/schedule/common/prefetch.h"
#include "ir/expr/simplify.h"

namespace granary {

PanelSlice::PanelSlice(const Stages& stages, const Inliner::Accumulator& product, const Tile& tile,
                       const Tiling& tiling)
    : stages_(stages),
      product_(product),
      tile_(tile),
      tiling_(tiling),
      domain_(ReductionDomain::OfKBlock(stages[product.stage], tiling, tile.k_block, tile.ranges)),
      scratch_(Scratch(stages[product.stage], tiling)) {}

bool PanelSlice::Suits(const Operation& reduce, const Tiling& tiling) {
  const std::optional<MatrixProduct> product = AsMatrixProduct(reduce);
  if (!product || product->products_per_term > 1) return false;
  return tiling.preparation == Preparation::kDecode ||
         (product->left.dtype() == DType::kU8 && product->right.dtype() == DType::kI8 &&
          ReductionDomain::OfKBlock(reduce, tiling, 0, {}).terms_per_step == DotLength(DType::kI8));
}

Buffer PanelSlice::Scratch(const Operation& product, const Tiling& tiling) {
  const ReductionDomain domain = ReductionDomain::OfKBlock(product, tiling, 0, {});
  if (tiling.preparation == Preparation::kFindBounds)
    return {"may_overflow", DType::kBool, Simplify(domain.most_steps)};
  return {"slice", AsMatrixProduct(product).value().right.dtype(),
          Simplify(domain.most_steps * domain.terms_per_step * tiling.columns)};
}

std::vector<Expr> PanelSlice::TermAt(const Expr& column, const std::vector<Expr>& over) const {
  std::vector<Expr> at;
  for (const Expr& index : product_.at)
    at.push_back(Substitute(index, {{"row", 0}, {"lane", column}}));
  at.append_range(over);
  return at;
}

Block PanelSlice::Prepare() const {
  const ReductionDomain domain = domain_.InGroups(stages_[product_.stage], tiling_);
  Block code = tiling_.preparation == Preparation::kDecode ? Decode(domain) : FindBounds();
  for (size_t i = domain.loops.size(); i-- > 0;) {
    const auto& [name, extent] = domain.loops[i];
    const bool unrolls = i + domain.unrolled >= domain.loops.size() && extent.AsInteger();
    code = {For{unrolls ? LoopKind::kUnrolled : LoopKind::kSerial, name, extent, std::move(code)}};
  }
  return code;
}

Block PanelSlice::Decode(const ReductionDomain& domain) const {
  const Operation& reduce = stages_[product_.stage];
  const int64_t terms = domain.terms_per_step;
  const int64_t length = tile_.columns * terms;
  const Expr lane = Expr::Variable("lane");
  Ranges ranges = domain.Inside(tile_.ranges);
  ranges.DeclareCounter(lane.name(), length);

  std::vector<Expr> at = TermAt(FloorDiv(lane, terms), domain.over);
  at.back() = at.back() + FloorMod(lane, terms);
  Inliner inliner(stages_, ranges);
  const Expr value = inliner.Part(product_.stage, AsMatrixProduct(reduce).value().right, at);
  inliner.lets.emplace_back(
      Store{scratch_.name, Simplify((domain.step * length) + lane, ranges), value});
  return {For{LoopKind::kVector, lane.name(), length, std::move(inliner.lets)}};
}

Block PanelSlice::FindBounds() const {
  constexpr int kLargestPair = 128;
  const Operation& reduce = stages_[product_.stage];
  const Expr lane = Expr::Variable("lane");
  Ranges ranges = domain_.Inside(tile_.ranges);
  ranges.DeclareCounter(lane.name(), tile_.columns);
  const std::vector<Expr> weights =
      ConsecutiveTerms(reduce, AsMatrixProduct(reduce).value().right, domain_.terms_per_step);
  const Expr one = Expr::Number(DType::kU8, 1);
  const Expr zero = Expr::Number(DType::kU8, 0);
  const Expr larger = Max(Expr::Make(ExprKind::kAbs, {Dot({one, one, zero, zero}, weights)}),
                          Expr::Make(ExprKind::kAbs, {Dot({zero, zero, one, one}, weights)}));
  Inliner inliner(stages_, ranges);
  const Expr is_large = Less(Expr::Number(DType::kI32, kLargestPair),
                             inliner.Part(product_.stage, larger, TermAt(lane, domain_.over)));
  const Expr any = Expr::Load("has_large_pair", DType::kBool, {0});
  return {Allocate{Memory::kRegisters, {any.name(), DType::kBool, 1}},
          StoreInto(any, Expr::Number(DType::kBool, 0)),
          For{LoopKind::kVector, lane.name(), tile_.columns, {StoreInto(any, Or(any, is_large))}},
          StoreInto(MayOverflow(), any)};
}

Expr PanelSlice::MayOverflow() const {
  return Expr::Load(scratch_.name, scratch_.dtype,
                    {Simplify(domain_.step, domain_.Inside(tile_.ranges))});
}

Expr PanelSlice::Element(const Expr& column, int64_t term) const {
  const Expr position = (((domain_.step * tile_.columns) + column) * domain_.terms_per_step) + term;
  return Expr::Load(scratch_.name, scratch_.dtype, {position});
}

Block PanelSlice::PrefetchNext() const {
  Bindings at_start;
  for (const Axis& loop : domain_.loops) at_start[loop.name] = 0;
  std::vector<Expr> over;
  for (const Expr& index : domain_.over) over.push_back(Substitute(index, at_start));
  Inliner inliner(stages_, tile_.ranges);
  const Expr right = AsMatrixProduct(stages_[product_.stage]).value().right;
  const Expr value = inliner.Part(product_.stage, right, TermAt(0, over));

  Block code;
  for (const Expr& load : ExpressionsOf(inliner, value)) {
    if (load.kind() != ExprKind::kLoad || IsIndirect(load)) continue;
    const size_t source = stages_.Source(load);
    if (stages_.PanelsOf(source).IsRowMajor()) continue;
    // A panel's slices are adjacent, and the next panel follows.
    const Shape stored = stages_.LayoutOf(source).StoredShape();
    const Expr length = CeilDiv(ElementCount(std::span(stored).subspan(1)), tiling_.k_blocks);
    code.push_back(PrefetchShare(load.WithOperands({load.operand(0) + length}), length,
                                 tile_.index_in_block, tile_.tiles_in_block, tile_.ranges));
  }
  return code;
}

}  // namespace granary
