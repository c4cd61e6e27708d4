#include "compiler/fusion/concatenation.h"

#include <optional>
#include <span>

#include "ir/graph/extents.h"

namespace granary {
namespace {

constexpr size_t kMaxPartsInKernel = 12;
// One kernel is faster than one for each input if the result is smaller than this, or if an input's
// rows are too short to fill a vector.
constexpr int64_t kMinElements = 1024;
constexpr int64_t kMinPartRowElements = 8;

}  // namespace

bool IsAssembled(const Node& node, Concatenation concatenation) {
  if (node.op != Op::kConcat || concatenation == Concatenation::kByKernel) return false;
  const std::span<const Expr> shape = node.info.shape;
  if (concatenation == Concatenation::kAppending)
    return node.attributes.axis == 0 && !shape[0].AsInteger();
  const std::optional<int64_t> row = StaticCount(shape.subspan(node.attributes.axis));
  return HasTooManyParts(node) || (StaticCount(shape).value_or(kMinElements) >= kMinElements &&
                                   (!row || *row >= kMinPartRowElements * std::ssize(node.inputs)));
}

bool HasTooManyParts(const Node& node) {
  return node.op == Op::kConcat && node.inputs.size() > kMaxPartsInKernel;
}

}  // namespace granary
