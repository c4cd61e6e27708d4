// The matrix products that the standard, the fused and the quantised operators share.
#pragma once

#include <functional>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Multiplies as numpy.matmul does. A vector is treated as a row on the left and as a column on the
// right, and the result does not have the added axis.
Result<Value> MatMul(const Value& a, const Value& b);
// Does the same, but calls `multiply` for the product of the two matrices.
Result<Value> MatMul(const Value& a, const Value& b,
                     const std::function<Result<Value>(const Value&, const Value&)>& multiply);

// Multiplies `x` by `factor`, and adds no node if that is 1.
Result<Value> Scale(const Result<Value>& x, double factor);

// Computes a Gemm from the inputs and attributes of `node`. Unless it `broadcasts`, the bias must
// have the shape of the product.
Result<Value> Gemm(NodeReader& node, bool broadcasts);

}  // namespace granary::onnx_import
