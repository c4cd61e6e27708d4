// The graph IR represents a model as functions of primitives (op.h) over tensors. The importer
// produces it, the passes rewrite it, and fusion cuts it into kernels. text.h shows an example.
//
// A function is a list of nodes in SSA form. Each node has one value, is identified by its
// position, and comes after its inputs. Functions are plain data: a pass reads one and builds
// another.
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

// Every tensor obeys these limits, which keep all index arithmetic far from overflow.
constexpr int64_t kMaxRank = 16;
constexpr int64_t kMaxElements = int64_t{1} << 40;

struct Function;

struct Node {
  Op op;
  std::vector<NodeId> inputs;
  Attributes attributes;
  TensorData data;  // Only a constant or a weight has data.
  // The model's name for the input or node that this came from. It appears in messages and reports,
  // and never in a cache key.
  std::string origin;
  // Only an if, a scan or a while has bodies. A body sees nothing but its parameters, its own
  // weights and the symbolic variables, whose names a function shares with all the bodies in it.
  std::vector<std::shared_ptr<const Function>> bodies;
  StructInfo info;  // The type of the node's value, which Function::Add infers.
};

struct Function {
  std::vector<Node> nodes;
  std::vector<NodeId> results;

  // Infers the type of `node`, appends it and returns its id. Fails if its inputs and attributes
  // break the primitive's typing rules. A call finds its callee in `callees`.
  //
  // A node that is valid for only some values of its symbolic extents is accepted. Whoever first
  // builds the graph must guard it with a kRequire: see requirements.h.
  Result<NodeId> Add(Node node, std::span<const Function> callees = {});

  // Add invalidates the returned reference.
  const Node& operator[](NodeId id) const { return nodes[id]; }

  // Returns the kParameter nodes, in order.
  std::vector<NodeId> Parameters() const;
  // Returns the nodes of class kEffect, in order.
  std::vector<NodeId> Effects() const;
  // Returns the function's type, whose kind is kFunction.
  StructInfo Signature() const;
  // Returns how many times each node is used, as an input or as a result.
  std::vector<int> UseCounts() const;
};

struct Module {
  // A kCall indexes this list. A function calls only earlier ones.
  std::vector<Function> functions;
  Function main;
};

// These check that every input comes before its use, and that every node has the type that
// inference gives it. The error names the first node that is wrong.
Status Verify(const Function& function, std::span<const Function> callees = {});
Status Verify(const Module& module);

// Returns whether `node` can *fault*: fail the run with an index that is out of range, or with an
// integer division by zero. Passes must preserve faults. A node that a result or an effect needs
// keeps the faults of all its elements, and gains none. Only a dead node, or one that feeds only an
// empty tensor, may lose them.
bool MayFault(const Node& node);

}  // namespace granary
