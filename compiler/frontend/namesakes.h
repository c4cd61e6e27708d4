// *Namesakes* are the variables of input axes that the model gives one name, as described in
// ir/expr/dimension_name.h. The name is a hint: they must agree only where an operator that runs
// combines them. Those that must agree in every run can share a variable, which gives simpler
// shapes, and so better kernels.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph/graph.h"

namespace granary::frontend {

using VariablePairs = std::vector<std::pair<std::string, std::string>>;

// If `condition` is an equation that holds whenever some namesakes agree, this returns as few of
// them as it takes. Otherwise it returns none.
VariablePairs Namesakes(const Expr& condition);

// Disjoint sets of namesakes that share a variable.
class MergedNamesakes {
 public:
  // Returns the variable that stands for `variable`: the least of its set.
  std::string Representative(std::string variable) const;

  // Merges the namesakes that every run of `main` combines, and returns whether any were apart.
  bool MergeCombined(const Function& main);
  // Merges all the namesakes of the parameters of `main`, and returns the same.
  bool MergeAll(const Function& main);

 private:
  bool Merge(const VariablePairs& pairs);

  std::map<std::string, std::string> parents_;
};

}  // namespace granary::frontend
