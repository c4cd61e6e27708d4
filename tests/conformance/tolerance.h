// The comparison that ONNX's own test runner makes, which holds each element to its own size.
#pragma once

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::conformance {

// The defaults are ONNX's, for the cases that ask for no other.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

// Types and shapes must be equal, and so must NaN, infinities, integers and bools. Fails with the
// first element that is off.
Status CheckClose(const TensorData& actual, const TensorData& expected, Tolerance tolerance = {});

}  // namespace granary::conformance
