// Imports a node as a call to the user's own C function, for --extern.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/file/model.h"

namespace granary::onnx_import {

// Adds a call to `symbol`, and returns the value of each named output by its position. `results`
// gives those outputs' types. An omitted input is passed as an empty vector, and each attribute as
// a weight. Fails if `symbol` is not a C identifier, or if an attribute cannot be made a tensor.
Result<std::map<size_t, frontend::Value>> CallExtern(
    frontend::GraphBuilder& builder, const std::string& symbol, const ModelNode& node,
    const std::vector<std::optional<frontend::Value>>& inputs,
    const std::map<size_t, StructInfo>& results);

// Returns the type that `graph` declares for the value `name`. Fails if there is none, or if it
// names a dimension that is not in `extents`.
Result<StructInfo> DeclaredType(const ModelGraph& graph, const std::string& name,
                                const std::map<std::string, Expr>& extents);

// Reads the list of types that may follow an extern's symbol. One is `like(input0)`, `i32(input0)`
// for that input's shape, or `f32[2 * input0.1, batch]`, whose `batch` is one of `extents`.
Result<std::vector<StructInfo>> ReadOutputTypes(
    std::string_view text, const std::vector<std::optional<frontend::Value>>& inputs,
    const std::map<std::string, Expr>& extents);

}  // namespace granary::onnx_import
