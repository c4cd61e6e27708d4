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
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Panels, width, interleave)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompiledVariant, panels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ComparisonLength, samples, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Comparison, workload, rule, candidate, length)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimingSample, rule, candidate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ComparisonResult, samples)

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

std::vector<double> SortedSpeeds(const std::vector<TimingSample>& samples) {
  std::vector<double> speeds;
  for (const TimingSample& sample : samples) speeds.push_back(sample.rule / sample.candidate);
  std::ranges::sort(speeds);
  return speeds;
}

}  // namespace

int64_t KernelUse::Argument::Bytes() const {
  return std::ranges::fold_left(shape, ByteSize(dtype), std::multiplies());
}

double ComparisonResult::RuleSeconds() const {
  return Median({std::from_range, std::views::transform(samples, &TimingSample::rule)});
}

double ComparisonResult::Speed() const { return Median(SortedSpeeds(samples)); }

// This is the sign test: whatever the noise's distribution, the number of samples below the true
// median is binomial.
double ComparisonResult::SpeedLowerBound() const {
  constexpr double kDeviations = 3.1;
  const auto count = static_cast<double>(samples.size());
  const double below = std::floor((count - (kDeviations * std::sqrt(count))) / 2);
  return below < 0 ? 0 : SortedSpeeds(samples)[static_cast<size_t>(below)];
}

std::string Encode(const Comparison& comparison) {
  return EncodeFields(
      {Json(comparison).dump(), comparison.rule.library, comparison.candidate.library});
}

std::string Encode(const ComparisonResult& result) { return Json(result).dump(); }

Result<Comparison> DecodeComparison(std::string_view bytes) {
  const std::vector<std::string_view> fields = GRANARY_TRY(DecodeFields(bytes, 3));
  Comparison comparison = GRANARY_TRY(Decode<Comparison>(fields[0]));
  comparison.rule.library = fields[1];
  comparison.candidate.library = fields[2];
  return comparison;
}

Result<ComparisonResult> DecodeComparisonResult(std::string_view bytes) {
  return Decode<ComparisonResult>(bytes);
}

}  // namespace granary
