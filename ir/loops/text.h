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
#pragma once

#include <string>
#include <string_view>

#include "ir/loops/loops.h"

namespace granary {

std::string Print(const LoopKernel& kernel);
Result<LoopKernel> ParseLoopKernel(std::string_view text);

}  // namespace granary
