// Tuning records hold the best choices that the tuner has found for each kernel. They are a text
// file that is meant for version control; see docs/formats/records.md.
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

// Identifies a kernel on a target. The compiler's version is no part of it, so a record outlives an
// upgrade.
struct RecordKey {
  std::string hash;
  std::string target;  // The target's name, followed by "+tf32" if the kernel uses TF32.

  static RecordKey Of(std::string_view encoding, const Target& target, Precision precision);
  auto operator<=>(const RecordKey&) const = default;
};

struct TuningRecord {
  double speedup = 1;  // Relative to the rules' schedule.
  int64_t threads = 1;
  Choices choices;        // Empty if nothing was faster than the rules' schedule.
  std::string processor;  // The processor that it was measured on.

  auto operator<=>(const TuningRecord&) const = default;
};

using TuningRecords = std::map<RecordKey, TuningRecord>;

// Adds the records of `from` to `into`. Of two with the same key, the one with the greater speed-up
// is kept, so the order of merging does not matter.
void Merge(const TuningRecords& from, TuningRecords& into);

std::string Print(const TuningRecords& records);
// The lines may be in any order, and those with the same key are merged. Fails with the number of
// the first damaged line.
Result<TuningRecords> ParseRecords(std::string_view text);
Result<TuningRecords> ReadRecords(const std::filesystem::path& path);

// Reads the file if it exists, applies `change`, replaces the file atomically, and returns the new
// records. A lock serialises this with other processes that do the same.
Result<TuningRecords> UpdateRecords(const std::filesystem::path& path,
                                    const std::function<void(TuningRecords&)>& change);

inline Result<TuningRecords> ReadOrCreateRecords(const std::filesystem::path& path) {
  return UpdateRecords(path, [](TuningRecords&) {});
}

}  // namespace granary
