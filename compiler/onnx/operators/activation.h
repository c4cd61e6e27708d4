// The activation functions that other operators, such as the recurrent layers, also use. Each has
// the formula of the ONNX operator of its name.
#pragma once

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

Result<Value> Elu(const Result<Value>& x, double alpha);
Result<Value> HardSigmoid(const Result<Value>& x, double alpha, double beta);
Result<Value> HardSwish(const Result<Value>& x);
Result<Value> LeakyRelu(const Result<Value>& x, double alpha);
// Returns log(1 + x) for a finite x above -1, and stays accurate where x is tiny.
Result<Value> Log1p(const Result<Value>& x);
Result<Value> Softplus(const Result<Value>& x);
Result<Value> Softsign(const Result<Value>& x);
Result<Value> Swish(const Result<Value>& x, double alpha);

}  // namespace granary::onnx_import
