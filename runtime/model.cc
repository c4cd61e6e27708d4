#include "runtime/model.h"

#include "runtime/context.h"
#include "runtime/cpu.h"
#include "runtime/report.h"
#include "runtime/steps.h"
#include "runtime/weights_format.h"

namespace granary::runtime {
namespace {

const ModelTable& BestForHost(const ModelTable& first) {
  const FeatureSet features = HostFeatures();
  const ModelTable* table = &first;
  while (table->fallback != nullptr && !features.Contains(table->required_features))
    table = table->fallback;
  return *table;
}

GranaryStatus RunSetup(const GranaryModel& model, GranaryError* error) {
  if (model.table->setup_steps.size == 0) return GRANARY_OK;
  GranaryContext* context = nullptr;
  GRANARY_RETURN_FAILURE(CreateContext(model, nullptr, &context, error));
  const GranaryStatus status = RunSteps(*context, model.table->setup_steps, error);
  DestroyContext(context);
  return status;
}

}  // namespace

GranaryStatus LoadModel(const ModelTable& first, const char* weights, Mapping weights_file,
                        GranaryModel** result, GranaryError* error) {
  const ModelTable& table = BestForHost(first);
  AllocationLayout layout;
  layout.Add(sizeof(GranaryModel));
  const size_t derived = layout.Add(table.derived_bytes, kPageBytes);
  Mapping memory = {};
  char* start = nullptr;
  GranaryStatus status =
      CheckCpu(HostFeatures(), table.required_features, table.target_name, error);
  if (status == GRANARY_OK) status = Allocate(layout, &memory, &start, error);
  if (status != GRANARY_OK) {
    Unmap(weights_file);
    return status;
  }
  auto* model = reinterpret_cast<GranaryModel*>(start);
  *model = {.table = &table,
            .memory = memory,
            .weights_file = weights_file,
            .weights = weights + kWeightsHeaderBytes,
            .stamp = StampOf(weights),
            .derived = start + derived,
            .gpu = nullptr};

  status = RunSetup(*model, error);
  if (status == GRANARY_OK && table.gpu.compute_capability != 0)
    status = LoadGpuModel(table, model->weights, model->derived, &model->gpu, error);
  if (status == GRANARY_OK) {
    *result = model;
  } else {
    UnloadModel(model);
  }
  return status;
}

void UnloadModel(GranaryModel* model) {
  if (model->gpu != nullptr) UnloadGpuModel(model->gpu);
  Unmap(model->weights_file);
  Unmap(model->memory);
}

}  // namespace granary::runtime
