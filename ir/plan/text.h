// The plan IR as text. Parsing what was printed gives the same plan, and both take linear time.
//
//   plan {
//     input "x" f32[n, 8]
//     output "y" f32[n, 4]
//     memory weights_bytes=192 derived_bytes=64 block_count=1
//     setup {
//       call 0 (weights+128, derived+0) "scale"
//     }
//     run {
//       reserve (block[0]) [n * 16] "layer"
//       call 1 (input[0], weights+0, block[0]) [n] "layer"
//       call 2 (block[0], derived+0, output[0]) [n] "softmax"
//     }
//   }
//
// A step is its action, the number of its kernel or extern, its (arguments), its [values], its
// origin, and its bodies in braces with `else` between them. An argument is a numbered port or
// block, as in `input[0]`, or an offset in bytes, as in `arena+128`. Whatever is empty is left out,
// and so is a size of zero. Externs are declared after `memory`, and numbered from 0:
//
//   extern "my_scale" (f32 rank 2, f32 rank 0, f32 rank 2) inputs=1 attributes=["factor"]
//
// The state comes after the outputs. `from` gives its initial shape, and only a cache `grows_to`:
//
//   state "past" f32[p, 8] from [0, 8] grows_to "present" f32[n + p, 8]
//   state "h" f32[4] from [4] becomes "next_h" f32[4]
#pragma once

#include <string>
#include <string_view>

#include "ir/plan/plan.h"
#include "support/error.h"

namespace granary {

// Prints any plan, whether or not it would pass Verify.
std::string Print(const Plan& plan);

// Fails on a syntax error, with its line, and on a plan that does not pass Verify.
Result<Plan> ParsePlan(std::string_view text);

}  // namespace granary
