// A Forest is an ensemble of decision trees, in the form to which ONNX's two encodings are read.
// Scores checks one, and lays it out as the tables of ir/graph/tree_ensemble.h.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/frontend/tensor_ops.h"

namespace granary::onnx_import {

// These are TreeEnsemble's numbers for the modes.
enum class Comparison : uint8_t {
  kLessEqual = 0,
  kLess = 1,
  kGreaterEqual = 2,
  kGreater = 3,
  kEqual = 4,
  kNotEqual = 5,
  kMember = 6,
};

// These are TreeEnsemble's numbers too.
enum class Aggregate : uint8_t { kAverage = 0, kSum = 1, kMin = 2, kMax = 3 };

struct Forest {
  // Refers to an element of `leaves` or of `branches`.
  struct Link {
    bool is_leaf;
    int64_t index;
  };

  struct Branch {
    int64_t feature;
    Comparison comparison;
    double threshold;
    std::vector<double> members;  // Only kMember has them, in place of the threshold. None is NaN.
    bool is_true_if_missing;
    Link if_true;
    Link if_false;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<std::vector<Vote>> leaves;
  int64_t targets = 1;
};

// Returns the scores [rows, targets] of `x` [rows, features]. It compares and adds in the type of
// `x`, and a target that gets no vote scores 0. Fails if an index is out of range, or if a tree has
// a cycle.
//
// The kernels depend on the numbers of trees, features and targets, but not on the trees' sizes,
// which change with every training.
Result<frontend::Value> Scores(const Forest& forest, const frontend::Value& x, Aggregate aggregate);

}  // namespace granary::onnx_import
