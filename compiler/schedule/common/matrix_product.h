// Recognises the reductions that can be scheduled as a GEMM. They are sums of products of two
// loads, the *factors*, of which the left one is the same for adjacent columns. That holds for a
// matmul and for a dense or grouped convolution. A depthwise one has groups of a single column.
// In a quantised matmul each term is instead a scaled dot product.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/tensor/program.h"

namespace granary {

struct MatrixProduct {
  Expr left;            // The load of the left factor, without any cast.
  Expr right;           // The same for the right factor, whose last index is the column.
  int64_t group_width;  // How many adjacent columns share the left factor.
  // How many products one term holds. If there are several, the factors are those of the first.
  int64_t products_per_term = 1;
};

// The columns are the operation's last axis. Returns nothing if it has another form.
std::optional<MatrixProduct> AsMatrixProduct(const Operation& operation);

// Returns a factor of `product` for one term and the next few along its last reduction axis.
std::vector<Expr> ConsecutiveTerms(const Operation& product, const Expr& factor, int64_t count);

// Returns whether a stage only widens parameters that are smaller than itself, as one that decodes
// quantised or 16-bit weights does.
bool DecodesParameters(const Stages& stages, size_t stage);

// Returns the parameters from which the product `stage` reads rows of adjacent columns, itself or
// through inline stages. The first one is the right factor, or holds its codes.
std::vector<size_t> ColumnParameters(const Stages& stages, size_t stage);

// Returns the dot product in a reduction's term, which only that of a quantised product has.
std::optional<Expr> DotIn(const Expr& term);

}  // namespace granary
