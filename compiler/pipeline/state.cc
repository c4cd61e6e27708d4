#include "compiler/pipeline/state.h"

#include <span>
#include <string_view>

#include "ir/graph/text.h"
#include "ir/plan/text.h"
#include "ir/text/token_reader.h"

namespace granary {
namespace {

std::string PrintSource(const ArgumentSource& source) {
  switch (source.kind) {
    case ArgumentSource::Kind::kInput:
      return Format("input {}", source.index);
    case ArgumentSource::Kind::kStored:
      return Format("stored %{}", source.index);
    case ArgumentSource::Kind::kDerived:
      return Format("derived {}", source.index);
  }
  std::unreachable();
}

// The bodies that the nodes hold are left out, since the lifted ones are printed in their place.
std::string PrintWithoutBodies(Function function) {
  for (Node& node : function.nodes) node.bodies.clear();
  return Print(function);
}

std::string PrintLiftedModule(const LiftedModule& lifted, std::string_view title) {
  std::string text;
  for (size_t number = 0; const Function& callee : lifted.module.functions)
    text += Format("// {}: function {}\n{}", title, number++, PrintWithoutBodies(callee));
  return text + Format("// {}: entry({})\n{}", title, Join(lifted.arguments, ", ", PrintSource),
                       PrintWithoutBodies(lifted.module.main));
}

std::string PrintIr(const NestedGraph& graph) { return Print(graph.main()); }

std::string PrintIr(const LiftedModel& model) {
  std::string text;
  if (!model.stored.nodes.empty()) text = "// stored in the weights file\n" + Print(model.stored);
  if (!model.setup.module.main.nodes.empty()) text += PrintLiftedModule(model.setup, "at load");
  for (size_t number = 0; number < model.functions.size(); ++number) {
    const LiftedFunction& function = model.functions[number];
    const std::string name =
        number == 0 ? "main" : Format("body {} of {}", number, Quote(function.owner));
    text += PrintLiftedModule(function.run, name + ", at run time");
  }
  return text;
}

std::string PrintIr(const PlannedModel& model) { return Print(model.plan); }

std::vector<StructInfo> InfosOf(const Function& function, const std::vector<NodeId>& ids) {
  std::vector<StructInfo> infos;
  infos.reserve(ids.size());
  for (const NodeId id : ids) infos.push_back(function[id].info);
  return infos;
}

class LiftedModelVerifier {
 public:
  explicit LiftedModelVerifier(const LiftedModel& model) : model_(model) {}

  Status Run() {
    GRANARY_TRY(WithContext("the stored values", Verify(model_.stored)));
    if (!model_.stored.Parameters().empty()) return Fail("the stored values have a parameter");
    GRANARY_TRY(WithContext("the setup", Verify(model_.setup.module)));
    GRANARY_TRY(WithContext("the setup", VerifyArguments(model_.setup, {}, {})));
    GRANARY_TRY(VerifyNextFunction(nullptr));
    if (next_ != model_.functions.size()) return Fail("lifted function {} is no body", next_);
    return {};
  }

 private:
  // `body` is what the function was lifted from, or null for the model's main function.
  Status VerifyNextFunction(const Function* body) {
    if (next_ == model_.functions.size()) return Fail("lifted function {} is missing", next_);
    const std::string context = Format("lifted function {}", next_);
    const LiftedFunction& function = model_.functions[next_++];
    GRANARY_TRY(WithContext(context, VerifyFunction(function, body)));
    return VerifyBodies(function.run.module, function.run.module.main);
  }

  Status VerifyFunction(const LiftedFunction& function, const Function* body) const {
    const Function& setup = model_.setup.module.main;
    const Function& run = function.run.module.main;
    GRANARY_TRY(Verify(function.run.module));
    std::vector<StructInfo> inputs =
        body != nullptr ? InfosOf(*body, body->Parameters()) : InfosOf(run, run.Parameters());
    if (body != nullptr && (inputs.size() != function.run.InputCount() ||
                            InfosOf(run, run.results) != InfosOf(*body, body->results)))
      return Fail("it does not suit its body, which is {}", Print(body->Signature()));
    inputs.resize(function.run.InputCount());
    return VerifyArguments(function.run, inputs, InfosOf(setup, setup.results));
  }

  Status VerifyArguments(const LiftedModule& lifted, std::span<const StructInfo> inputs,
                         std::span<const StructInfo> derived) const {
    const Function& main = lifted.module.main;
    const std::vector<NodeId> parameters = main.Parameters();
    if (parameters.size() != lifted.arguments.size())
      return Fail("{} parameters have {} arguments", parameters.size(), lifted.arguments.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      const ArgumentSource& source = lifted.arguments[i];
      const StructInfo* info = InfoOf(source, inputs, derived);
      if (info == nullptr) return Fail("{} does not exist", PrintSource(source));
      if (*info != main[parameters[i]].info)
        return Fail("{} does not suit parameter {}", PrintSource(source), i);
    }
    return {};
  }

