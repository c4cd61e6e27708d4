// The GPU's part of a loaded model: its code, and one copy of its weights that all contexts share.
#pragma once

#include "runtime/cuda_driver.h"
#include "runtime/memory.h"

namespace granary::runtime {

struct GpuModel {
  Mapping memory;  // Holds this struct and its arrays.
  const GpuTable* table;
  CudaDriver driver;
  int device;
  CudaDriver::Handle context;  // The device's primary one, which CUDA's runtime uses too.
  CudaDriver::Handle* modules;
  CudaDriver::Handle* functions;
  char* weights;
  char* derived;  // Part of the same allocation as `weights`.
};

// Opens the driver and uploads the code, the weights and the derived data. The device is that of
// the calling thread's current CUDA context, or device 0 if there is none.
GranaryStatus LoadGpuModel(const ModelTable& table, const char* weights, const char* derived,
                           GpuModel** result, GranaryError* error);
void UnloadGpuModel(GpuModel* model);

// Calls `use` with the model's CUDA context current, and then restores the caller's.
GranaryStatus OnGpu(const GpuModel& model, GranaryError* error, auto use) {
  const CudaDriver& driver = model.driver;
  const GranaryStatus entered =
      driver.Check(driver.push_context(model.context), "use the GPU", error);
  if (entered != GRANARY_OK) return entered;
  const GranaryStatus status = use();
  CudaDriver::Handle popped = nullptr;
  driver.pop_context(&popped);
  return status;
}

}  // namespace granary::runtime
