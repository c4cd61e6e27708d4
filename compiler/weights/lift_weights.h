// Lifts the work that depends only on weights and constants out of a model, so that it is done once
// and not in every run: at compile time, while the weights file is written, or else at load.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Says where the argument for one parameter of a lifted module comes from.
struct ArgumentSource {
  enum class Kind : uint8_t {
    kInput,    // `index` counts the parameters of the function before lifting.
    kStored,   // `index` is a node of LiftedModel::stored.
    kDerived,  // `index` counts the results of LiftedModel::setup.
  };

  Kind kind;
  size_t index;
};

// A module that holds no weights, and whose constants each have one element. LiftWeights fills in
// only its main function. Partitioning and fusion then move main's nodes into callees.
struct LiftedModule {
  Module module;
  // One for each parameter of main, with the inputs first. Each use of a lifted value has its own
  // parameter, so that a kernel is the same whether or not an exporter merged equal weights.
  std::vector<ArgumentSource> arguments;

  // Counts the arguments of kind kInput.
  size_t InputCount() const;
};

// What is left of the model's main function or of one control-flow body.
struct LiftedFunction {
  std::string owner;  // The origin of the if or loop whose body it is, and empty for main.
  LiftedModule run;
};

struct LiftedModel {
  // The values that WriteWeights can stream into the weights file. The function has no parameters
  // or results, and its nodes are limited to:
  //   - weights, constants, transposes, slices, concatenations and pads;
  //   - casts, bit casts, centers and dequantisations;
  //   - the bitwise operations that pack codes into bytes;
  //   - sums, differences, products, quotients and square roots of floats;
  //   - reshapes of a weight, a constant or a vector, and those that only add or remove unit axes.
  // The expression tree of each node is small. weight_graph.h says which values are left out.
  Function stored;
  // The other lifted work, which runs once, at load. The planner fuses it, since only the planner
  // knows in which layouts its results are needed.
  LiftedModule setup;
  // Main and then the bodies, in pre-order: a walk of main's nodes that descends into each call and
  // each body meets them in this order. An if or a loop still holds its bodies as they were before
  // lifting, but only for their types.
  std::vector<LiftedFunction> functions;
};

// Splits `main`, which must hold no calls, and each body in it. A node that mentions a symbolic
// variable, or is deferred, is never lifted. Nor is a node of a body that can fault, since the body
// may never run.
LiftedModel LiftWeights(const Function& main);

}  // namespace granary
