#include "compiler/schedule/gpu/gemm_view.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/matrix_product.h"
#include "ir/expr/simplify.h"

namespace granary {

std::optional<GemmView> GemmView::Of(const Stages& stages, size_t stage) {
  GemmView view(stages, stage);
  view.axes_ = stages[stage].axes;
  if (view.axes_.empty() || !view.FindProduct()) return std::nullopt;
  for (size_t axis = 0; axis + 1 < view.axes_.size(); ++axis)
    (view.RightFactorMentions(axis) ? view.batch_axes_ : view.row_axes_).push_back(axis);
  return view;
}

bool GemmView::FindProduct() {
  Ranges ranges;
  for (const Axis& axis : axes_) ranges.DeclareCounter(axis.name, axis.extent);
  Inliner inliner(*stages_, ranges);
  inliner.Element(stage_, Variables(axes_));
  if (inliner.accumulators.size() != 1) return false;
  const Inliner::Accumulator& sum = inliner.accumulators.front();
  const Operation& operation = (*stages_)[sum.stage];
  const std::optional<MatrixProduct> product = AsMatrixProduct(operation);
  const Axis& last = axes_.back();
  if (!product || sum.guard || std::ranges::any_of(sum.at, IsIndirect) ||
      operation.axes.back().extent != last.extent ||
      Simplify(sum.at.back() - Expr::Variable(last.name), ranges) != 0 ||
      std::any_of(sum.at.begin(), sum.at.end() - 1,
                  [&](const Expr& index) { return Mentions(index, last.name); })) {
    return false;
  }
  product_ = sum.stage;
  product_at_ = sum.at;
  const bool is_grouped = product->group_width < last.extent.AsInteger().value_or(0);
  columns_ = is_grouped ? product->group_width : last.extent;
  groups_ = is_grouped ? FloorDiv(last.extent, columns_) : 1;
  return Simplify(groups_ * columns_) == last.extent;
}

bool GemmView::RightFactorMentions(size_t axis) const {
  const Operation& product = (*stages_)[product_];
  for (size_t i = 0; i < product_at_.size(); ++i) {
    if (Mentions(product.body->operand(1), product.axes[i].name) &&
        Mentions(product_at_[i], axes_[axis].name)) {
      return true;
    }
  }
  return false;
}

Expr GemmView::batches() const {
  return Simplify(ElementCount(Extents(Pick<Axis>(axes_, batch_axes_))) * groups_);
}

Expr GemmView::rows() const { return ElementCount(Extents(Pick<Axis>(axes_, row_axes_))); }

Expr GemmView::depth() const { return ElementCount(Extents((*stages_)[product_].reduction->axes)); }

Expr GemmView::TileCount(const BlockTile& tile) const {
  return Simplify(batches() * CeilDiv(rows(), tile.rows) * CeilDiv(columns_, tile.columns));
}

std::vector<Expr> GemmView::Resolve(std::vector<Expr> at, const Expr& batch, const Expr& row,
                                    const Expr& column) const {
  Bindings bindings{{axes_.back().name, FloorMod(batch, groups_) * columns_ + column}};
  const auto bind = [&](const std::vector<size_t>& axes, const Expr& position) {
    const std::vector<Expr> indices = Unflatten(position, Extents(Pick<Axis>(axes_, axes)));
    for (size_t i = 0; i < axes.size(); ++i) bindings[axes_[axes[i]].name] = indices[i];
  };
  bind(batch_axes_, FloorDiv(batch, groups_));
  bind(row_axes_, row);
  for (Expr& index : at) index = Substitute(index, bindings);
  return at;
}

InlinedValue GemmView::InlineFactor(size_t side, std::vector<Expr> at, const Expr& depth,
                                    const Ranges& ranges) const {
  const Operation& product = (*stages_)[product_];
  at.append_range(Unflatten(depth, Extents(product.reduction->axes)));
  Inliner inliner(*stages_, ranges);
  const Expr value = inliner.Part(product_, product.body->operand(side), at);
  GRANARY_CHECK(inliner.accumulators.empty());
  return {std::move(inliner.lets), value};
}

GemmFactor GemmView::Left(const Expr& batch) const {
  return {rows(), depth(), [=, this](const Expr& line, const Expr& k, const Ranges& ranges) {
            return InlineFactor(0, Resolve(product_at_, batch, line, 0), k, ranges);
          }};
}

GemmFactor GemmView::Right(const Expr& batch) const {
  return {columns_, depth(), [=, this](const Expr& line, const Expr& k, const Ranges& ranges) {
            return InlineFactor(1, Resolve(product_at_, batch, 0, line), k, ranges);
          }};
}

InlinedValue GemmView::Epilogue(const Expr& batch, const Expr& row, const Expr& column,
                                const Expr& sum, const Ranges& ranges) const {
  return InlineEpilogue(*stages_, stage_, Resolve(Variables(axes_), batch, row, column), sum,
                        ranges);
}

Block GemmView::StoreEpilogue(const Expr& batch, const Expr& row, const Expr& column,
                              const Expr& sum, const Ranges& ranges) const {
  InlinedValue element = Epilogue(batch, row, column, sum, ranges);
  const Expr value = element.value;
  return std::move(element).StoredAs(
      PlaceOf(*stages_, stage_, Resolve(Variables(axes_), batch, row, column), ranges), value);
}

}  // namespace granary
