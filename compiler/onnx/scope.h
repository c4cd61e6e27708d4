// Imports the nodes of one graph: the model's own, a body of control flow, or a function, which is
// expanded at each call.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/import.h"
#include "compiler/onnx/operators/operators.h"
#include "support/error.h"

namespace granary::onnx_import {

// What all the scopes of an import share.
struct ImportState {
  const Model& model;
  const ExternSymbols& externs;
  std::set<std::string> used_externs;
  std::map<std::string, Expr> extents;  // By the model's name for a dimension of an input.
  GraphBuilder builder;
  int64_t imported_nodes = 0;
  // Set by a failure that only follows from an earlier one, and so needs no message of its own.
  bool met_lost_value = false;
};

// As in "node 'dense' (Gemm)".
std::string Describe(const ModelNode& node);

Status CheckOpset(int64_t opset);

class Scope {
 public:
  // Of the model's own graph.
  explicit Scope(ImportState& state) : Scope(state, state.model.graph, state.model.opset, 0) {}

  Status Define(const std::string& name, const Value& value);
  // If `name` is not defined, notes that a problem kept it from getting a value.
  void Lose(const std::string& name) { values_.try_emplace(name); }
  Result<Value> Find(const std::string& name);

  // The order in which to import them, once the inputs are defined.
  std::vector<const ModelNode*> NodesInOrder() const;
  Status ImportNode(const ModelNode& node);

 private:
  using Inputs = std::vector<std::optional<Value>>;
  using Outputs = std::map<size_t, Value>;

  Scope(ImportState& state, const ModelGraph& graph, int64_t opset, int depth)
      : state_(state), graph_(graph), opset_(opset), depth_(depth) {}

  bool IsDefined(const std::string& name) const;
  ModelNode Resolve(const ModelNode& node) const;
  Result<Inputs> InputsOf(const ModelNode& node);
  Result<Outputs> Run(const ModelNode& node);
  Result<Outputs> RunExtern(const std::string& symbol, const ModelNode& node);
  Result<Outputs> Expand(const ModelNode& node);
  Result<Outputs> RunOperator(const Operator& row, const ModelNode& node, const Inputs& inputs);
  Result<Outputs> Call(const ModelFunction& function, const ModelNode& node, const Inputs& inputs,
                       bool is_standard);
  Result<Values> ImportBody(const ModelGraph& body, const Values& arguments);
  Status ImportNodes();

  ImportState& state_;
  const ModelGraph& graph_;
  int64_t opset_;
  int depth_;
  Scope* outer_ = nullptr;  // A body sees the values around it; a function does not.
  std::unordered_map<std::string, std::optional<Value>> values_;  // A lost one has none.

  // Of the call that this scope expands, or is a body in.
  struct CallSite {
    std::map<std::string, ModelAttribute> attributes;
    std::vector<std::string> left_out;  // The names of inputs that it does not give.
    std::string origin;
    bool is_standard = false;  // The user never sees its nodes, so they have no names of their own.
  } call_;
};

}  // namespace granary::onnx_import
