#include "compiler/tune/cost/boosted_trees.h"

#include <xgboost/c_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace granary {
namespace {

constexpr int kTrees = 100;
constexpr auto kParameters = std::to_array<std::pair<const char*, const char*>>({
    {"max_depth", "6"},
    {"learning_rate", "0.12"},
    {"min_child_weight", "1"},
    {"colsample_bytree", "0.6"},
    {"max_bin", "64"},
    // Idle threads would spin while a candidate is being measured.
    {"nthread", "1"},
    {"verbosity", "0"},
});
// Training uses all examples each time, so it waits until their number has grown by this factor.
constexpr double kRetrainingGrowth = 1.08;
constexpr double kMinWeight = 0.2;

using Object = std::unique_ptr<void, int (*)(void*)>;

Status Checked(int code) {
  if (code == 0) return {};
  const std::string_view message = XGBGetLastError();
  return Fail("XGBoost: {}", message.substr(0, message.find('\n')));
}

Result<Object> MatrixOf(std::span<const Features> rows) {
  std::vector<float> elements;
  for (const Features& row : rows) {
    if (row.size() != rows.front().size()) return Fail("candidates differ in their features");
    elements.append_range(row);
  }
  DMatrixHandle matrix = nullptr;
  GRANARY_TRY(Checked(XGDMatrixCreateFromMat_omp(elements.data(), rows.size(), rows.front().size(),
                                                 NAN, &matrix, /*nthread=*/1)));
  return Object(matrix, XGDMatrixFree);
}

// Creates a booster, which starts with the trees in `state` unless that is empty.
Result<Object> BoosterOf(const std::string& state, std::span<const DMatrixHandle> training) {
  BoosterHandle handle = nullptr;
  GRANARY_TRY(Checked(XGBoosterCreate(training.data(), training.size(), &handle)));
  Object booster(handle, XGBoosterFree);
  if (!state.empty())
    GRANARY_TRY(Checked(XGBoosterLoadModelFromBuffer(handle, state.data(), state.size())));
  for (const auto& [name, value] : kParameters)
    GRANARY_TRY(Checked(XGBoosterSetParam(handle, name, value)));
  return booster;
}

class BoostedTrees final : public CostModel {
 public:
  Status Load(const std::string& state) override {
    Object loaded = GRANARY_TRY(BoosterOf(state, {}));
    *this = {};
    loaded_ = state;
    if (!state.empty()) booster_ = std::move(loaded);
    return {};
  }

  Result<std::string> Save() override {
    if (trained_on_ < features_.size()) GRANARY_TRY(Train());
    if (!booster_) return "";
    bst_ulong size = 0;
    const char* text = nullptr;
    GRANARY_TRY(
        Checked(XGBoosterSaveModelToBuffer(booster_.get(), R"({"format": "json"})", &size, &text)));
    return std::string(text, size);
  }

  Status Update(std::span<const Measured> candidates) override {
    for (const Measured& candidate : candidates) {
      features_.push_back(candidate.features);
      speeds_.push_back(candidate.speed);
      // Errors in predicting slow candidates matter less.
      weights_.push_back(std::max(candidate.speed, kMinWeight));
    }
    return {};
  }

  Result<std::vector<double>> Predict(std::span<const Features> candidates) override {
    if (features_.size() > trained_on_ * kRetrainingGrowth) GRANARY_TRY(Train());
    if (!booster_ || candidates.empty()) return std::vector<double>(candidates.size());
    const Object matrix = GRANARY_TRY(MatrixOf(candidates));
    constexpr const char* kAllTrees = R"({"type": 0, "training": false, "iteration_begin": 0,
                                          "iteration_end": 0, "strict_shape": false})";
    const bst_ulong* shape = nullptr;
    bst_ulong rank = 0;
    const float* scores = nullptr;
    GRANARY_TRY(Checked(XGBoosterPredictFromDMatrix(booster_.get(), matrix.get(), kAllTrees, &shape,
                                                    &rank, &scores)));
    return std::vector<double>(scores, scores + shape[0]);
  }

 private:
  Status Train() {
    const Object matrix = GRANARY_TRY(MatrixOf(features_));
    for (const auto& [field, values] : {std::pair("label", &speeds_), {"weight", &weights_}})
      GRANARY_TRY(
          Checked(XGDMatrixSetFloatInfo(matrix.get(), field, values->data(), values->size())));
    Object booster = GRANARY_TRY(BoosterOf(loaded_, std::array{matrix.get()}));
    for (int tree = 0; tree < kTrees; ++tree)
      GRANARY_TRY(Checked(XGBoosterUpdateOneIter(booster.get(), tree, matrix.get())));
    booster_ = std::move(booster);
    trained_on_ = features_.size();
    return {};
  }

  std::string loaded_;
  Object booster_{nullptr, XGBoosterFree};
  std::vector<Features> features_;
  std::vector<float> speeds_;
  std::vector<float> weights_;
  size_t trained_on_ = 0;
};

}  // namespace

std::unique_ptr<CostModel> MakeBoostedTrees() { return std::make_unique<BoostedTrees>(); }

}  // namespace granary
