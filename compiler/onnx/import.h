// Reads an ONNX model into the graph IR, spelling each operator in primitives.
//
// Initializers and Constant nodes become weights, which share the mapped model file and keep it
// open. A value is read only where an operator gives it a structural role, such as a shape or an
// axis. Every error starts with the path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "compiler/onnx/file/external_data.h"
#include "ir/graph/graph.h"
#include "ir/tensor_data.h"
#include "support/error.h"
#include "support/input_files.h"

namespace granary {

// The extents that --dim fixes. A dimension without a name is called INPUT:AXIS, as in "x:0".
using FixedDims = std::map<std::string, int64_t>;

// The inputs that --bind turns into constants.
using BoundInputs = std::map<std::string, TensorData>;

// The C function that --extern gives each operator, which is spelled TYPE or DOMAIN.TYPE.
using ExternSymbols = std::map<std::string, std::string>;

struct ImportedModel {
  // Its parameters are the inputs that have no initializer and are not bound, in order, with their
  // names as origins. Each of their extents is a constant or a variable.
  Function function;
  std::vector<std::string> output_names;
  std::map<std::string, Expr> dims;  // The variable or the fixed extent of each, by its name.
  InputFiles files;  // Whoever reads the weights must then check that these are unchanged.
};

// A path that ends in .onnxtxt is read as ONNX's text format. A dimension that is not fixed
// becomes a variable. The options may name only what the model has.
Result<ImportedModel> ImportOnnx(const std::filesystem::path& path, const FixedDims& dims = {},
                                 const BoundInputs& bound = {}, const ExternSymbols& externs = {},
                                 const DeclaredData& declared = {});

// A message for each node, input or output that ImportOnnx would refuse; none if the model imports.
// Where an earlier problem hides the type of a node's input, only its operator is checked. Fails if
// the file is not a readable model.
Result<std::vector<Error>> CheckOnnx(const std::filesystem::path& path, const FixedDims& dims = {},
                                     const BoundInputs& bound = {},
                                     const ExternSymbols& externs = {},
                                     const DeclaredData& declared = {});

// Makes a model's files known to OutputGuard ahead of its import, as far as it can be read.
void NoteModelFiles(const std::filesystem::path& path);

}  // namespace granary
