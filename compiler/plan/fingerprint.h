// Decides which weights files a library takes: those of any model that differs from its own only in
// the weights' values, in names, or in how its kernels were compiled.
#pragma once

#include "compiler/plan/plan_model.h"
#include "compiler/weights/weights_file.h"

namespace granary {

WeightsFingerprint FingerprintOf(const PlannedModel& model);

}  // namespace granary
