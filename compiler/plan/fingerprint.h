// Computes the fingerprint by which a library recognises its weights file. It accepts the file of
// any model that differs from its own only in the weights' values, in names, or in how the kernels
// were compiled.
#pragma once

#include "compiler/plan/plan_model.h"
#include "compiler/weights/weights_file.h"

namespace granary {

WeightsFingerprint FingerprintOf(const PlannedModel& model);

}  // namespace granary
