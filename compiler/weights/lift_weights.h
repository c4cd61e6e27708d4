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
    kDerived,  // `index` counts the results of the same LiftedFunction's setup.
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

// The model's main function or one control-flow body, split by when its nodes run.
struct LiftedFunction {
  std::string owner;   // The origin of the if or loop whose body it is, and empty for main.
  LiftedModule setup;  // The lifted work that is not stored. It runs once, at load.
  LiftedModule run;    // The rest, with the function's effects and results.
};

struct LiftedModel {
  // The values that WriteWeights can stream into the weights file. The function has no parameters
  // or results, and its nodes are limited to:
  //   - weights, constants, transposes, slices, pads, casts, bit casts and dequantisations;
  //   - sums, differences, products, quotients and square roots of floats;
  //   - matrix products whose left factor is a constant f32 matrix with few columns;
  //   - reshapes of a weight, a constant or a vector, and those that only add or remove unit axes.
  // The expression tree of each node is small, and its value is not much larger than its leaves.
  Function stored;
  // Main and then the bodies, in pre-order: a walk of main's nodes that descends into each call and
  // each body meets them in this order. An if or a loop still holds its bodies as they were before
  // lifting, but only for their types.
  std::vector<LiftedFunction> functions;
};

// Splits `main`, which must hold no calls, and each body in it. A node that mentions a symbolic
// variable is never lifted. Nor is a node of a body that can fault, since the body may never run.
LiftedModel LiftWeights(const Function& main);

}  // namespace granary
