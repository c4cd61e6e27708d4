#include "runtime/model.h"

#include "runtime/context.h"
#include "runtime/cpu.h"
#include "runtime/report.h"
#include "runtime/steps.h"
#include "runtime/weights.h"

namespace granary::runtime {
namespace {

GranaryStatus RunSetup(const GranaryModel& model, GranaryError* error) {
  if (model.table->setup_steps.size == 0) return GRANARY_OK;
  GranaryContext* context = nullptr;
  GRANARY_RETURN_FAILURE(CreateContext(model, nullptr, &context, error));
  const GranaryStatus status = RunSteps(*context, model.table->setup_steps, error);
  DestroyContext(context);
  return status;
}

}  // namespace

GranaryStatus LoadModel(const ModelTable& table, const char* weights_path, GranaryModel** result,
                        GranaryError* error) {
  GRANARY_RETURN_FAILURE(CheckCpu(HostFeatures(), table.x86_level, error));

  Layout layout;
  layout.Add(sizeof(GranaryModel));
  const size_t derived = layout.Add(table.derived_bytes, kPageBytes);
  Mapping memory = {};
  char* start = nullptr;
  GRANARY_RETURN_FAILURE(Allocate(layout, &memory, &start, error));
  auto* model = reinterpret_cast<GranaryModel*>(start);
  *model = {.table = &table, .memory = memory, .weights_file = {}, .derived = start + derived};

  GranaryStatus status = MapWeights(table, weights_path, &model->weights_file, error);
  if (status == GRANARY_OK) status = RunSetup(*model, error);
  if (status == GRANARY_OK) {
    *result = model;
  } else {
    UnloadModel(model);
  }
  return status;
}

void UnloadModel(GranaryModel* model) {
  Unmap(model->weights_file);
  Unmap(model->memory);
}

}  // namespace granary::runtime
