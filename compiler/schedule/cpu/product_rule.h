// The part of the tiling rule for a matrix product: its register tile, its dot products, how narrow
// weights are prepared, and how it is blocked for the caches.
#pragma once

#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/nest_probe.h"
#include "compiler/schedule/cpu/tiling_rule.h"

namespace granary {

// `product` is the probe's first reduction, whose columns must be the nest's last free axis.
TilingChoice TileMatrixProduct(const Stages& stages, const NestProbe& probe,
                               const MatrixProduct& product, const Target& target);

}  // namespace granary
