// A graph pass may compute one node in several ways, as a convolution is computed directly or by
// Winograd's algorithm. That choice decides which kernels there are, so it has a record of its own,
// whose key comes from the node's shapes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/schedule/space/records.h"

namespace granary {

struct AlgorithmChoice {
  Knob knob;
  std::vector<int64_t> rivals;  // The options, other than the rule's, that are worth measuring.
  double work = 0;              // The estimated cost of all the nodes that share the choice.
  std::string origin;           // The first of them, for messages.

  // Returns the option that the record names. Fails if it names anything else.
  Result<int64_t> OptionIn(const TuningRecord& record) const;
};

using AlgorithmChoices = std::map<RecordKey, AlgorithmChoice>;

// Returns whether `records` has one for `key` that still fits the choice.
bool IsRecorded(const RecordKey& key, const AlgorithmChoice& choice, const TuningRecords& records);

// Returns those of the records that make one of these choices, and differ from its rule.
TuningRecords RecordsFor(const AlgorithmChoices& choices, const TuningRecords& records);

}  // namespace granary
