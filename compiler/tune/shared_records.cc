#include "compiler/tune/shared_records.h"

#include <ranges>
#include <vector>

#include "compiler/schedule/choose_variant.h"
#include "support/fields.h"

namespace granary {
namespace {

SizedDigest EntryOf(const RecordKey& key, const SharedRecords& shared) {
  return SizedDigest::Of(EncodeFields(
      {key.hash, key.target, shared.processor, std::to_string(shared.workloads.threads)}));
}

Status CheckRecord(const TuningRecords& records, const RecordKey& key,
                   const SharedRecords& shared) {
  const auto found = records.find(key);
  if (found == records.end() || found->second.processor != shared.processor ||
      found->second.threads != shared.workloads.threads) {
    return Fail("it is for another kernel, processor or number of threads");
  }
  if (const AlgorithmChoices& algorithms = shared.workloads.algorithms; algorithms.contains(key)) {
    GRANARY_TRY(algorithms.at(key).OptionIn(found->second));
    return {};
  }
  if (!shared.workloads.kernels.contains(key)) return Fail("no model uses it");
  const PlannedKernel& planned = shared.workloads.kernels.at(key).planned;
  Variant variant = planned.variant;
  return ApplyRecord(records, planned.encoding, planned.is_stored, planned.target, variant);
}

}  // namespace

Result<TuningRecords> SharedRecords::Fetch() const {
  std::vector<RecordKey> keys(std::from_range, std::views::keys(workloads.kernels));
  keys.append_range(std::views::keys(workloads.algorithms));
  std::vector<SizedDigest> entries;
  entries.reserve(keys.size());
  for (const RecordKey& key : keys) entries.push_back(EntryOf(key, *this));
  const auto found = GRANARY_TRY(cache.LookUp(entries));
  TuningRecords records;
  for (const auto& [key, entry] : std::views::zip(keys, found)) {
    if (!entry) continue;
    const Status taken = ParseRecords(entry->bytes).and_then([&](const TuningRecords& parsed) {
      return CheckRecord(parsed, key, *this).transform([&] { records[key] = parsed.at(key); });
    });
    if (!taken)
      warn(Format("the shared record {} is ignored: {}", key.hash, taken.error().message));
  }
  return records;
}

Result<size_t> SharedRecords::Publish(const TuningRecords& own,
                                      const std::set<RecordKey>& measured) const {
  const TuningRecords published =
      GRANARY_TRY(SharedRecords{cache, workloads, processor, [](auto) {}}.Fetch());
  if (!cache.TakesResults()) return 0;
  std::vector<CacheEntry> entries;
  for (const auto& [key, record] : own) {
    if (!CheckRecord(own, key, *this)) continue;
    if (published.contains(key) && !measured.contains(key)) continue;
    entries.push_back({EntryOf(key, *this), {Print(TuningRecords{{key, record}})}});
  }
  if (!entries.empty()) GRANARY_TRY(cache.Write(entries));
  return entries.size();
}

}  // namespace granary
