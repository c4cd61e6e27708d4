// Learns from measured candidates which others are worth measuring.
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

// It grows whenever a feature comes, goes or changes its meaning.
inline constexpr int64_t kFeatureVersion = 1;

using Features = std::vector<float>;  // Finite, and equally many for every candidate.

struct Measured {
  std::string kernel;  // Equal for the candidates of one.
  Features features;
  double speed;  // The time of the rule's schedule over the candidate's; 0 if it was dropped.
};

class CostModel {
 public:
  virtual ~CostModel() = default;

  // Takes what Save gave, in this process or another.
  virtual Status Load(const std::string& state) = 0;
  virtual Result<std::string> Save() = 0;
  // With those that were measured since the last call.
  virtual Status Update(std::span<const Measured> candidates) = 0;
  // A score for each candidate of one kernel. Only their order counts: the highest is tried first.
  virtual Result<std::vector<double>> Predict(std::span<const Features> candidates) = 0;
};

// The baseline, which learns nothing.
std::unique_ptr<CostModel> MakeRandomModel(uint32_t seed);

// The file holds the state, the feature version and `name`, which says whose state it is.
Status SaveCostModel(CostModel& model, std::string_view name, const std::filesystem::path& path);
Status LoadCostModel(CostModel& model, std::string_view name, const std::filesystem::path& path);

}  // namespace granary
