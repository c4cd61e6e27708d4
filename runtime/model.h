// A loaded model holds its weights and what the setup steps derived from them. It never changes
// after loading, so any number of threads may read it.
#pragma once

#include "runtime/gpu_model.h"
#include "runtime/memory.h"
#include "runtime/model_table.h"
#include "runtime/weights.h"

struct GranaryModel {
  // This comes first in every version, so that a library can recognize another's handle.
  const granary::runtime::ModelTable* table;
  granary::runtime::Mapping memory;        // Holds this struct and `derived`.
  granary::runtime::Mapping weights_file;  // Empty if the weights are embedded or the caller's.
  const char* weights;                     // Points past the header.
  granary::runtime::WeightsStamp stamp;
  char* derived;
  granary::runtime::GpuModel* gpu;  // Null on a CPU, and during the setup.
};

namespace granary::runtime {

// Takes the first table or fallback that suits the CPU, runs the setup steps, and for a GPU uploads
// the code and the weights. `weights` points at the header of a file that has been checked. This
// takes ownership of `weights_file`, even if it fails.
GranaryStatus LoadModel(const ModelTable& first, const char* weights, Mapping weights_file,
                        GranaryModel** result, GranaryError* error);
void UnloadModel(GranaryModel* model);

}  // namespace granary::runtime
