// Spells a node as a call of the user's own function.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/file/model.h"

namespace granary::onnx_import {

// An input that is left out becomes an empty vector, and each attribute a weight. `results` has the
// type of each output that has a name, by its position. Fails if `symbol` is no C identifier.
Result<std::map<size_t, Value>> CallExtern(GraphBuilder& builder, const std::string& symbol,
                                           const ModelNode& node,
                                           const std::vector<std::optional<Value>>& inputs,
                                           const std::map<size_t, StructInfo>& results);

// What `graph` says of a value. Its named dimensions must be among `extents`.
Result<StructInfo> DeclaredType(const ModelGraph& graph, const std::string& name,
                                const std::map<std::string, Expr>& extents);

}  // namespace granary::onnx_import
