#include "compiler/schedule/choose_variant.h"

#include <algorithm>

#include "compiler/lower/lower.h"
#include "compiler/schedule/cpu/cpu_rule.h"
#include "compiler/schedule/gpu/gpu_rule.h"
#include "compiler/schedule/space/search_space.h"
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
    const bool rounds = multiplies_f32 && precision == Precision::kTf32;
    Variant variant{std::vector<Panels>(is_stored.size()), rounds ? precision : Precision::kF32};
    // Lowering is slow, and a warm build repeats it. Only the weights of integer products are
    // packed.
    const bool multiplies_integers = std::ranges::any_of(kernel.nodes, [](const Node& node) {
      return ClassOf(node.op) == OpClass::kContraction && IsInteger(node.info.dtype);
    });
    if (multiplies_integers) variant.panels = GpuRulePanels(Must(Lower(kernel)));
    return PackingOnly(is_stored, variant);
  }
  // Lowering is slow, and a warm build repeats it. Only a weight in a sum of products is packed.
  const bool may_multiply = std::ranges::any_of(kernel.nodes, [](const Node& node) {
    return ClassOf(node.op) == OpClass::kContraction || ClassOf(node.op) == OpClass::kReduction;
  });
  if (!may_multiply || !std::ranges::contains(is_stored, true))
    return {std::vector<Panels>(is_stored.size())};
  // The rules get the kernel as its task will, so that no name in the model can affect the choice.
  const Function canonical = Must(ParseFunction(CanonicalEncoding(kernel)));
  return PackingOnly(is_stored, Must(CpuRuleVariant(Must(Lower(canonical)), target)));
}

Status ApplyRecord(const TuningRecords& records, std::string_view encoding,
                   const std::vector<bool>& is_stored, const Target& target, Variant& variant) {
  const auto found = records.find(RecordKey::Of(encoding, target, variant.precision));
  if (found == records.end() || found->second.choices.empty()) return {};
  const auto& [key, record] = *found;
  const SearchPoint point =
      GRANARY_TRY(WithContext(Format("tuning record {} is skipped, as it no longer fits", key.hash),
                              SpaceOf(encoding, variant.precision, target).At(record.choices)));
  variant = point.VariantFor(is_stored);
  return {};
}

}  // namespace granary
