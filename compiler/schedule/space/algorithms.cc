#include "compiler/schedule/space/algorithms.h"

#include <algorithm>

namespace granary {

Result<int64_t> AlgorithmChoice::OptionIn(const TuningRecord& record) const {
  for (const auto& [name, value] : record.choices) {
    if (name != knob.name) return Fail("there is no {} to choose", name);
    if (!std::ranges::contains(knob.options, value)) return Fail("{} cannot be {}", name, value);
  }
  return record.choices.empty() ? knob.by_rule : record.choices.at(knob.name);
}

bool IsRecorded(const RecordKey& key, const AlgorithmChoice& choice, const TuningRecords& records) {
  return records.contains(key) && choice.OptionIn(records.at(key));
}

TuningRecords RecordsFor(const AlgorithmChoices& choices, const TuningRecords& records) {
  TuningRecords found;
  for (const auto& [key, choice] : choices) {
    if (IsRecorded(key, choice, records) && !records.at(key).choices.empty())
      found.emplace(key, records.at(key));
  }
  return found;
}

}  // namespace granary
