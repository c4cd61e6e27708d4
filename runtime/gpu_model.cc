#include "runtime/gpu_model.h"

#include "runtime/report.h"

namespace granary::runtime {
namespace {

using Handle = CudaDriver::Handle;

// Sets `model.device` and `*capability`, which is 80 for sm_80. Fails if the device is too old.
GranaryStatus ChooseDevice(GpuModel& model, int* capability, GranaryError* error) {
  const CudaDriver& driver = model.driver;
  Handle current = nullptr;
  CudaDriver::Result result = driver.init(0);
  if (result == CudaDriver::kSuccess) result = driver.get_current_context(&current);
  if (result == CudaDriver::kSuccess) {
    result = current != nullptr ? driver.get_current_device(&model.device)
                                : driver.get_device(&model.device, 0);
  }
  if (result != CudaDriver::kSuccess) {
    return Report(error, GRANARY_UNSUPPORTED_GPU, "the model needs a GPU: %s (CUDA error %d)",
                  driver.Describe(result), result);
  }

  int major = 0;
  int minor = 0;
  result = driver.get_attribute(&major, CudaDriver::kCapabilityMajor, model.device);
  if (result == CudaDriver::kSuccess)
    result = driver.get_attribute(&minor, CudaDriver::kCapabilityMinor, model.device);
  GRANARY_RETURN_FAILURE(driver.Check(result, "learn the GPU's architecture", error));
  *capability = (major * 10) + minor;
  if (*capability >= model.table->compute_capability) return GRANARY_OK;
  return Report(error, GRANARY_UNSUPPORTED_GPU,
                "the model was compiled for sm_%ld, and GPU %d is the older sm_%d",
                model.table->compute_capability, model.device, *capability);
}

// A cubin runs only on its own major architecture, and needs a driver as new as the ptxas that made
// it. In every other case the driver compiles the PTX.
GranaryStatus LoadCode(GpuModel& model, int capability, GranaryError* error) {
  const CudaDriver& driver = model.driver;
  const GpuTable& table = *model.table;
  const bool can_use_cubins = capability / 10 == table.compute_capability / 10;
  for (size_t i = 0; i < table.modules.size; ++i) {
    Handle module = nullptr;
    if (!can_use_cubins ||
        driver.load_module(&module, table.modules[i].cubin.items) != CudaDriver::kSuccess) {
      GRANARY_RETURN_FAILURE(
          driver.Check(driver.load_module(&module, table.modules[i].ptx), "load a kernel", error));
    }
    model.modules[i] = module;
  }
  for (size_t i = 0; i < table.functions.size; ++i) {
    const GpuFunction& function = table.functions[i];
    GRANARY_RETURN_FAILURE(driver.Check(
        driver.get_function(&model.functions[i], model.modules[function.module], function.entry),
        "find a kernel", error));
    if (function.shared_bytes == 0) continue;
    GRANARY_RETURN_FAILURE(
        driver.Check(driver.set_attribute(model.functions[i], CudaDriver::kMaxDynamicSharedBytes,
                                          static_cast<int>(function.shared_bytes)),
                     "give a kernel its shared memory", error));
  }
  return GRANARY_OK;
}

GranaryStatus UploadWeights(GpuModel& model, const ModelTable& table, const char* weights,
                            const char* derived, GranaryError* error) {
  const CudaDriver& driver = model.driver;
  AllocationLayout layout;
  layout.Add(table.weights_bytes);
  const size_t derived_offset = layout.Add(table.derived_bytes);
  layout.Add(kPartAlignment);  // Even an empty tensor gets an address that can be read.
  GRANARY_RETURN_FAILURE(driver.Allocate(layout.size, "the weights", &model.weights, error));
  model.derived = model.weights + derived_offset;

  const auto upload = [&](char* into, const char* from, size_t bytes) {
    return bytes == 0 ? CudaDriver::kSuccess : driver.copy(into, from, bytes, nullptr);
  };
  CudaDriver::Result result = upload(model.weights, weights, table.weights_bytes);
  if (result == CudaDriver::kSuccess) result = upload(model.derived, derived, table.derived_bytes);
  const CudaDriver::Result waited = driver.synchronize(nullptr);
  return driver.Check(result == CudaDriver::kSuccess ? waited : result, "upload the weights",
                      error);
}

GranaryStatus Load(GpuModel& model, const ModelTable& table, const char* weights,
                   const char* derived, GranaryError* error) {
  GRANARY_RETURN_FAILURE(model.driver.Open(table.gpu, error));
  int capability = 0;
  GRANARY_RETURN_FAILURE(ChooseDevice(model, &capability, error));
  Handle context = nullptr;
  GRANARY_RETURN_FAILURE(model.driver.Check(
      model.driver.retain_primary_context(&context, model.device), "use the GPU", error));
  model.context = context;
  return OnGpu(model, error, [&] {
    GRANARY_RETURN_FAILURE(LoadCode(model, capability, error));
    return UploadWeights(model, table, weights, derived, error);
  });
}

}  // namespace

GranaryStatus LoadGpuModel(const ModelTable& table, const char* weights, const char* derived,
                           GpuModel** result, GranaryError* error) {
  AllocationLayout layout;
  layout.Add(sizeof(GpuModel));
  const size_t modules = layout.Add(table.gpu.modules.size * sizeof(Handle));
  const size_t functions = layout.Add(table.gpu.functions.size * sizeof(Handle));
  Mapping memory = {};
  char* start = nullptr;
  GRANARY_RETURN_FAILURE(Allocate(layout, &memory, &start, error));
  auto* model = reinterpret_cast<GpuModel*>(start);
  model->memory = memory;
  model->table = &table.gpu;
  model->modules = reinterpret_cast<Handle*>(start + modules);
  model->functions = reinterpret_cast<Handle*>(start + functions);

  const GranaryStatus status = Load(*model, table, weights, derived, error);
  if (status == GRANARY_OK) {
    *result = model;
  } else {
    UnloadGpuModel(model);
  }
  return status;
}

void UnloadGpuModel(GpuModel* model) {
  const CudaDriver& driver = model->driver;
  if (model->context != nullptr) {
    OnGpu(*model, nullptr, [&] {
      if (model->weights != nullptr) driver.free(model->weights);
      for (size_t i = 0; i < model->table->modules.size; ++i) {
        if (model->modules[i] != nullptr) driver.unload_module(model->modules[i]);
      }
      return GRANARY_OK;
    });
    driver.release_primary_context(model->device);
  }
  Unmap(model->memory);
}

}  // namespace granary::runtime
