// Provides small networks as text for WriteTestModel, and edits that keep what they compute.
#pragma once

#include <string>
#include <string_view>

namespace granary {

// Puts the standard opset in front of a graph.
std::string ModelOf(std::string_view graph);

// Returns a small ResNet: a stem, a block with a projection, `blocks` equal blocks, and a
// classifier.
std::string ResidualCnn(int blocks = 2, int classes = 10);

// Returns one encoder layer, with attention and GELU decomposed as exporters write them.
std::string TransformerLayer();

// These two edit the networks above, whose tensors' names start with w_, p_ or v_.
std::string RenameTensors(std::string_view model);
std::string ReorderNodes(std::string_view model);

}  // namespace granary
