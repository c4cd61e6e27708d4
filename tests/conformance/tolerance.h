// Compares tensors as ONNX's own test runner does, with a bound for each element that depends on
// its expected value.
#pragma once

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::conformance {

// The defaults are ONNX's, for the cases that ask for no other.
struct CaseTolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

// Types and shapes must be equal, and so must NaN, infinities, integers and bools. Fails with the
// first element that is off.
Status CheckClose(const TensorData& actual, const TensorData& expected,
                  CaseTolerance tolerance = {});

}  // namespace granary::conformance
