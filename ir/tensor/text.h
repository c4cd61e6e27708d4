// Tensor expressions as text. Parsing verifies.
//
//   symbolic [n]
//   f32 a[i0 < n, i1 < 8]
//   f32 b[i0 < 8, i1 < 2]
//   f32 product[i0 < n, i1 < 2] = reduce add[k0 < 8] a[i0, k0] * b[k0, i1]
//   f32 relu[i0 < n, i1 < 2] = max(product[i0, i1], 0_f32)
//   return [relu]
//
// A hybrid has a block of loops in braces after its `=`.
#pragma once

#include <string>
#include <string_view>

#include "ir/tensor/program.h"

namespace granary {

std::string Print(const TensorProgram& program);
Result<TensorProgram> ParseProgram(std::string_view text);

}  // namespace granary
