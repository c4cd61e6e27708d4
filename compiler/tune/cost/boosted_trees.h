// The default cost model is XGBoost's gradient-boosted trees. It runs in `granary-trees`, so that
// no other program loads XGBoost.
#pragma once

#include <memory>

#include "compiler/tune/cost/cost_model.h"

namespace granary {

// Returns an untrained model. After a Load, training keeps the loaded trees and adds new ones that
// correct them.
std::unique_ptr<CostModel> MakeBoostedTrees();

}  // namespace granary
