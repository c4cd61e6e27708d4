// The formulas that are both operators and activations of a recurrent layer.
#pragma once

#include "compiler/onnx/builder.h"
#include "support/error.h"

namespace granary::onnx_import {

Result<Value> Elu(const Result<Value>& x, double alpha);
Result<Value> HardSigmoid(const Result<Value>& x, double alpha, double beta);
Result<Value> LeakyRelu(const Result<Value>& x, double alpha);
Result<Value> Softplus(const Result<Value>& x);
Result<Value> Softsign(const Result<Value>& x);

}  // namespace granary::onnx_import
