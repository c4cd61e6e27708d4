// One pass over a model, under assumptions that may turn out to be wrong. settle.h makes as many
// attempts as it takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "compiler/frontend/namesakes.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/import.h"
#include "compiler/onnx/operators/guesses.h"
#include "compiler/onnx/state_pairs.h"

namespace granary::onnx_import {

// What the user asks for. `dims` and `bound` must already have been checked against the model.
struct ImportRequest {
  const Model& model;
  const FixedDims& dims;
  const BoundInputs& bound;
  const ExternSymbols& externs;
  std::span<const StatePair> state;  // These inputs and outputs are to come last.
};

struct Attempt {
  // If there are problems, its function has only the parameters and the effects.
  ImportedModel imported;
  std::vector<ImportProblem> problems;
  Guesses guesses;
  int64_t nodes = 0;                 // How many of the model's nodes were imported.
  int64_t nodes_before_problem = 0;  // How many of them came before the first problem.
  size_t asked_before_problem = 0;
};

// Continues after each error, in order to report them all.
Attempt AttemptImport(const ImportRequest& request, const frontend::MergedNamesakes& namesakes,
                      std::map<std::string, size_t> answers);

}  // namespace granary::onnx_import
