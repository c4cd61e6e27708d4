// Sorts a graph's nodes topologically. ONNX requires that order of a file, but some converters
// break it and runtimes accept their models.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/onnx/file/model.h"

namespace granary::onnx_import {

// Returns pointers to `nodes`, each after the nodes whose outputs it or its bodies read. Nodes that
// are already in order stay so, and a cycle is left for the importer to report. A name for which
// `is_defined` is true needs no producer.
std::vector<const ModelNode*> InTopologicalOrder(
    const std::vector<ModelNode>& nodes, const std::function<bool(const std::string&)>& is_defined);

}  // namespace granary::onnx_import
