// A Scope imports the nodes of one ONNX graph, and maps its names to values. The graph is the
// model's own, the body of a loop or a branch, or a function, which is inlined at each call.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/domains.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/import.h"
#include "support/error.h"

namespace granary::onnx_import {

// What all the scopes of an import share.
struct ImportState {
  const Model& model;
  const ExternSymbols& externs;
  Guesses guesses;
  std::set<std::string> used_externs;
  std::map<std::string, Expr> extents;  // That of the first input axis with each name.
  GraphBuilder builder;
  int64_t imported_nodes = 0;
  // It is set when a node reads a poisoned value, so that the resulting error is not reported.
  bool used_poisoned_value = false;
};

// Names a node for an error message, as in "node 'dense' (Gemm)".
std::string Describe(const ModelNode& node);
// Returns TYPE, or DOMAIN.TYPE outside the standard domain.
std::string QualifiedOperator(const ModelNode& node);

class Scope {
 public:
  // Creates the scope of the model's main graph.
  explicit Scope(ImportState& state) : Scope(state, state.model.graph, state.model.opsets, 0) {}

  // Fails if `name` is already defined in this scope.
  Status Define(const std::string& name, const AnyValue& value);
  // Unless `name` is defined, marks it as having no value because of an error already reported.
  void Poison(const std::string& name) { values_.try_emplace(name); }
  // Looks `name` up here and then in the enclosing scopes. Fails if it is undefined or poisoned.
  Result<AnyValue> Find(const std::string& name);
  // Does the same for one of the graph's outputs.
  Result<AnyValue> FindOutput(const DeclaredTensor& output);

  // Returns the nodes in the order in which to import them. The inputs must be defined first.
  std::vector<const ModelNode*> NodesInOrder() const;
  // Expands `node` into primitives, and defines its outputs.
  Status ImportNode(const ModelNode& node);

 private:
  using Inputs = std::vector<std::optional<AnyValue>>;
  using Outputs = std::map<size_t, AnyValue>;

  Scope(ImportState& state, const ModelGraph& graph, Opsets opsets, int depth)
      : state_(state), graph_(graph), opsets_(std::move(opsets)), depth_(depth) {}

  bool IsDefined(const std::string& name) const;
  void CompareRank(const DeclaredTensor& declared, const AnyValue& value);
  ModelNode Resolve(const ModelNode& node) const;
  Result<Inputs> InputsOf(const ModelNode& node);
  Result<Outputs> Run(const ModelNode& node);
  Result<Outputs> RunExtern(const std::string& function, const ModelNode& node);
  Result<Outputs> Expand(const ModelNode& node);
  Result<Outputs> RunOperator(const VersionedOperator& found, const ModelNode& node,
                              const Inputs& inputs);
  Result<Outputs> Call(const ModelFunction& function, const ModelNode& node, const Inputs& inputs,
                       bool is_standard);
  Result<AnyValues> ImportBody(const ModelGraph& body, const AnyValues& arguments);
  Status ImportNodes();

  ImportState& state_;
  const ModelGraph& graph_;
  Opsets opsets_;
  int depth_;
  Scope* outer_ = nullptr;  // A body sees the values around it; a function does not.
  std::unordered_map<std::string, std::optional<AnyValue>> values_;  // A poisoned name has nullopt.

  // Describes the function call that this scope inlines, or that it is nested in.
  struct CallSite {
    std::map<std::string, ModelAttribute> attributes;
    std::vector<std::string> omitted;  // The names of the inputs that the call omits.
    std::string origin;
    // Whether ONNX itself defines the function. The user never sees such a function's nodes, so
    // they take the caller's origin.
    bool is_standard = false;
  } call_;
};

}  // namespace granary::onnx_import
