#pragma once

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/gpu/product_view.h"
#include "compiler/target/target.h"

namespace granary {

// The tile and the splits that a small model of the GPU finds fastest. `dtype` is the slabs'.
ByProductTiles ChooseProductTiles(const ProductView& view, DType dtype, bool uses_tensor_cores,
                                  const Target& target);

}  // namespace granary
