#pragma once

#include <string_view>
#include <vector>

#include "compiler/schedule/common/variant.h"
#include "compiler/schedule/space/records.h"
#include "compiler/schedule/space/search_space.h"

namespace granary {

// That which the task program sees for a kernel of the model.
SearchSpace SpaceOf(std::string_view encoding, Precision precision, const Target& target);

// Turns the rule's variant into that of the kernel's record, if it has one. Fails, and changes
// nothing, if the record does not fit.
Status ApplyRecord(const TuningRecords& records, std::string_view encoding,
                   const std::vector<bool>& is_stored, const Target& target, Variant& variant);

}  // namespace granary
