// The part of CUDA's driver API that a model uses. It is declared here and found with dlopen when a
// model loads, so that neither building a program nor starting it needs NVIDIA's files.
#pragma once

#include <stddef.h>

#include "runtime/model_table.h"

namespace granary::runtime {

// Device addresses are `char*` here instead of CUdeviceptr, which unified addressing allows.
struct CudaDriver {
  using Handle = void*;
  using Result = int;

  static constexpr Result kSuccess = 0;
  static constexpr Result kOutOfMemory = 2;
  static constexpr int kCapabilityMajor = 75;  // These two are attributes of a device.
  static constexpr int kCapabilityMinor = 76;
  static constexpr int kMaxDynamicSharedBytes = 8;  // An attribute of a function.
  static constexpr unsigned kMappedHostMemory = 2;

  // CUDA_KERNEL_NODE_PARAMS_v1, which every driver takes.
  struct KernelNode {
    Handle function;
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    void** parameters;
    void** extra;
  };

  Result (*init)(unsigned flags);
  Result (*get_error_string)(Result result, const char** text);
  Result (*get_device)(int* device, int ordinal);
  Result (*get_attribute)(int* value, int attribute, int device);
  Result (*get_current_context)(Handle* context);
  Result (*get_current_device)(int* device);
  Result (*retain_primary_context)(Handle* context, int device);
  Result (*release_primary_context)(int device);
  Result (*push_context)(Handle context);
  Result (*pop_context)(Handle* context);
  Result (*load_module)(Handle* module, const void* image);
  Result (*unload_module)(Handle module);
  Result (*get_function)(Handle* function, Handle module, const char* name);
  Result (*set_attribute)(Handle function, int attribute, int value);
  Result (*allocate)(char** memory, size_t bytes);
  Result (*free)(char* memory);
  Result (*allocate_host)(void** memory, size_t bytes, unsigned flags);
  Result (*free_host)(void* memory);
  Result (*copy)(char* into, const char* from, size_t bytes, Handle stream);
  Result (*set_words)(char* into, unsigned word, size_t count, Handle stream);
  Result (*create_stream)(Handle* stream, unsigned flags);
  Result (*destroy_stream)(Handle stream);
  Result (*synchronize)(Handle stream);
  Result (*launch)(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   Handle stream, void** parameters, void** extra);
  Result (*create_graph)(Handle* graph, unsigned flags);
  Result (*add_kernel_node)(Handle* node, Handle graph, const Handle* dependencies,
                            size_t dependency_count, const KernelNode* kernel);
  Result (*update_kernel_node)(Handle executable, Handle node, const KernelNode* kernel);
  Result (*instantiate)(Handle* executable, Handle graph, unsigned long long flags);
  Result (*destroy_graph)(Handle graph);
  Result (*launch_graph)(Handle executable, Handle stream);
  Result (*destroy_executable)(Handle executable);

  // Fills in the functions. The library stays open, since it cannot safely be closed.
  GranaryStatus Open(const GpuTable& table, GranaryError* error);

  // Turns a result into a status. The message of a failure is "cannot WHAT: cause".
  GranaryStatus Check(Result result, const char* what, GranaryError* error) const;
  // Allocates device memory. `user` names what needs it, for the message of a failure.
  GranaryStatus Allocate(size_t bytes, const char* user, char** memory, GranaryError* error) const;
  const char* Describe(Result result) const;
};

}  // namespace granary::runtime
