// The formulas that are operators, and also parts of others, such as a recurrent layer.
#pragma once

#include "compiler/frontend/graph_builder.h"
#include "support/error.h"

namespace granary::onnx_import {

Result<Value> Elu(const Result<Value>& x, double alpha);
Result<Value> HardSigmoid(const Result<Value>& x, double alpha, double beta);
Result<Value> LeakyRelu(const Result<Value>& x, double alpha);
// log(1 + x) of a finite x above -1, with all its digits where x is tiny.
Result<Value> Log1p(const Result<Value>& x);
Result<Value> Softplus(const Result<Value>& x);
Result<Value> Softsign(const Result<Value>& x);

}  // namespace granary::onnx_import
