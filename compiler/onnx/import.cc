#include "compiler/onnx/import.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "compiler/onnx/builder.h"
#include "compiler/onnx/dims.h"
#include "compiler/onnx/extents.h"
#include "compiler/onnx/model.h"
#include "compiler/onnx/node_reader.h"
#include "compiler/onnx/operators.h"

namespace granary {
namespace onnx_import {
namespace {

std::string OriginOf(const ModelNode& node) {
  if (!node.name.empty()) return node.name;
  return node.outputs.empty() ? node.op_type : Format("{}:{}", node.op_type, node.outputs[0]);
}

std::string Describe(const ModelNode& node) {
  return Format("node '{}' ({}{}{})", OriginOf(node), node.domain, node.domain.empty() ? "" : ".",
                node.op_type);
}

Result<const Operator*> OperatorOf(const ModelNode& node, int64_t opset) {
  const Operator* found = node.domain.empty() ? FindOperator(node.op_type) : nullptr;
  if (found == nullptr) return Fail("the operator is not supported");
  if (opset < found->since) {
    return Fail("the operator is supported from opset {}, but the model uses opset {}",
                found->since, opset);
  }
  for (size_t index = 0; index < found->required_inputs; ++index) {
    if (index >= node.inputs.size() || node.inputs[index].empty()) {
      return Fail("input {} is missing", index);
    }
  }
  return found;
}

struct Outcome {
  ImportedModel imported;  // Whole only if there are no problems.
  std::vector<Error> problems;
};

// Walks a model once, and goes on past each problem to find the next.
class Importer {
 public:
  Importer(const Model& model, const FixedDims& dims) : model_(model), dims_(dims) {}

  Outcome Run() && {
    if (const Status fixed = CheckDims(model_, dims_); !fixed) problems_.push_back(fixed.error());
    for (const DeclaredTensor& input : model_.inputs) {
      if (const Status status = ImportInput(input); !status) {
        Report(Format("input '{}'", input.name), status.error());
      }
      values_.try_emplace(input.name);
    }
    for (const ModelNode& node : model_.nodes) {
      if (const Status status = ImportNode(node); !status) Report(Describe(node), status.error());
      for (const std::string& output : node.outputs) {
        if (!values_.contains(output)) values_.emplace(output, StandIn(node, output));
      }
    }
    std::vector<std::string> output_names;
    for (const DeclaredTensor& output : model_.outputs) {
      if (const Status status = ImportOutput(output); !status) {
        Report(Format("output '{}'", output.name), status.error());
      }
      output_names.push_back(output.name);
    }
    if (output_names.empty()) problems_.push_back({"the model has no outputs"});
    return {{std::move(builder_).Finish(std::move(results_)), std::move(output_names)},
            std::move(problems_)};
  }

 private:
  void Report(std::string_view place, const Error& error) {
    problems_.push_back({Format("{}: {}", place, error.message)});
  }

  Status Define(const std::string& name, const Value& value) {
    if (model_.initializers.contains(name) || !values_.emplace(name, value).second) {
      return Fail("the name '{}' is defined twice", name);
    }
    return {};
  }

  // An initializer enters the graph at its first use.
  Result<std::optional<Value>> Find(const std::string& name) {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    const auto initializer = model_.initializers.find(name);
    std::optional<Value>& value = values_[name];  // So that a problem is reported only once.
    if (initializer == model_.initializers.end()) {
      return Fail("'{}' is not an input, an initializer or the output of an earlier node", name);
    }
    const Result<TensorData>& data = initializer->second;
    if (!data) return Fail("initializer '{}': {}", name, data.error().message);
    value = GRANARY_TRY(builder_.Add({.op = Op::kWeight, .data = *data, .origin = name}));
    return value;
  }

