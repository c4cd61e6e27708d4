#include "compiler/schedule/common/variant.h"

#include <algorithm>

#include "ir/text/token_reader.h"

namespace granary {
namespace {

Result<Panels> ReadPanels(TokenReader& reader) {
  Panels panels{GRANARY_TRY(reader.Integer())};
  if (reader.Accept("by")) panels.interleave = GRANARY_TRY(reader.Integer());
  return panels;
}

std::string PrintPitch(const Pitch& pitch) {
  return Format("({}, {}, {})", pitch.buffer, pitch.axis, pitch.elements);
}

Result<Pitch> ReadPitch(TokenReader& reader) {
  const std::vector<int64_t> fields =
      GRANARY_TRY(reader.List("(", ")", [&] { return reader.Integer(); }));
  if (fields.size() != 3 || std::ranges::min(fields) < 0)
    return reader.Refuse("a pitch is three numbers that are not negative");
  return Pitch{static_cast<size_t>(fields[0]), static_cast<size_t>(fields[1]), fields[2]};
}

}  // namespace

Variant PackingOnly(const std::vector<bool>& is_stored, Variant variant) {
  for (size_t i = 0; i < is_stored.size(); ++i) {
    if (!is_stored[i]) variant.panels[i] = {};
  }
  return variant;
}

std::string Print(const Variant& variant) {
  const std::string pitches = Join(variant.pitches, ", ", PrintPitch);
  return Format("panels [{}]{}{}{}",
                Join(variant.panels, ", ", [](Panels each) { return Print(each); }),
                variant.precision == Precision::kTf32 ? " tf32" : "",
                variant.tuning.empty() ? "" : " tuned " + Quote(variant.tuning),
                pitches.empty() ? "" : Format(" pitches [{}]", pitches));
}

Result<Variant> ParseVariant(std::string_view text) {
  TokenReader reader(text);
  GRANARY_TRY(reader.Expect("panels"));
  Variant variant{GRANARY_TRY(reader.List("[", "]", [&] { return ReadPanels(reader); }))};
  if (reader.Accept("tf32")) variant.precision = Precision::kTf32;
  if (reader.Accept("tuned")) variant.tuning = GRANARY_TRY(reader.Quoted());
  if (reader.Accept("pitches"))
    variant.pitches = GRANARY_TRY(reader.List("[", "]", [&] { return ReadPitch(reader); }));
  GRANARY_TRY(reader.ExpectEnd());
  return variant;
}

}  // namespace granary
