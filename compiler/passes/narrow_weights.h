// Passes that keep weights as narrow in memory as they are in the model, or narrower.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Defers the decoding of each weight that a matmul or a dense or grouped conv multiplies by, so
// that the product's kernel reads the narrow form. A gather picks from the narrow table, and
// decodes only what it picked. Where the model admits it, a matmul becomes a quantized_matmul.
Function KeepWeightsNarrow(Function function);
// Does the same, but makes no quantized_matmul.
Function DecodeWeightsInKernels(Function function);

// These round the f32 weights of those same products and tables to 16 bits.
Function RoundWeightsToF16(Function function);
Function RoundWeightsToBf16(Function function);

}  // namespace granary
