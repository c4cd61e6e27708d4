// Decides whether a model's output is the expected one. Types and shapes must be equal, and NaN,
// infinities, integers and bools must match exactly. A failure names the worst element.
#pragma once

#include <variant>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

// An element may differ by `fraction` of its scale. The rounding errors of a sum follow its terms
// and not its result, so the scale is the largest expected magnitude in the tensor. But it leaves
// out values that dwarf both the element and the tensor's ordinary values, which would hide any
// error.
struct ScaledTolerance {
  double fraction;
};

// An element may differ by `absolute` plus `relative` times its expected magnitude, as in NumPy.
struct ElementTolerance {
  double relative;
  double absolute;
};

using Tolerance = std::variant<ScaledTolerance, ElementTolerance>;

// Returns the largest share of its tolerance that an element uses.
Result<double> CompareElements(const TensorData& actual, const TensorData& expected,
                               const Tolerance& tolerance);

// Bounds the error in the maximum norm: a float may differ by `tolerance` times the largest finite
// expected magnitude. That suits only inputs that were drawn from one narrow range, and no user's
// data. Returns the largest difference as a fraction of that magnitude.
Result<double> Compare(const TensorData& actual, const TensorData& expected, double tolerance);

}  // namespace granary
