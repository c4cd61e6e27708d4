#include "compiler/schedule/space/apply_record.h"

#include "compiler/lower/lower.h"
#include "ir/graph/text.h"

namespace granary {

SearchSpace SpaceOf(std::string_view encoding, Precision precision, const Target& target) {
  return Must(SearchSpace::Of(Must(Lower(Must(ParseFunction(encoding)))), precision, target));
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
