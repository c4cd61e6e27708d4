// Finds the features of the CPU that this process runs on. The runtime uses them to refuse a model
// whose kernels would hit an illegal instruction, and the compiler to resolve `--target native`.
#pragma once

#include "runtime/c_interface.h"
#include "runtime/cpu_features.h"

namespace granary::runtime {

FeatureSet HostFeatures();

// Fails unless `available` has all of `required`. The message names the target that the model was
// compiled for, and the first missing feature.
GranaryStatus CheckCpu(FeatureSet available, FeatureSet required, const char* target_name,
                       GranaryError* error);

}  // namespace granary::runtime
