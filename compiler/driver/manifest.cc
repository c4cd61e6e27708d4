#include "compiler/driver/manifest.h"

#include <nlohmann/json.hpp>

#include "compiler/link/model_name.h"
#include "ir/expr/dimension_name.h"
#include "ir/expr/text.h"
#include "support/digest.h"

namespace granary {
namespace {

using Json = nlohmann::ordered_json;

Json Describe(const Expr& integer, const DimensionLabels& labels = {}) {
  const std::optional<int64_t> fixed = integer.AsInteger();
  return fixed ? Json(*fixed) : Json(Print(InDimensionNames(integer, labels)));
}

Json Describe(const Shape& shape, const DimensionLabels& labels) {
  Json list = Json::array();
  for (const Expr& extent : shape) list.push_back(Describe(extent, labels));
  return list;
}

Json Describe(const std::vector<Plan::Port>& ports, const DimensionLabels& labels) {
  Json list = Json::array();
  for (const auto& [name, dtype, shape] : ports)
    list.push_back({{"name", name}, {"dtype", Name(dtype)}, {"shape", Describe(shape, labels)}});
  return list;
}

// Leaves out what the model leaves empty.
Json Describe(const ModelMetadata& metadata) {
  Json fields = Json::object();
  const auto add = [&](const char* key, const auto& value) {
    if (value != std::remove_cvref_t<decltype(value)>{}) fields[key] = value;
  };
  add("producer_name", metadata.producer_name);
  add("domain", metadata.domain);
  add("model_version", metadata.version);
  add("doc_string", metadata.description);
  add("graph_name", metadata.graph_name);
  add("graph_doc_string", metadata.graph_description);
  add("metadata_props", metadata.properties);
  add("output_axes", metadata.output_axes);
  add("zip_map_outputs", metadata.zip_map_outputs);
  return fields;
}

Json Describe(const Launch& launch) {
  return {{"threads", launch.threads},
          {"shared_bytes", launch.block_bytes},
          {"registers", launch.registers},
          {"spilled_bytes", launch.spilled_bytes}};
}

}  // namespace

std::string Manifest(const LinkInput& model, const ModelMetadata& metadata,
                     const std::vector<Job>& kernel_jobs,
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
                {"inputs", Describe(model.plan.inputs, model.dimension_labels)},
                {"outputs", Describe(model.plan.outputs, model.dimension_labels)},
                {"model", Describe(metadata)},
                {"weights_bytes", model.plan.weights_bytes},
                {"kernels", kernels}};
  for (const Plan::State& tensor : model.plan.state) {
    manifest["state"].push_back(
        {{"input", tensor.current.name},
         {"output", tensor.next.name},
         {"dtype", Name(tensor.current.dtype)},
         {"shape", Describe(tensor.current.shape, model.dimension_labels)}});
  }
  // A name may be any bytes, and JSON holds only UTF-8.
  return manifest.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace granary
