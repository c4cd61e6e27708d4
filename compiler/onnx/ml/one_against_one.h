// A support vector machine tells several classes apart with one classifier for each pair of them,
// as LIBSVM does. A matrix [rows, pairs] lists the pairs in the order (0, 1), (0, 2), ... (1, 2).
#pragma once

#include <cstdint>

#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/node_reader.h"

namespace granary::onnx_import {

// Returns each pair's decision value, without its intercept. `kernels` is [rows, vectors], where
// the vectors are grouped by class, and `counts` has the size of each group. `coefficients`
// [classes - 1, vectors] weighs each vector against each of the other classes.
Result<Value> PairwiseDecisions(const Value& kernels, const Value& coefficients,
                                const Ints& counts);

// Returns [rows, classes]: how many of its pairs each class wins. The first class of a pair wins if
// the decision value is positive.
Result<Value> CountWins(const Value& decisions, int64_t classes);

// Returns the probabilities [rows, classes] that best fit `chances`, which are those of the first
// class of each pair.
Result<Value> CouplePairs(const Value& chances, int64_t classes);

}  // namespace granary::onnx_import
