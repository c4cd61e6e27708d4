// The few elementwise operations that the driver does itself, on dense runs of elements. Each is
// correctly rounded, so the result depends on no library and no host.
#pragma once

#include <cstdint>
#include <span>

#include "ir/dtype.h"
#include "ir/graph/op.h"

namespace granary {

// left = left `op` right, for floats and + - * /. A square root ignores `right`.
void ApplyInPlace(Op op, DType dtype, char* left, const char* right, int64_t count);

// Of row-major f32s, where `left` has `depth` columns. The terms are added in order, in f64.
void MultiplyMatrices(std::span<const float> left, int64_t depth, const char* right,
                      int64_t columns, char* into);

void ConvertElements(DType from_type, const char* from, DType into_type, char* into, int64_t count);

}  // namespace granary
