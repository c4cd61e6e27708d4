// Runs a few lines of ONNX text through the importer and the interpreter, for tests of operators.
#pragma once

#include <string>
#include <string_view>

namespace granary {

// Inputs that the model is given only when it runs.
struct RunTimeInputs {
  std::string declared;  // As in "float[n] x".
  std::string values;    // As in "float[2] x = {1, 2}".
};

// The value of y, as in "f32[2] 0.5 1". Otherwise "refused: " or "fails: ", and then the message
// with which the import or the run ends. `functions` may define those of the domain "local".
std::string Y(int opset, std::string_view initializers, std::string_view nodes,
              const RunTimeInputs& inputs = {}, std::string_view functions = "");

// Joins two lists of initializers.
std::string With(std::string_view first, std::string_view more);

}  // namespace granary
