// A cost model learns from the measured candidates to predict which others are worth measuring.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace granary {

// Increment this whenever a feature is added, is removed or changes its meaning.
inline constexpr int64_t kFeatureVersion = 1;

// A candidate's features are all finite, and every candidate has the same number of them.
using Features = std::vector<float>;

struct Measured {
  std::string kernel;  // Identifies the kernel that the candidate computes.
  Features features;
  double speed;  // The time of the rule's schedule over the candidate's; 0 if it was dropped.
};

class CostModel {
 public:
  virtual ~CostModel() = default;

  // Restores a state that Save returned, in this process or another.
  virtual Status Load(const std::string& state) = 0;
  virtual Result<std::string> Save() = 0;
  // Learns from the candidates that were measured since the last call.
  virtual Status Update(std::span<const Measured> candidates) = 0;
  // Returns a score for each candidate; all belong to one kernel. Only the order of the scores
  // matters, and the highest is tried first.
  virtual Result<std::vector<double>> Predict(std::span<const Features> candidates) = 0;
};

// Returns the baseline model, which learns nothing and gives random scores. It is thread-safe.
std::unique_ptr<CostModel> MakeRandomModel(uint32_t seed);

// These keep a model's state in a file, with the feature version and `name`, which identifies the
// cost model. Loading fails if the file has another version or name.
Status SaveCostModel(CostModel& model, std::string_view name, const std::filesystem::path& path);
Status LoadCostModel(CostModel& model, std::string_view name, const std::filesystem::path& path);

}  // namespace granary
