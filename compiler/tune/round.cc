#include "compiler/tune/round.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "compiler/task/request.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxUses = 64;
constexpr int kMaxThreads = 4096;
// This is within the time that servers allow an action.
constexpr double kMaxSeconds = 300;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <typename Message>
Result<Message> ReadJson(std::string_view text, const auto& read) {
  try {
    return read(Json::parse(text));
  } catch (const Json::exception& malformed) {
    return Fail("a round is malformed: {}", std::string_view(malformed.what()));
  }
}

Result<Variant> ReadVariant(std::string_view text, const PlannedKernel& kernel) {
  Variant variant = GRANARY_TRY(ParseVariant(text));
  if (!variant.pitches.empty() || variant.panels.size() != kernel.function.Parameters().size())
    return Fail("a variant does not suit its kernel");
  return variant;
}

Result<Round> ReadRound(const Json& json, const Request& request, std::string_view processor) {
  if (const std::string wanted = json.at("processor"); wanted != processor)
    return Fail("this worker measures '{}', and not '{}'", processor, wanted);
  Round round{.best_speed = json.at("best_speed"),
              .recorded_speed = json.at("recorded_speed"),
              .limit = Seconds(std::min(json.at("seconds").get<double>(), kMaxSeconds))};
  auto& [planned, workload] = round.kernel;
  planned.encoding = json.at("kernel");
  planned.function = GRANARY_TRY(ParseFunction(planned.encoding));
  planned.target = GRANARY_TRY(TargetNamed(request.target));
  planned.variant = GRANARY_TRY(ReadVariant(request.variant, planned));
  planned.origin = "a round";
  workload = {.cycle_bytes = json.at("cycle_bytes"),
              .threads = json.at("threads"),
              .is_on_gpu = planned.target.IsGpu(),
              .tolerance = json.at("tolerance")};
  const Json& uses = json.at("uses");
  if (uses.empty() || uses.size() > kMaxUses ||
      json.at("candidates").size() > kMaxRoundCandidates || workload.threads < 1 ||
      workload.threads > kMaxThreads || workload.cycle_bytes < 0) {
    return Fail("a round is outside the limits on its candidates, calls or threads");
  }
  for (const Json& use : uses) {
    const double calls = use.at("calls");
    if (calls <= 0) return Fail("a round has a call that is never made");
    workload.uses.push_back(
        GRANARY_TRY(UseOf(planned.function, use.at("variables"), use.at("is_weight"), calls)));
  }
  for (const std::string& candidate : json.at("candidates").get<std::vector<std::string>>())
    round.candidates.push_back(GRANARY_TRY(ReadVariant(candidate, planned)));
  return round;
}

Result<RoundResult> ReadResult(const Json& json, const Round& round) {
  RoundResult result{.problem = json.at("problem"),
                     .is_noisy = json.at("is_noisy"),
                     .rule_seconds = json.at("rule_seconds"),
                     .length = Seconds(json.at("seconds").get<double>()),
                     .worker = json.at("worker")};
  for (const Json& speed : json.at("speeds")) {
    result.speeds.push_back(speed.is_string() ? Fail("{}", speed.get<std::string>())
                                              : Result<double>(speed.get<double>()));
  }
  if (json.contains("winner")) result.winner = json.at("winner").get<size_t>();
  const bool has_winner = result.winner && *result.winner < result.speeds.size() &&
                          result.speeds[*result.winner].value_or(0) > 0;
  if (result.speeds.size() > round.candidates.size() || result.winner.has_value() != has_winner ||
      (result.problem.empty() && result.rule_seconds <= 0)) {
    return Fail("a worker's answer does not suit its round");
  }
  return result;
}

}  // namespace

std::string Encode(const Round& round, std::string_view processor) {
  const auto& [planned, workload] = round.kernel;
  Json json{{"processor", processor},         {"kernel", planned.encoding},
            {"best_speed", round.best_speed}, {"recorded_speed", round.recorded_speed},
            {"seconds", round.limit.count()}, {"cycle_bytes", workload.cycle_bytes},
            {"threads", workload.threads},    {"tolerance", workload.tolerance},
            {"candidates", Json::array()}};
  for (const Variant& candidate : round.candidates) json["candidates"].push_back(Print(candidate));
  for (const KernelUse& use : workload.uses) {
    std::vector<bool> is_weight;
    for (const KernelUse::Argument& each : use.parameters) is_weight.push_back(each.is_weight);
    json["uses"].push_back(
        {{"variables", use.variables}, {"is_weight", is_weight}, {"calls", use.calls}});
  }
  return Encode(Request{
      {TaskStage::kMeasure}, Dump(json), std::string(planned.target.name), Print(planned.variant)});
}

bool IsRound(std::string_view request) {
  const Result<Request> decoded = DecodeRequest(request);
  return decoded && decoded->stages == std::vector{TaskStage::kMeasure};
}

Result<Round> DecodeRound(std::string_view request, std::string_view processor) {
  const Request decoded = GRANARY_TRY(DecodeRequest(request));
  return ReadJson<Round>(decoded.input,
                         [&](const Json& json) { return ReadRound(json, decoded, processor); });
}

std::string Encode(const RoundResult& result) {
  Json json{{"problem", result.problem},
            {"is_noisy", result.is_noisy},
            {"rule_seconds", result.rule_seconds},
            {"seconds", result.length.count()},
            {"worker", result.worker},
            {"speeds", Json::array()}};
  for (const Result<double>& speed : result.speeds)
    json["speeds"].push_back(speed ? Json(*speed) : Json(speed.error().message));
  if (result.winner) json["winner"] = *result.winner;
  return Dump(json);
}

Result<RoundResult> DecodeRoundResult(std::string_view bytes, const Round& round) {
  return ReadJson<RoundResult>(bytes, [&](const Json& json) { return ReadResult(json, round); });
}

}  // namespace granary
