// The caches in which decoders keep their keys and values. Each is [batch, heads, rows, size].
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

using PastState = std::array<Value, 2>;  // The keys, and then the values.

// Returns the inputs past_key and past_value, which start at `index`, unless both are omitted.
Result<std::optional<PastState>> ReadPast(NodeReader& node, size_t index);

// Returns `cache` followed by `rows`. Both may have more axes before the batch.
Result<Value> GrowCache(const Result<Value>& cache, const Value& rows);

// Returns `cache` with `rows` in place of its own from `starts` on, which is an i64 scalar or has
// shape [batch, 1, 1, 1]. The run fails if they do not fit.
Result<Value> WriteToCache(const Result<Value>& cache, const Value& rows,
                           const Result<Value>& starts);

}  // namespace granary::onnx_import
