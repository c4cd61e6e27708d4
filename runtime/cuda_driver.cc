#include "runtime/cuda_driver.h"

#include <dlfcn.h>

#include "runtime/report.h"

namespace granary::runtime {

GranaryStatus CudaDriver::Open(const GpuTable& table, GranaryError* error) {
  void* library = table.open_library("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return Report(error, GRANARY_UNSUPPORTED_GPU, "the model needs the NVIDIA driver: %s",
                  table.last_library_error());
  }
  const char* missing = nullptr;
  const auto find = [&]<typename Function>(Function*& function, const char* symbol) {
    function = reinterpret_cast<Function*>(table.find_symbol(library, symbol));
    if (function == nullptr) missing = symbol;
  };
  find(init, "cuInit");
  find(get_error_string, "cuGetErrorString");
  find(get_device, "cuDeviceGet");
  find(get_attribute, "cuDeviceGetAttribute");
  find(get_current_context, "cuCtxGetCurrent");
  find(get_current_device, "cuCtxGetDevice");
  find(retain_primary_context, "cuDevicePrimaryCtxRetain");
  find(release_primary_context, "cuDevicePrimaryCtxRelease_v2");
  find(push_context, "cuCtxPushCurrent_v2");
  find(pop_context, "cuCtxPopCurrent_v2");
  find(load_module, "cuModuleLoadData");
  find(unload_module, "cuModuleUnload");
  find(get_function, "cuModuleGetFunction");
  find(set_attribute, "cuFuncSetAttribute");
  find(allocate, "cuMemAlloc_v2");
  find(free, "cuMemFree_v2");
  find(allocate_host, "cuMemHostAlloc");
  find(free_host, "cuMemFreeHost");
  find(copy, "cuMemcpyAsync");
  find(set_words, "cuMemsetD32Async");
  find(create_stream, "cuStreamCreate");
  find(destroy_stream, "cuStreamDestroy_v2");
  find(synchronize, "cuStreamSynchronize");
  find(launch, "cuLaunchKernel");
  find(create_graph, "cuGraphCreate");
  find(add_kernel_node, "cuGraphAddKernelNode");
  find(update_kernel_node, "cuGraphExecKernelNodeSetParams");
  find(instantiate, "cuGraphInstantiateWithFlags");
  find(destroy_graph, "cuGraphDestroy");
  find(launch_graph, "cuGraphLaunch");
  find(destroy_executable, "cuGraphExecDestroy");
  if (missing == nullptr) return GRANARY_OK;
  return Report(error, GRANARY_UNSUPPORTED_GPU, "the NVIDIA driver is too old: it lacks %s",
                missing);
}

const char* CudaDriver::Describe(Result result) const {
  const char* text = nullptr;
  return get_error_string(result, &text) == kSuccess ? text : "unknown error";
}

GranaryStatus CudaDriver::Check(Result result, const char* what, GranaryError* error) const {
  if (result == kSuccess) return GRANARY_OK;
  return Report(error, result == kOutOfMemory ? GRANARY_OUT_OF_RESOURCES : GRANARY_GPU_FAILED,
                "cannot %s: %s (CUDA error %d)", what, Describe(result), result);
}

GranaryStatus CudaDriver::Allocate(size_t bytes, const char* user, char** memory,
                                   GranaryError* error) const {
  const Result result = allocate(memory, bytes);
  if (result == kSuccess) return GRANARY_OK;
  *memory = nullptr;
  MessageBuffer what;
  what.Append("allocate %zu bytes on the GPU for %s", bytes, user);
  return Check(result, what.characters, error);
}

}  // namespace granary::runtime
