// A domain is a namespace of operators, and an opset is one version of a domain. This joins the
// tables of all the domains that Granary knows.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/onnx/file/model.h"
#include "compiler/onnx/operators/operators.h"
#include "support/error.h"

namespace granary::onnx_import {

// These are the supported opsets of the standard domain.
constexpr int64_t kOldestOpset = 6;
constexpr int64_t kNewestOpset = 29;

// Returns all families, in the order in which the manual lists them.
const std::vector<OperatorFamily>& OperatorFamilies();

// Fails unless the standard opset among `opsets`, if there is one, is supported.
Status CheckStandardOpset(const Opsets& opsets);

// An operator's row, and the opset of its domain that a node is to be read in.
struct VersionedOperator {
  const Operator& row;
  int64_t opset;
};

// Fails if the node's operator is not supported in `opsets`, or if it lacks a required input.
Result<VersionedOperator> OperatorOf(const ModelNode& node, const Opsets& opsets);

}  // namespace granary::onnx_import
