// Computes 3x3 convolutions on a CPU by Winograd's algorithm, with a guard on its accuracy.
//
// The rounding error of a direct convolution scales with the inputs in an output's window.
// Winograd's scales with all those in its tile. An output is therefore trusted only if
//
//   - its tile and its filter are finite, and small enough for no transform to overflow,
//   - its tile's norm is within a small factor of its window's, so that both errors are alike, and
//   - it is well above the error, so that an exact zero does not become noise of either sign.
//
// Any other output is computed directly, at run time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "ir/graph/graph.h"

namespace granary {

class Rewriter;

// The ways to compute one convolution. Each is a *step*, the side of a tile of outputs, and a step
// of 1 stands for the direct algorithm.
struct WinogradSteps {
  std::string shapes;  // Describes the convolution without any name from the model.
  std::string origin;
  std::map<int64_t, double> costs;  // In multiply-adds, as a cost model estimates them.

  int64_t Cheapest() const;
};

// Rewrites each dense 3x3 convolution with a fixed filter, if `choose` returns a step above 1, as
// into_tiles, one matrix product for each point of a tile, and from_tiles. The filter is
// transformed too, and grows by up to four times.
Function UseWinograd(Function function, const std::function<int64_t(const WinogradSteps&)>& choose =
                                            &WinogradSteps::Cheapest);

// Rewrites one such convolution, with tiles of `step` by `step` outputs. `step` is 2 or 4.
NodeId ConvolveInTiles(Rewriter& graph, const Node& conv, int64_t step);

}  // namespace granary