  // Has no value if a dimension is not fixed, which CheckDims reports.
  Result<std::optional<Value>> Parameter(const DeclaredTensor& declared) {
    const DType dtype = GRANARY_TRY(declared.dtype);
    if (!declared.shape) return Fail("its rank is not declared");
    const std::optional<Ints> extents = ResolveExtents(declared, dims_);
    if (!extents) return std::nullopt;
    GRANARY_TRY(CountElements(*extents));
    const Attributes type = {.dtype = dtype, .shape = ToShape(*extents)};
    return builder_.Add({.op = Op::kParameter, .attributes = type, .origin = declared.name});
  }

  // For the output of a refused node, so that the nodes after it can be checked in full. Only a
  // run-time value gets one, since nothing can need its elements.
  std::optional<Value> StandIn(const ModelNode& node, const std::string& output) {
    const auto declared = model_.intermediates.find(output);
    const bool is_run_time = std::ranges::any_of(node.inputs, [&](const std::string& name) {
      const auto input = values_.find(name);
      return input != values_.end() && input->second && !builder_.IsKnown(*input->second);
    });
    if (declared == model_.intermediates.end() || !is_run_time) return std::nullopt;
    return Parameter(declared->second).value_or(std::nullopt);
  }

  Status ImportInput(const DeclaredTensor& input) {
    const std::optional<Value> value = GRANARY_TRY(Parameter(input));
    return value ? Define(input.name, *value) : Status();
  }

  Status ImportNode(const ModelNode& node) {
    const Operator* row = GRANARY_TRY(OperatorOf(node, model_.opset));
    std::vector<std::optional<Value>> inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : GRANARY_TRY(Find(name)));
      if (!name.empty() && !inputs.back()) return {};
    }
    builder_.SetOrigin(OriginOf(node));
    NodeReader reader(node, std::move(inputs), model_.opset, builder_);
    reader.SetOutput(0, GRANARY_TRY(row->import(reader)));
    for (const auto& [index, value] : GRANARY_TRY(std::move(reader).Finish())) {
      GRANARY_TRY(Define(node.outputs[index], value));
    }
    return {};
  }

  // Declared shapes are not checked: exporters leave stale ones, and runtimes let them pass.
  Status ImportOutput(const DeclaredTensor& output) {
    const std::optional<Value> value = GRANARY_TRY(Find(output.name));
    if (!value) return {};
    if (output.dtype && *output.dtype != value->dtype) {
      return Fail("it is declared as {}, but computed as {}", Name(*output.dtype),
                  Name(value->dtype));
    }
    results_.push_back(value->id);
    return {};
  }

  const Model& model_;
  const FixedDims& dims_;
  Builder builder_;
  // A name has no value if a problem that is already reported kept it from getting one.
  std::unordered_map<std::string, std::optional<Value>> values_;
  std::vector<NodeId> results_;
  std::vector<Error> problems_;
};

Result<Outcome> ImportFile(const std::filesystem::path& path, const FixedDims& dims) {
  const Model model = GRANARY_TRY(ReadModel(path));
  // A model that has only other domains' operators imports no standard opset.
  if (model.opset != 0 && (model.opset < kOldestOpset || model.opset > kNewestOpset)) {
    return Fail("{}: opset {} is not supported, only {} to {}", path.string(), model.opset,
                kOldestOpset, kNewestOpset);
  }
  Outcome outcome = Importer(model, dims).Run();
  for (Error& problem : outcome.problems) problem.message.insert(0, path.string() + ": ");
  return outcome;
}

}  // namespace
}  // namespace onnx_import

Result<ImportedModel> ImportOnnx(const std::filesystem::path& path, const FixedDims& dims,
                                 const BoundInputs&) {
  onnx_import::Outcome outcome = GRANARY_TRY(onnx_import::ImportFile(path, dims));
  if (!outcome.problems.empty()) return std::unexpected(outcome.problems.front());
  return std::move(outcome.imported);
}

Result<std::vector<Error>> CheckOnnx(const std::filesystem::path& path, const FixedDims& dims,
                                     const BoundInputs&) {
  return GRANARY_TRY(onnx_import::ImportFile(path, dims)).problems;
}

}  // namespace granary
