// Takes the work that depends only on weights and constants out of a model.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// A function without weights, whose constants have one element, and where its arguments come from.
struct LiftedPart {
  struct Source {
    enum class Kind : uint8_t {
      kInput,    // `index` counts the original function's parameters.
      kStored,   // `index` is a node of the stored function.
      kDerived,  // `index` counts the results of LiftedFunction::setup.
    };

    Kind kind;
    size_t index;
  };

  Function function;
  // One for each parameter. Every use of a lifted value has its own parameter, so that a kernel is
  // the same whether or not an exporter merged equal weights.
  std::vector<Source> sources;
};

struct LiftedFunction {
  LiftedPart setup;  // The lifted work that is not stored. It runs once, at load.
  LiftedPart run;  // Has the function's results and effects, and its parameters before all others.
};

// A body runs only perhaps, so what could fault stays in it.
enum class Runs : uint8_t { kAlways, kPerhaps };

// What has a symbolic extent stays in the function, and its bodies are left as they are.
//
// Appends to `stored` what the driver streams into the weights file; it has no parameters or
// results. Its nodes are weights, constants, transposes, slices, pads, casts, and sums,
// differences, products, quotients and square roots of floats; products of a narrow constant f32
// matrix with anything; and reshapes, of a weight or constant or else of unit axes only. Unfolded
// into a tree, each node is small, and its value is not much larger than its leaves.
LiftedFunction LiftWeights(const Function& function, Runs runs, Function& stored);

}  // namespace granary
