#include "compiler/driver/manifest.h"

#include <nlohmann/json.hpp>

#include "compiler/link/model_name.h"
#include "ir/expr/dimension_name.h"
#include "ir/expr/text.h"
#include "support/digest.h"

namespace granary {
namespace {

using Json = nlohmann::ordered_json;

Json Describe(const Expr& integer) {
  const std::optional<int64_t> fixed = integer.AsInteger();
  return fixed ? Json(*fixed) : Json(Print(InDimensionNames(integer)));
}

Json Describe(const Shape& shape) {
  Json list = Json::array();
  for (const Expr& extent : shape) list.push_back(Describe(extent));
  return list;
}

Json Describe(const std::vector<Plan::Port>& ports) {
  Json list = Json::array();
  for (const auto& [name, dtype, shape] : ports)
    list.push_back({{"name", name}, {"dtype", Name(dtype)}, {"shape", Describe(shape)}});
  return list;
}

Json Describe(const Launch& launch) {
  return {{"threads", launch.threads},
          {"shared_bytes", launch.block_bytes},
          {"registers", launch.registers},
          {"spilled_bytes", launch.spilled_bytes}};
}

}  // namespace

std::string Manifest(const LinkInput& model, const std::vector<Job>& kernel_jobs,
                     const std::vector<KernelWork>& kernel_work) {
  Json kernels = Json::array();
  for (size_t i = 0; i < kernel_jobs.size(); ++i) {
    kernels.push_back({{"key", Sha256(kernel_jobs[i].request).Hex()},
                       {"symbol", model.kernels[i].symbol},
                       {"operations", Describe(kernel_work[i].operations)},
                       {"bytes", Describe(kernel_work[i].bytes)}});
    for (const Launch& launch : model.kernels[i].launches)
      kernels.back()["launches"].push_back(Describe(launch));
  }
  Json manifest{{"version", kManifestVersion},
                {"name", model.name},
                {"c_prefix", CPrefix(model.name)},
                {"target", model.target.name},
                {"inputs", Describe(model.plan.inputs)},
                {"outputs", Describe(model.plan.outputs)},
                {"weights_bytes", model.plan.weights_bytes},
                {"kernels", kernels}};
  for (const Plan::State& tensor : model.plan.state) {
    manifest["state"].push_back({{"input", tensor.current.name},
                                 {"output", tensor.next.name},
                                 {"dtype", Name(tensor.current.dtype)},
                                 {"shape", Describe(tensor.current.shape)}});
  }
  // A name may be any bytes, and JSON holds only UTF-8.
  return manifest.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace granary
