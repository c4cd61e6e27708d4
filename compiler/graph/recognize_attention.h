#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Finds softmax(q k * scale + bias) v. The scale, whose value is not read, moves onto q.
Function RecognizeAttention(Function function);

}  // namespace granary
