// Recognises the reductions that are worth a register tile: sums of products in which one factor
// is shared by neighbouring columns. Matmul and dense or grouped convolution are; depthwise is not.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/tensor/program.h"

namespace granary {

struct MatrixProduct {
  Expr left;            // A load.
  Expr right;           // The load that runs along the columns, which are the last axis.
  int64_t group_width;  // How many neighbouring columns share the other factor.
};

std::optional<MatrixProduct> AsMatrixProduct(const Operation& operation);

}  // namespace granary
