// A loaded model: its weights, and what the setup steps derived from them. It never changes after
// loading, so any number of threads may read it.
#pragma once

#include "runtime/gpu_model.h"
#include "runtime/memory.h"
#include "runtime/model_table.h"
#include "runtime/weights.h"

struct GranaryModel {
  const granary::runtime::ModelTable* table;  // First in every version: it tells whose this is.
  granary::runtime::Mapping memory;           // Holds this struct and `derived`.
  granary::runtime::Mapping weights_file;     // None if the weights are not ours to unmap.
  const char* weights;                        // After their header.
  granary::runtime::WeightsStamp stamp;
  char* derived;
  granary::runtime::GpuModel* gpu;  // Null on a CPU, and during the setup.
};

namespace granary::runtime {

// `weights` starts with the header. The model takes `weights_file` over, even if it fails.
GranaryStatus LoadModel(const ModelTable& table, const char* weights, Mapping weights_file,
                        GranaryModel** result, GranaryError* error);
void UnloadModel(GranaryModel* model);

}  // namespace granary::runtime
