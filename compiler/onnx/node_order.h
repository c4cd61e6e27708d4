#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/onnx/file/model.h"

namespace granary::onnx_import {

// The nodes, each after those whose outputs it or its bodies read. ONNX demands that order of a
// file, but converters break it and runtimes do not mind. Nodes that are in order stay so, and a
// cycle is left for the importer to meet. A name that `is_defined` already needs no node.
std::vector<const ModelNode*> InTopologicalOrder(
    const std::vector<ModelNode>& nodes, const std::function<bool(const std::string&)>& is_defined);

}  // namespace granary::onnx_import
