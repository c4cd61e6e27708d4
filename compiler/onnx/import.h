// Imports an ONNX model into the graph IR, expanding each operator into primitives. To add an
// operator, see operators/operators.h.
//
// Initializers and Constant nodes become weights, which share the mapped model file and keep it
// open. A weight's elements are read only where they decide the graph's structure, as a shape or an
// axis does. Every error starts with the model's path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/onnx/file/external_data.h"
#include "ir/graph/graph.h"
#include "ir/graph/model_metadata.h"
#include "ir/graph/state_tensor.h"
#include "ir/tensor_data.h"
#include "support/error.h"
#include "support/input_files.h"

namespace granary {

// The extents that --dim fixes. A dimension without a name is called INPUT:AXIS, as in "x:0".
using FixedDims = std::map<std::string, int64_t>;

// The inputs that --bind turns into constants.
using BoundInputs = std::map<std::string, TensorData>;

// The C function that --extern assigns to each operator, whose key is TYPE or DOMAIN.TYPE. A colon
// and the types of the outputs may follow the symbol.
using ExternSymbols = std::map<std::string, std::string>;

// What --state and --last-position make of the model's inputs and outputs.
struct PortOptions {
  // Maps a pattern for inputs to one for the outputs that are their next values.
  std::map<std::string, std::string> state;
  std::set<std::string> last_position;  // The names of outputs.
};

struct ImportedModel {
  // Its parameters are the inputs that have no initializer and are not bound, in order, with their
  // names as origins. Each of their extents is a constant or a variable. The state's inputs and
  // outputs come after the others.
  Function function;
  std::vector<std::string> output_names;
  // Maps each dimension's name to its fixed extent, or to the variable of each axis that has it.
  std::multimap<std::string, Expr> dims;
  InputFiles files;  // Whoever reads the weights must then check that these are unchanged.
  std::vector<StateTensor> state;
  ModelMetadata metadata;
};

// One reason why a model cannot be imported.
struct ImportProblem {
  std::string Message() const { return place.empty() ? cause : Format("{}: {}", place, cause); }

  std::string cause;
  std::string place;  // The node, input or output. It is empty for the model as a whole.
  std::string op;     // The node's operator, with its domain.
};

// Imports the model, or fails with its first problem. A path that ends in .onnxtxt is read as
// ONNX's text format. A dimension that is not fixed becomes a symbolic variable. It is an error for
// `dims`, `bound`, `externs` or `ports` to name something that the model does not have.
Result<ImportedModel> ImportOnnx(const std::filesystem::path& path, const FixedDims& dims = {},
                                 const BoundInputs& bound = {}, const ExternSymbols& externs = {},
                                 const DeclaredData& declared = {}, const PortOptions& ports = {});

// Returns a problem for each node, input or output that ImportOnnx would refuse, and none if the
// model imports. Where an earlier problem hides the type of a node's input, only its operator is
// checked. Fails if the file is not a readable model.
Result<std::vector<ImportProblem>> CheckOnnx(const std::filesystem::path& path,
                                             const FixedDims& dims = {},
                                             const BoundInputs& bound = {},
                                             const ExternSymbols& externs = {},
                                             const DeclaredData& declared = {},
                                             const PortOptions& ports = {});

// Registers a model's files with OutputGuard before it is imported, so that no output overwrites
// them. A model that cannot be read is not an error here.
void NoteModelFiles(const std::filesystem::path& path);

// Returns the names of the inputs that have no initializer, in order, without importing the model.
// A data set's input_K.pb files are numbered in this order.
Result<std::vector<std::string>> ReadInputNames(const std::filesystem::path& model);

}  // namespace granary
