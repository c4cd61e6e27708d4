// `granary-trees` serves the default cost model as a plug-in, on standard input and output.

#include <iostream>

#include "compiler/tune/cost/boosted_trees.h"
#include "compiler/tune/cost/plug_in.h"

int main() {
  std::ios::sync_with_stdio(false);
  granary::ServeCostModel(*granary::MakeBoostedTrees(), std::cin, std::cout);
}
