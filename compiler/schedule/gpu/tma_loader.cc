#include "compiler/schedule/gpu/tma_loader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/expr/simplify.h"

namespace granary {

std::optional<TmaLoader> TmaLoader::Of(const FactorOfBatch& factor, const Expr& batches,
                                       SharedTile tile) {
  const std::array<std::string, 3> names{"any_batch", "any_line", "any_depth"};
  const GemmFactor matrix = factor(Expr::Variable(names[0]));
  Ranges ranges;
  ranges.DeclareCounter(names[0], batches);
  ranges.DeclareCounter(names[1], matrix.lines);
  ranges.DeclareCounter(names[2], matrix.depth);
  const InlinedValue element =
      matrix.element(Expr::Variable(names[1]), Expr::Variable(names[2]), ranges);
  const std::optional<PlainElement> plain = AsPlain(element);
  if (!plain || plain->load.dtype() != tile.dtype || Simplify(plain->condition).AsInteger() != 1)
    return std::nullopt;

  // The index must be affine in the three variables.
  const Expr index = Simplify(plain->load.operand(0), ranges);
  const Bindings origin{{names[0], 0}, {names[1], 0}, {names[2], 0}};
  const Expr first = Simplify(Substitute(index, origin));
  std::array<Expr, 3> strides;
  Expr affine = first;
  for (size_t i = 0; i < names.size(); ++i) {
    strides[i] = Simplify(Substitute(Substitute(index, {{names[i], 1}}), origin) - first);
    affine = affine + strides[i] * Expr::Variable(names[i]);
  }
  const auto is_named_by_let = [&](const Statement& let) {
    return Mentions(index, std::get<Let>(let).name);
  };
  if (Simplify(index - affine, ranges) != 0 || std::ranges::any_of(element.lets, is_named_by_let))
    return std::nullopt;

  tile.is_depth_inner = strides[2] == 1;
  const Expr& pitch = strides[tile.is_depth_inner ? 1 : 2];
  const auto is_aligned = [&](const Expr& offset) {
    return ranges.AlignmentOf(offset) * ByteSize(tile.dtype) >= kWidestAccessBytes &&
           ranges.Of(offset).value_or(Interval{}).min >= 0;
  };
  // A matrix of one row has no pitch, and one whose rows repeat has none that TMA takes.
  const Expr& height = tile.is_depth_inner ? matrix.lines : matrix.depth;
  if (strides[tile.is_depth_inner ? 2 : 1] != 1 || (pitch == 0 && height != 1) ||
      !std::ranges::all_of(std::array{first, pitch, strides[0]}, is_aligned)) {
    return std::nullopt;
  }
  const TensorMap map{.first = plain->load.WithOperands({first}),
                      .width = tile.is_depth_inner ? matrix.depth : matrix.lines,
                      .height = height,
                      .planes = strides[0] == 0 ? 1 : batches,
                      .pitch = pitch,
                      .plane_pitch = strides[0],
                      .tile_rows = tile.OuterLength()};
  return TmaLoader(std::move(tile), map);
}

Block TmaLoader::Load(const Expr& slot, const Expr& arrivals, const Expr& batch,
                      const Expr& first_line, const Expr& first_depth, const Ranges& ranges) const {
  const bool is_depth_inner = tile_.is_depth_inner;
  Block code;
  for (int64_t inner = 0; inner < tile_.InnerLength(); inner += kPanelWidth) {
    const TileCopy copy{
        .into =
            Simplify(is_depth_inner ? tile_.At(slot, 0, inner) : tile_.At(slot, inner, 0), ranges),
        .arrivals = Simplify(arrivals, ranges),
        .map = map_,
        .column = Simplify((is_depth_inner ? first_depth : first_line) + inner, ranges),
        .row = Simplify(is_depth_inner ? first_line : first_depth, ranges),
        .plane = map_.planes == 1 ? 0 : batch};
    code.emplace_back(copy.AsIntrinsic());
  }
  return code;
}

}  // namespace granary
