// What tuning has found, as a text file for version control. See docs/formats/records.md.
#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "compiler/schedule/space/knobs.h"
#include "compiler/target/target.h"
#include "support/error.h"

namespace granary {

// It holds no build id, so a record outlives an upgrade.
struct RecordKey {
  std::string hash;
  std::string target;  // With "+tf32" for a kernel that rounds so.

  static RecordKey Of(std::string_view encoding, const Target& target, Precision precision);
  auto operator<=>(const RecordKey&) const = default;
};

struct TuningRecord {
  double speedup = 1;  // Over the rule's schedule.
  int64_t threads = 1;
  Choices choices;        // None if nothing beat the rule.
  std::string processor;  // That it was measured on.

  auto operator<=>(const TuningRecord&) const = default;
};

using TuningRecords = std::map<RecordKey, TuningRecord>;

// Of two records with one key, the greater speed-up stays, whichever came first.
void Merge(const TuningRecords& from, TuningRecords& into);

std::string Print(const TuningRecords& records);
// The lines may be in any order, and are merged. A damaged one is named by its number.
Result<TuningRecords> ParseRecords(std::string_view text);
Result<TuningRecords> ReadRecords(const std::filesystem::path& path);

// Replaces the file, which need not exist, with what `change` makes of it, and returns that. Other
// processes that do the same wait their turn.
Result<TuningRecords> UpdateRecords(const std::filesystem::path& path,
                                    const std::function<void(TuningRecords&)>& change);

}  // namespace granary