  const StructInfo* InfoOf(const ArgumentSource& source, std::span<const StructInfo> inputs,
                           std::span<const StructInfo> derived) const {
    const std::vector<Node>& stored = model_.stored.nodes;
    switch (source.kind) {
      case ArgumentSource::Kind::kInput:
        return source.index < inputs.size() ? &inputs[source.index] : nullptr;
      case ArgumentSource::Kind::kStored:
        return source.index < stored.size() ? &stored[source.index].info : nullptr;
      case ArgumentSource::Kind::kDerived:
        return source.index < derived.size() ? &derived[source.index] : nullptr;
    }
    std::unreachable();
  }

  // Meets the bodies in the order in which the planner will.
  Status VerifyBodies(const Module& module, const Function& function) {
    for (const Node& node : function.nodes) {
      if (node.op == Op::kWeight) return Fail("the weight {} was not lifted", Quote(node.origin));
      if (node.op == Op::kCall)
        GRANARY_TRY(VerifyBodies(module, module.functions[node.attributes.index]));
      for (const auto& body : node.bodies) GRANARY_TRY(VerifyNextFunction(body.get()));
    }
    return {};
  }

  const LiftedModel& model_;
  size_t next_ = 0;
};

Status VerifyIr(const NestedGraph& graph) { return Verify(graph.main()); }

Status VerifyIr(const LiftedModel& model) { return LiftedModelVerifier(model).Run(); }

Status VerifyIr(const PlannedModel& model) {
  GRANARY_TRY(Verify(model.plan));
  for (size_t number = 0; const PlannedKernel& kernel : model.kernels)
    GRANARY_TRY(WithContext(Format("kernel {}", number++), Verify(kernel.function)));
  for (const Plan::Step* call : model.plan.Calls()) {
    if (call->kernel >= model.kernels.size()) return Fail("there is no kernel {}", call->kernel);
    const Function& kernel = model.kernels[call->kernel].function;
    if (call->arguments.size() != kernel.Parameters().size() + kernel.results.size())
      return Fail("kernel {} does not take {} arguments", call->kernel, call->arguments.size());
  }
  return {};
}

size_t CountSteps(const Plan::Steps& steps) {
  size_t count = steps.size();
  for (const Plan::Step& step : steps) {
    for (const Plan::Steps& body : step.bodies) count += CountSteps(body);
  }
  return count;
}

size_t CountIr(const NestedGraph& graph) { return CountNodes(graph.main()); }

size_t CountIr(const LiftedModel& model) {
  size_t count = model.stored.nodes.size() + model.setup.module.main.nodes.size();
  for (const LiftedFunction& function : model.functions) {
    const Module& module = function.run.module;
    count += module.main.nodes.size();
    for (const Function& callee : module.functions) count += callee.nodes.size();
  }
  return count;
}

size_t CountIr(const PlannedModel& model) {
  return CountSteps(model.plan.setup_steps) + CountSteps(model.plan.steps);
}

}  // namespace

NestedGraph::NestedGraph(Function main) : main_(std::move(main)) { AdoptBodies(main_); }

void NestedGraph::AdoptBodies(Function& function) {
  for (Node& node : function.nodes) {
    for (std::shared_ptr<const Function>& body : node.bodies) {
      auto copy = std::make_shared<Function>(*body);
      body = copy;
      AdoptBodies(*copy);
      bodies_.push_back(std::move(copy));
    }
  }
}

void NestedGraph::Apply(const std::function<Function(Function)>& pass) {
  for (const std::shared_ptr<Function>& body : bodies_) *body = pass(std::move(*body));
  main_ = pass(std::move(main_));
}

std::string Print(const PipelineState& state) {
  return std::visit([](const auto& ir) { return PrintIr(ir); }, state.ir);
}

Status Verify(const PipelineState& state) {
  return std::visit([](const auto& ir) { return VerifyIr(ir); }, state.ir);
}

size_t CountNodes(const Function& function) {
  size_t count = function.nodes.size();
  for (const Node& node : function.nodes) {
    for (const auto& body : node.bodies) count += CountNodes(*body);
  }
  return count;
}

size_t CountNodes(const PipelineState& state) {
  return std::visit([](const auto& ir) { return CountIr(ir); }, state.ir);
}

}  // namespace granary
