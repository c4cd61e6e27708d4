#pragma once

#include <memory>

#include "compiler/tune/cost/cost_model.h"

namespace granary {

// Gradient-boosted trees, from XGBoost. Those that were loaded stay, and new ones correct them.
std::unique_ptr<CostModel> MakeBoostedTrees();

}  // namespace granary
