#include "compiler/tune/cost/cost_model.h"

#include <mutex>
#include <nlohmann/json.hpp>
#include <random>

#include "support/file.h"
#include "support/printable.h"
#include "support/user_file.h"

namespace granary {
namespace {

using Json = nlohmann::ordered_json;

class RandomModel final : public CostModel {
 public:
  explicit RandomModel(uint32_t seed) : random_(seed) {}

  Status Load(const std::string&) override { return {}; }
  Result<std::string> Save() override { return ""; }
  Status Update(std::span<const Measured>) override { return {}; }

  Result<std::vector<double>> Predict(std::span<const Features> candidates) override {
    const std::lock_guard lock(mutex_);
    std::vector<double> scores(candidates.size());
    for (double& score : scores) score = static_cast<double>(random_());
    return scores;
  }

 private:
  std::mutex mutex_;
  std::mt19937 random_;
};

Result<std::string> StateIn(std::string_view text, std::string_view name) {
  Json file = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!file.is_object() || !file["feature_version"].is_number_integer() ||
      !file["cost_model"].is_string() || !file["state"].is_string()) {
    return Fail("it is no saved cost model");
  }
  if (file["feature_version"] != kFeatureVersion) {
    return Fail("it was trained on features of version {}, and this Granary's have version {}",
                file["feature_version"].dump(), kFeatureVersion);
  }
  if (const std::string owner = file["cost_model"]; owner != Printable(name))
    return Fail("it was saved by the cost model '{}', not '{}'", Printable(owner), name);
  return file["state"];
}

}  // namespace

std::unique_ptr<CostModel> MakeRandomModel(uint32_t seed) {
  return std::make_unique<RandomModel>(seed);
}

Status SaveCostModel(CostModel& model, std::string_view name, const std::filesystem::path& path) {
  const Json file{{"feature_version", kFeatureVersion},
                  {"cost_model", Printable(name)},
                  {"state", GRANARY_TRY(model.Save())}};
  return WriteFile(path, file.dump() + "\n");
}

Status LoadCostModel(CostModel& model, std::string_view name, const std::filesystem::path& path) {
  const auto load = [&](const std::string& state) { return model.Load(state); };
  return WithContext(path.string(), StateIn(GRANARY_TRY(ReadUserText(path)), name).and_then(load));
}

}  // namespace granary
