// Runs a few lines of ONNX text through the importer and the interpreter, for tests of operators.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph/graph.h"

namespace granary {

// Inputs that the model is given only when it runs.
struct RunTimeInputs {
  std::string declared;  // As in "float[n] x".
  std::string values;    // As in "float[2] x = {1, 2}".
};

// Imports and interprets a graph, and returns its output y as text, such as "f32[2] 0.5 1". If the
// import fails, it returns "refused: " and the message, and if the run fails, "fails: " and the
// message. `functions` may define functions of the domain "local".
std::string Y(int opset, std::string_view initializers, std::string_view nodes,
              const RunTimeInputs& inputs = {}, std::string_view functions = "");

// Imports a graph, such as "(float[n] x) => (y) { y = Neg(x) }", which must succeed.
Function Imported(std::string_view graph);

// Joins two lists of initializers.
std::string With(std::string_view first, std::string_view more);

}  // namespace granary
