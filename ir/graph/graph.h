// The graph IR: functions of primitives over tensors.
//
// A node has one value and is known by its position, and its inputs come before it. Functions are
// plain data: a pass reads one and builds another.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/graph/op.h"
#include "ir/graph/struct_info.h"
#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

using NodeId = uint32_t;

// Limits on every tensor, which keep all index arithmetic far from overflow.
constexpr int64_t kMaxRank = 16;
constexpr int64_t kMaxElements = int64_t{1} << 40;

struct Function;

struct Node {
  Op op;
  std::vector<NodeId> inputs;
  Attributes attributes;
  TensorData data;     // Of a constant or a weight.
  std::string origin;  // The model's name for this input or node; in messages, never in a key.
  // Of an if, a scan or a while. A body sees only its parameters, its own weights, and the symbolic
  // variables, whose names are shared by a function and all the bodies in it.
  std::vector<std::shared_ptr<const Function>> bodies;
  StructInfo info;  // Filled in by Function::Add.
};

struct Function {
  std::vector<Node> nodes;
  std::vector<NodeId> results;

  // Appends `node` with its struct info inferred, or says why its inputs and attributes do not fit
  // together. A call finds its callee in `callees`. What symbolic extents leave open is accepted:
  // whoever first builds a graph must put a kRequire before such a node (see requirements.h).
  Result<NodeId> Add(Node node, std::span<const Function> callees = {});

  // References into `nodes` do not survive Add.
  const Node& operator[](NodeId id) const { return nodes[id]; }

  // The kParameter nodes, in order.
  std::vector<NodeId> Parameters() const;
  // The nodes of class kEffect, in order.
  std::vector<NodeId> Effects() const;
  // Of kind kFunction.
  StructInfo Signature() const;
  // For each node, how often it is an input or a result.
  std::vector<int> UseCounts() const;
};

struct Module {
  std::vector<Function> functions;  // What calls refer to. Each calls only those before it.
  Function main;
};

// Checks the order of nodes, and each one's struct info against its inputs.
Status Verify(const Function& function, std::span<const Function> callees = {});
Status Verify(const Module& module);

}  // namespace granary
