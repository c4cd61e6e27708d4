// Recognises the reductions that can be scheduled as a GEMM. They are sums of products of two
// loads, the *factors*, of which the left one is the same for adjacent columns. That holds for a
// matmul and for a dense or grouped convolution. A depthwise one has groups of a single column.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/tensor/program.h"

namespace granary {

struct MatrixProduct {
  Expr left;            // The load of the left factor, without any cast.
  Expr right;           // The same for the right factor, whose last index is the column.
  int64_t group_width;  // How many adjacent columns share the left factor.
};

// The columns are the operation's last axis. Returns nothing if it has another form.
std::optional<MatrixProduct> AsMatrixProduct(const Operation& operation);

}  // namespace granary
