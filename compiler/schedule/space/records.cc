#include "compiler/schedule/space/records.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "ir/graph/canonical.h"
#include "support/descriptor.h"
#include "support/fields.h"
#include "support/file.h"
#include "support/user_file.h"

namespace granary {
namespace {

constexpr std::string_view kHeading = "granary records ";
constexpr int64_t kVersion = 1;
constexpr std::string_view kNoChoices = "rule";
constexpr std::string_view kSpace = " \t\r";
constexpr size_t kHashDigits = 32;

std::string_view Trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view TakeWord(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(kSpace));
  line = Trimmed(line.substr(word.size()));
  return word;
}

Status CheckHeading(std::string_view line) {
  const Result<int64_t> version = DecodeInteger(line.substr(line.rfind(' ') + 1));
  if (!line.starts_with(kHeading) || !version || *version < 1)
    return Fail("tuning records start with '{}{}'", kHeading, kVersion);
  return CheckFormatVersion(*version, kVersion);
}

Result<TuningRecords> ParseLine(std::string_view line) {
  const RecordKey key{std::string(TakeWord(line)), std::string(TakeWord(line))};
  if (key.hash.size() != kHashDigits ||
      key.hash.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return Fail("it does not start with a kernel's hash");
  }
  TuningRecord record;
  const std::string_view speedup = TakeWord(line);
  const auto [end, error] = std::from_chars(speedup.begin(), speedup.end(), record.speedup);
  if (error != std::errc() || end != speedup.end() || !std::isfinite(record.speedup))
    return Fail("its speed-up is no number");
  record.threads = DecodeInteger(TakeWord(line)).value_or(0);
  if (record.threads < 1) return Fail("its threads are no positive number");
  if (const std::string_view choices = TakeWord(line); choices != kNoChoices)
    record.choices = GRANARY_TRY(ParseChoices(choices));
  // The closing quote shows that the line was not truncated.
  if (line.size() < 2 || std::ranges::count(line, '"') != 2 || !line.starts_with('"') ||
      !line.ends_with('"')) {
    return Fail("it does not end with a processor's name in quotes");
  }
  record.processor = line.substr(1, line.size() - 2);
  return TuningRecords{{key, record}};
}

}  // namespace

RecordKey RecordKey::Of(std::string_view encoding, const Target& target, Precision precision) {
  return {StructuralHash::Of(encoding).Hex(),
          Format("{}{}", target.name, precision == Precision::kTf32 ? "+tf32" : "")};
}

void Merge(const TuningRecords& from, TuningRecords& into) {
  for (const auto& [key, record] : from) {
    TuningRecord& kept = into.try_emplace(key, record).first->second;
    if (record > kept) kept = record;
  }
}

std::string Print(const TuningRecords& records) {
  std::string text = Format("{}{}\n", kHeading, kVersion);
  for (const auto& [key, record] : records) {
    std::string processor = record.processor;
    std::erase_if(processor, [](unsigned char byte) { return byte == '"' || byte < ' '; });
    text +=
        Format("{} {} {:.3f} {} {} \"{}\"\n", key.hash, key.target, record.speedup, record.threads,
               record.choices.empty() ? std::string(kNoChoices) : Print(record.choices), processor);
  }
  return text;
}

Result<TuningRecords> ParseRecords(std::string_view text) {
  TuningRecords records;
  bool has_heading = false;
  for (int64_t number = 0; const auto part : std::views::split(text, '\n')) {
    const std::string_view line = Trimmed(std::string_view(part));
    const std::string where = Format("line {}", ++number);
    if (line.empty()) continue;
    // Files that were concatenated have several headings.
    if (!std::exchange(has_heading, true) || line.starts_with(kHeading)) {
      GRANARY_TRY(WithContext(where, CheckHeading(line)));
    } else {
      Merge(GRANARY_TRY(WithContext(where, ParseLine(line))), records);
    }
  }
  return records;
}

Result<TuningRecords> ReadRecords(const std::filesystem::path& path) {
  return WithContext(path.string(), ParseRecords(GRANARY_TRY(ReadUserText(path))));
}

Result<TuningRecords> UpdateRecords(const std::filesystem::path& path,
                                    const std::function<void(TuningRecords&)>& change) {
  // Write through a symbolic link instead of replacing it. The lock is on the folder, because the
  // file itself gets replaced.
  std::error_code unreadable;
  const std::filesystem::path real = std::filesystem::weakly_canonical("." / path, unreadable);
  const Descriptor folder(open(real.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || flock(*folder, LOCK_EX) != 0)
    return Fail("cannot write {}: {}", path.string(), LastSystemError());
  TuningRecords records;
  if (std::filesystem::exists(real, unreadable)) records = GRANARY_TRY(ReadRecords(path));
  change(records);
  GRANARY_TRY(WriteFile(real, Print(records)));
  return records;
}

}  // namespace granary
