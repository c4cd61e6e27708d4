// Lets tuning records overrule the graph passes that choose between algorithms.
#pragma once

#include "compiler/passes/use_winograd.h"
#include "compiler/plan/plan_model.h"

namespace granary {

// Returns the recorded step, or else the cheapest, and adds the choice to `made`. The levels of a
// target share one graph, so the best level that has a record decides.
int64_t ChooseWinogradStep(const WinogradSteps& steps, const Target& target,
                           const VariantOptions& options, AlgorithmChoices& made);

}  // namespace granary
