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
});

bool IsBelow(const Expr& operand, int64_t limit) {
  const int64_t value = operand.AsInteger().value_or(-1);
  return operand.dtype() == DType::kI64 && value >= 0 && value < limit;
}

}  // namespace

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
  if (operands.size() < 2) return operands.empty() || IsBelow(operands[0], kWarpSize);

  const DType dtype = operands[1].dtype();
  if (kind == kMultiplyFragments && dtype == DType::kU8)
    return operands[0].dtype() == DType::kI32 && operands[2].dtype() == DType::kI8;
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
    case kLoadMatrices:
      return IsShortFloat(dtype) || dtype == DType::kF32 || IsByte(dtype);
    default:
      return (IsShortFloat(dtype) || dtype == DType::kF32) && operands[0].dtype() == DType::kF32;
  }
}

}  // namespace granary
