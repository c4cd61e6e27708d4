// Recognises attention that an exporter has decomposed into simpler operators.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Replaces softmax(q k * scale + bias) v by one node. The scale and the bias are optional, and the
// scale stays an input, so its value is not read. The scores may also be capped by a tanh, and
// masked by a select. The batch axes may broadcast, and the pattern looks through implicit
// roundings and through reshapes of those axes. Nothing else may read the scores.
Function RecognizeAttention(Function function);

}  // namespace granary
