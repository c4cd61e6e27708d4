// Recognises attention that an exporter has decomposed into simpler operators.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Replaces softmax(q k * scale + bias) v by one node, looking through implicit roundings. The scale
// and the bias are optional, and the scale stays an input, so its value is not read.
Function RecognizeAttention(Function function);

}  // namespace granary
