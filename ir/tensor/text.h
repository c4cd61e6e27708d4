// The text form of tensor expressions, with one operation on each line:
//
//   symbolic [n]
//   f32 a[i0 < n, i1 < 8]
//   f32 b[i0 < 8, i1 < 2]
//   f32 product[i0 < n, i1 < 2] = reduce add[k0 < 8] a[i0, k0] * b[k0, i1]
//   f32 relu[i0 < n, i1 < 2] = max(product[i0, i1], 0_f32)
//   return [relu]
//
// A placeholder has no `=`. A hybrid operation (see program.h) has a block of the loop IR after it,
// perhaps following its algorithm, as in `computes scatter[rows, updates, x] along 0 with add`.
// A sum with softmax weights gives its logit, then those other parts that it has, and then its
// term:
//
//   f32 y[i0 < n, i1 < 2] = reduce softmax[k0 < 8](a[i0, k0]) end(i0 + 1) zeroes_nan of b[k0, i1]
#pragma once

#include <string>
#include <string_view>

#include "ir/tensor/program.h"

namespace granary {

std::string Print(const TensorProgram& program);
// Fails if the text is malformed, or if the program does not pass Verify.
Result<TensorProgram> ParseProgram(std::string_view text);

}  // namespace granary
