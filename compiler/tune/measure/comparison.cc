#include "compiler/tune/measure/comparison.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "support/fields.h"
#include "support/median.h"

namespace granary {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelUse::Argument, dtype, shape, is_weight)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelUse, variables, parameters, result, calls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Workload, uses, cycle_bytes, threads, is_on_gpu, tolerance)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contestant, panel_widths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RaceLength, laps, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Race, workload, rule, candidate, length)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Lap, rule, candidate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RaceResult, laps, processor)

namespace {

using Json = nlohmann::json;

template <typename Message>
Result<Message> Decode(std::string_view text) {
  try {
    return Json::parse(text).get<Message>();
  } catch (const Json::exception& malformed) {
    return Fail("{}", std::string_view(malformed.what()));
  }
}

std::vector<double> SortedSpeeds(const std::vector<Lap>& laps) {
  std::vector<double> speeds;
  for (const Lap& lap : laps) speeds.push_back(lap.rule / lap.candidate);
  std::ranges::sort(speeds);
  return speeds;
}

}  // namespace

int64_t KernelUse::Argument::Bytes() const {
  return std::ranges::fold_left(shape, ByteSize(dtype), std::multiplies());
}

double RaceResult::RuleSeconds() const {
  return Median({std::from_range, std::views::transform(laps, &Lap::rule)});
}

double RaceResult::Speed() const { return Median(SortedSpeeds(laps)); }

// How many laps fall below the true median is a count of heads, whatever the noise looks like.
double RaceResult::LeastSpeed() const {
  constexpr double kDeviations = 3.1;
  const auto count = static_cast<double>(laps.size());
  const double below = std::floor((count - (kDeviations * std::sqrt(count))) / 2);
  return below < 0 ? 0 : SortedSpeeds(laps)[static_cast<size_t>(below)];
}

std::string Encode(const Race& race) {
  return EncodeFields({Json(race).dump(), race.rule.library, race.candidate.library});
}

std::string Encode(const RaceResult& result) {
  return Json(result).dump(-1, ' ', false, Json::error_handler_t::replace);
}

Result<Race> DecodeRace(std::string_view bytes) {
  const std::vector<std::string_view> fields = GRANARY_TRY(DecodeFields(bytes, 3));
  Race race = GRANARY_TRY(Decode<Race>(fields[0]));
  race.rule.library = fields[1];
  race.candidate.library = fields[2];
  return race;
}

Result<RaceResult> DecodeRaceResult(std::string_view bytes) { return Decode<RaceResult>(bytes); }

}  // namespace granary
