// The text form of the loop IR. A kernel lists its parameters and then its results:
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
// A kernel with symbolic extents lists them first, as in `kernel[n](f32 x[n * 4])`. An allocation
// starts with its memory, as in `registers f32 sums[8]`.
#pragma once

#include <string>
#include <string_view>

#include "ir/expr/text.h"
#include "ir/loops/loops.h"

namespace granary {

std::string Print(const LoopKernel& kernel);
// Fails if the text is malformed, or if the kernel does not pass Verify.
Result<LoopKernel> ParseLoopKernel(std::string_view text);

// These print and read one block with its braces, and do not verify it. `types` gives the types of
// the buffers that are defined outside it.
std::string Print(const Block& block);
Result<Block> ReadBlock(TokenReader& reader, const NameTypes& types);

}  // namespace granary
