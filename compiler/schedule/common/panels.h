#pragma once

#include <cstdint>

#include "ir/tensor_data.h"

namespace granary {

// A tensor that is in memory, flat, in the layout that Variant describes.
TensorData InPanels(const TensorData& tensor, int64_t width);

}  // namespace granary
