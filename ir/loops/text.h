// The loop IR as text. Parsing verifies.
//
//   kernel(f32 x[64]) (f32 y[64]) {
//     parallel t < 4 {
//       vector l < 16 {
//         let v0 = x[l + t * 16]
//         y[l + t * 16] = v0 * v0
//       }
//     }
//   }
//
// A kernel with symbolic extents lists them first, as in `kernel[n](f32 x[n * 4])`.
#pragma once

#include <string>
#include <string_view>

#include "ir/expr/text.h"
#include "ir/loops/loops.h"

namespace granary {

std::string Print(const LoopKernel& kernel);
Result<LoopKernel> ParseLoopKernel(std::string_view text);

// A block alone, with its braces, which is not verified. `types` has the buffers around it.
std::string Print(const Block& block);
Result<Block> ReadBlock(TokenReader& reader, const NameTypes& types);

}  // namespace granary
