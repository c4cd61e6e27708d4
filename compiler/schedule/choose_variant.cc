#include "compiler/schedule/choose_variant.h"

#include <algorithm>

#include "compiler/lower/lower.h"
#include "compiler/schedule/cpu/rule.h"
#include "ir/graph/canonical.h"
#include "ir/graph/text.h"

namespace granary {

Variant ChooseVariant(const Function& kernel, const std::vector<bool>& is_stored,
                      const Target& target, Precision precision) {
  if (target.IsGpu()) {
    const bool multiplies_f32 = std::ranges::any_of(kernel.nodes, [&](const Node& node) {
      return ClassOf(node.op) == OpClass::kContraction &&
             kernel[node.inputs[0]].info.dtype == DType::kF32;
    });
    return {std::vector<int64_t>(is_stored.size()), multiplies_f32 ? precision : Precision::kF32};
  }
  // The rule sees what the task will, so that no name can sway it.
  const Function canonical = Must(ParseFunction(CanonicalEncoding(kernel)));
  return PackingOnly(is_stored, Must(RuleVariant(Must(Lower(canonical)), target)));
}

}  // namespace granary
