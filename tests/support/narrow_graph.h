// Seeded graphs with one product or gather of narrow weights, in each format that stays narrow.
#pragma once

#include <cstdint>

#include "tests/support/random_graph.h"

namespace granary {

// The sizes are often odd, with partial blocks. The codes are often extreme, and the scales include
// negative ones and zeros. With `has_views`, the weights are transposed, as models hold them.
//
// Where a product may quantise its activations, they are multiples of a step that it will find, or
// zeros, so quantising them changes nothing.
RandomGraph MakeNarrowGraph(uint32_t seed, bool has_views);

}  // namespace granary
