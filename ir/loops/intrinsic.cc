#include "ir/loops/intrinsic.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "support/enum_table.h"

namespace granary {
namespace {

using enum IntrinsicKind;

struct Signature {
  IntrinsicKind key;
  std::string_view name;
  size_t arity;
  size_t places;  // The number of leading operands that are places.
};

constexpr auto kSignatures = MakeEnumTable<Signature>({
    {kBarrier, "barrier", 0, 0},
    {kCopyAsync, "copy_async", 4, 2},
    {kCommitCopies, "commit_copies", 0, 0},
    {kAwaitCopies, "await_copies", 1, 0},
    {kShuffle, "shuffle", 3, 1},
    {kLoadMatrices, "load_matrices", 2, 2},
    {kLoadMatricesTransposed, "load_matrices_transposed", 2, 2},
    {kMultiplyFragments, "multiply_fragments", 3, 3},
    {kInitArrivals, "init_arrivals", 2, 1},
    {kCopyTile, "copy_tile", 12, 3},
    {kAwaitTiles, "await_tiles", 2, 1},
    {kMultiplyTiles, "multiply_tiles", 6, 3},
    {kAwaitProducts, "await_products", 3, 1},
});

bool IsBelow(const Expr& operand, int64_t limit) {
  const int64_t value = operand.AsInteger().value_or(-1);
  return operand.dtype() == DType::kI64 && value >= 0 && value < limit;
}

bool IsLineCount(const Expr& operand, int64_t unit) {
  return IsBelow(operand, kMaxTileLines + 1) && operand != 0 && operand.value().integer % unit == 0;
}

bool SuitsTileIntrinsic(IntrinsicKind kind, const std::vector<Expr>& operands) {
  const auto is_index = [](const Expr& operand) { return operand.dtype() == DType::kI64; };
  if (!std::ranges::all_of(std::span(operands).subspan(PlaceCount(kind)), is_index)) return false;
  const DType first = operands[0].dtype();
  switch (kind) {
    case kInitArrivals:
      return first == DType::kU64 && IsLineCount(operands[1], 1);
    case kCopyTile:
      return IsShortFloat(first) && operands[1].dtype() == DType::kU64 &&
             operands[2].dtype() == first && IsLineCount(operands[8], 8);
    case kAwaitTiles:
      return first == DType::kU64;
    case kMultiplyTiles:
      return first == DType::kF32 && IsShortFloat(operands[1].dtype()) &&
             operands[2].dtype() == operands[1].dtype() && IsLineCount(operands[3], kPanelWidth) &&
             IsBelow(operands[4], 2) && IsBelow(operands[5], 2);
    default:
      return first == DType::kF32 && IsLineCount(operands[1], kPanelWidth) &&
             IsBelow(operands[2], 8);
  }
}

}  // namespace

TileCopy TileCopy::Of(const Intrinsic& copy) {
  const std::vector<Expr>& all = copy.operands;
  const TensorMap map{all[2], all[3], all[4], all[5], all[6], all[7], all[8].value().integer};
  return {all[0], all[1], map, all[9], all[10], all[11]};
}

Intrinsic TileCopy::AsIntrinsic() const {
  return {kCopyTile,
          {into, arrivals, map.first, map.width, map.height, map.planes, map.pitch, map.plane_pitch,
           map.tile_rows, column, row, plane}};
}

std::string_view Name(IntrinsicKind kind) { return kSignatures[kind].name; }

std::optional<IntrinsicKind> IntrinsicNamed(std::string_view name) {
  return kSignatures.Named(name);
}

size_t PlaceCount(IntrinsicKind kind) { return kSignatures[kind].places; }

bool IsWellFormed(const Intrinsic& intrinsic) {
  const auto& [kind, operands] = intrinsic;
  const Signature& signature = kSignatures[kind];
  const auto is_place = [](const Expr& operand) { return operand.kind() == ExprKind::kLoad; };
  if (operands.size() != signature.arity ||
      !std::ranges::all_of(std::span(operands).first(signature.places), is_place)) {
    return false;
  }
  if (IsTileIntrinsic(kind)) return SuitsTileIntrinsic(kind, operands);
  if (operands.size() < 2) return operands.empty() || IsBelow(operands[0], kWarpSize);

  const DType dtype = operands[1].dtype();
  if (operands[kind == kMultiplyFragments ? 2 : 0].dtype() != dtype) return false;
  switch (kind) {
    case kCopyAsync:
      return IsBelow(operands[2], kWidestAccessBytes + 1) && operands[3].dtype() == DType::kBool &&
             std::ranges::contains(std::array{4, 8, 16},
                                   operands[2].value().integer * ByteSize(dtype));
    case kShuffle:
      return IsBelow(operands[2], kWarpSize);
    case kLoadMatricesTransposed:
      return IsShortFloat(dtype);
    default:
      return (IsShortFloat(dtype) || dtype == DType::kF32) &&
             (kind == kLoadMatrices || operands[0].dtype() == DType::kF32);
  }
}

}  // namespace granary
