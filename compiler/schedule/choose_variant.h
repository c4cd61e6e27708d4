// The driver's half of scheduling; see schedule_loops.h. A kernel first gets the variant that the
// rules choose, and a tuning record may then replace it.
//
// In both calls, `is_stored` says which of the kernel's parameters come from the weights file. Only
// those can be packed.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/schedule/common/variant.h"
#include "compiler/schedule/space/records.h"
#include "compiler/target/target.h"
#include "ir/graph/graph.h"

namespace granary {

// Returns the rules' variant. `precision` is the lowest that the user allows, and only a GPU's
// products of f32 use it. Nothing is packed for a GPU.
Variant ChooseVariant(const Function& kernel, const std::vector<bool>& is_stored,
                      const Target& target, Precision precision);

// Replaces the rules' `variant` by the tuned one, if there is a record for the kernel with this
// canonical encoding. Fails, and changes nothing, if the record's choices are not in the kernel's
// search space, as can happen after an upgrade.
Status ApplyRecord(const TuningRecords& records, std::string_view encoding,
                   const std::vector<bool>& is_stored, const Target& target, Variant& variant);

}  // namespace granary
