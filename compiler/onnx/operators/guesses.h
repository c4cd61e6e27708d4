// Every tensor of the graph IR has a fixed rank, but a few operators give one whose rank depends on
// data or on a symbolic extent. Such a node guesses, and has the run check its guess. The importer
// tries other guesses if the rest of the model does not fit.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace granary::onnx_import {

struct Guesses {
  struct Question {
    std::string node;
    size_t choices;
    // If it is not empty, no choice is likelier than another. So the model is refused, with this
    // message, unless one of them fits it best.
    std::string if_undecided;
  };

  std::map<std::string, size_t> answers;  // By node. One that is not here takes its first choice.
  std::vector<Question> asked;            // In order. A node may be imported more than once.
  // The signs of a wrong guess that are not errors: ranks other than those that the model declares,
  // and branches that cannot run. Each is the number of questions that came before it.
  std::vector<size_t> doubts;

  void Doubt() {
    if (!asked.empty()) doubts.push_back(asked.size());
  }
};

}  // namespace granary::onnx_import
