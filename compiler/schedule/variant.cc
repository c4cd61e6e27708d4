#include "compiler/schedule/variant.h"

#include "compiler/ops/lower.h"
#include "compiler/schedule/rule.h"
#include "ir/text/reader.h"

namespace granary {

Variant ChooseVariant(const Function& kernel, const std::vector<bool>& is_stored,
                      const Target& target) {
  Variant variant = Must(RuleVariant(Must(Lower(kernel)), target));
  for (size_t i = 0; i < is_stored.size(); ++i) {
    if (!is_stored[i]) variant.panel_widths[i] = 0;
  }
  return variant;
}

std::string Print(const Variant& variant) {
  return Format("panels [{}]", Join(variant.panel_widths, ", "));
}

Result<Variant> ParseVariant(std::string_view text) {
  Reader reader(text);
  GRANARY_TRY(reader.Expect("panels"));
  const Variant variant{GRANARY_TRY(reader.List("[", "]", [&] { return reader.Integer(); }))};
  GRANARY_TRY(reader.ExpectEnd());
  return variant;
}

}  // namespace granary
