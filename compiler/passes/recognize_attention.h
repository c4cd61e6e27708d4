#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Finds softmax(q k * scale + bias) v, through implicit roundings. It does not read the scale.
Function RecognizeAttention(Function function);

}  // namespace granary
