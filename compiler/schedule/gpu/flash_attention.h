// What the rules need to know about FlashAttention. build_gpu_loops.h declares its loop builder.
#pragma once

#include "compiler/schedule/common/attention_view.h"
#include "ir/dtype.h"

namespace granary {

inline constexpr int64_t kRowsPerWarp = 16;

// Returns the narrowest type that holds the queries, keys and values exactly.
DType FactorType(const AttentionView& view);

}  // namespace granary
