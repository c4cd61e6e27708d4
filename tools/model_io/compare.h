// Decides whether a model's output is the expected one.
#pragma once

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

// Types and shapes must be equal. A float may differ by `tolerance` times the largest finite
// expected magnitude; NaN, infinities, integers and bools must match exactly. Returns the largest
// difference as a fraction of that magnitude, or fails with the worst element.
Result<double> Compare(const TensorData& actual, const TensorData& expected, double tolerance);

}  // namespace granary
