// The parts of the normalisation operators that those of other domains also use.
#pragma once

#include <cstdint>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Gives `x` zero mean and unit variance over `axis` and the later axes.
Result<Value> Standardize(const Result<Value>& x, int64_t axis, double epsilon);
// Does the same for each of `groups` runs of channels, and returns [batch, groups, the rest].
Result<Value> StandardizeGroups(const Value& x, int64_t groups, double epsilon);

// Returns 1 / sqrt(mean(x * x) + epsilon) over `axis` and the later axes, which keep extent 1.
Result<Value> InverseRms(const Result<Value>& x, int64_t axis, double epsilon);

Result<Value> ImportRmsNormalization(NodeReader& node);

}  // namespace granary::onnx_import
