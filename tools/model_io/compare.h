// Decides whether an output equals the expected one, up to rounding. Types and shapes must be
// equal, and NaN, infinities, integers, bools and floats of 8 bits or fewer must match exactly. A
// failure names the worst element.
//
// Use CompareElements for real data, as `granary verify` does. There one huge value, such as an
// attention mask, must not hide errors in the other elements.
//
// Use Compare only when the inputs are synthetic and drawn from one narrow range, as in the tuner,
// the GPU bundle and the tests of schedules. It tolerates the error of a reordered sum even in an
// element that is far smaller than its terms, which CompareElements may reject. For the same
// fraction it is never the stricter of the two.
#pragma once

#include <variant>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

// An element may differ by `fraction` of its scale. The rounding error of a sum depends on its
// terms and not on its result, so the scale is the largest expected magnitude in the tensor,
// leaving out values that are far larger than both the element and the tensor's ordinary values.
struct ScaledTolerance {
  double fraction;
};

// An element may differ by `absolute` plus `relative` times its expected magnitude, as in NumPy.
struct ElementTolerance {
  double relative;
  double absolute;
};

using Tolerance = std::variant<ScaledTolerance, ElementTolerance>;

// Holds each element to its own bound. Returns the largest ratio of error to bound, which is at
// most 1.
Result<double> CompareElements(const TensorData& actual, const TensorData& expected,
                               const Tolerance& tolerance);

// Returns the Euclidean distance between two tensors of floats, as a fraction of the norm of
// `expected`. Their types may differ. Fails unless their shapes, NaNs and infinities are the same.
Result<double> RelativeDistance(const TensorData& actual, const TensorData& expected);

// Holds all elements to one bound: `tolerance` times the largest finite expected magnitude. Returns
// the largest difference as a fraction of that magnitude.
Result<double> Compare(const TensorData& actual, const TensorData& expected, double tolerance);

}  // namespace granary
