// A vector loop that reads across the rows of a matrix needs one load for each lane. If the loop
// around it walks along those rows, the whole tile can be read with vector loads instead, and
// transposed with shuffles.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <optional>

#include "compiler/codegen/common/expr_emitter.h"
#include "ir/loops/loops.h"

namespace granary {

// Emits code that transposes each such tile of `loop` onto the stack, and returns the loop that
// reads them there. Returns nothing, and emits nothing, if it has none.
std::optional<For> TransposeLoads(const For& loop, llvm::IRBuilder<>& builder, ExprEmitter& exprs);

}  // namespace granary
