#include "compiler/schedule/common/variant.h"

#include "ir/text/token_reader.h"

namespace granary {

Variant PackingOnly(const std::vector<bool>& is_stored, Variant variant) {
  for (size_t i = 0; i < is_stored.size(); ++i) {
    if (!is_stored[i]) variant.panel_widths[i] = 0;
  }
  return variant;
}

std::string Print(const Variant& variant) {
  return Format("panels [{}]{}{}", Join(variant.panel_widths, ", "),
                variant.precision == Precision::kTf32 ? " tf32" : "",
                variant.tuning.empty() ? "" : " tuned " + Quote(variant.tuning));
}

Result<Variant> ParseVariant(std::string_view text) {
  TokenReader reader(text);
  GRANARY_TRY(reader.Expect("panels"));
  Variant variant{GRANARY_TRY(reader.List("[", "]", [&] { return reader.Integer(); }))};
  if (reader.Accept("tf32")) variant.precision = Precision::kTf32;
  if (reader.Accept("tuned")) variant.tuning = GRANARY_TRY(reader.Quoted());
  GRANARY_TRY(reader.ExpectEnd());
  return variant;
}

}  // namespace granary
