#include "compiler/plan/fingerprint.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "ir/expr/text.h"
#include "support/digest.h"
#include "support/fields.h"

namespace granary {
namespace {

// Every version of the weights file holds a digest of this text, so the text must never change.
std::string DescribeLayout(const PlannedModel& model) {
  const std::string kernels = Join(model.kernels, "", [](const PlannedKernel& kernel) {
    return kernel.encoding + Print(Variant{kernel.variant.panels});
  });
  const std::string calls = Join(model.plan.Calls(), ",", &Plan::Step::kernel);
  return EncodeFields({Describe(model.weights), kernels, calls});
}

// Describes a plan without its origins, and with its variables numbered by first use. Weights files
// hold a digest of this text too, so it is separate from the plan's printer, which may change.
class Wiring {
 public:
  explicit Wiring(const Plan& plan) {
    AddPorts(plan.inputs);
    AddSteps(plan.setup_steps);
    AddSteps(plan.steps);
    AddPorts(plan.outputs);
    for (const Plan::State& tensor : plan.state) AddPorts({tensor.current, tensor.next});
    for (const Plan::Extern& call : plan.externs)
      text_ += Format("{}({})\n", call.symbol, Join(call.attribute_names, ","));
  }

  const std::string& text() const { return text_; }

 private:
  // If two branches of equal structure swap places along with their ports, only the ports' names
  // distinguish that from retraining. Recording just their alphabetical order detects the swap, and
  // still lets most renamed models share a file.
  void AddPorts(const std::vector<Plan::Port>& ports) {
    std::vector<size_t> order(ports.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) -> const auto& { return ports[i].name; });
    text_ += Format("ports {}\n", Join(order, ","));
    for (const Plan::Port& port : ports) {
      text_ += Name(port.dtype);
      AddValues(port.shape);
    }
  }

  void AddSteps(const Plan::Steps& steps) {
    text_ += "{\n";
    for (const Plan::Step& step : steps) {
      text_ += Format("{} {}", std::to_underlying(step.action), step.kernel);
      for (const auto& [space, position] : step.arguments)
        text_ += Format(" {}:{}", std::to_underlying(space), position);
      AddValues(step.values);
      for (const Plan::Steps& body : step.bodies) AddSteps(body);
    }
    text_ += "}\n";
  }

  void AddValues(const std::vector<Expr>& values) {
    for (const Expr& value : values) {
      std::vector<std::string> names;
      CollectVariables(value, names);
      for (const std::string& name : names)
        numbered_.try_emplace(name, Expr::Variable(Format("s{}", numbered_.size())));
      text_ += Format(";{}", Print(Substitute(value, numbered_)));
    }
    text_ += "\n";
  }

  std::string text_;
  Bindings numbered_;
};

}  // namespace

WeightsFingerprint FingerprintOf(const PlannedModel& model) {
  WeightsFingerprint fingerprint{};
  std::ranges::copy(Sha256(DescribeLayout(model)).bytes, fingerprint.layout);
  std::ranges::copy(Sha256(Wiring(model.plan).text()).bytes, fingerprint.wiring);
  return fingerprint;
}

}  // namespace granary
