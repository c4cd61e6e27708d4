// This is a libcuda.so.1 for machines without a GPU. Including cuda.h checks its names and
// signatures. It is stricter than the real driver, and ends the process at the first misuse.
#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "tests/cuda/fake/gpu.h"
#include "tests/cuda/fake/simulator.h"

using granary::fake_cuda::FakeGpu;
using granary::fake_cuda::Violation;

namespace {

constexpr CUresult kInjectedFailure = CUDA_ERROR_UNKNOWN;
// The limit of compute capabilities 8.6, 8.9 and 12.0. Every target's code must run on 12.0.
constexpr int kMaxSharedBytes = 99 << 10;

FakeGpu& Gpu() {
  static FakeGpu gpu;
  return gpu;
}

thread_local std::vector<CUcontext> context_stack;

enum class Needs : uint8_t { kNothing, kInit, kContext };

// Runs a call that cannot fail.
CUresult CleanUp(std::string_view call, Needs needs, const std::function<void(FakeGpu&)>& body) {
  FakeGpu& gpu = Gpu();
  const std::scoped_lock lock(gpu.mutex);
  if (needs != Needs::kNothing && !gpu.is_initialized) Violation("{} comes before cuInit", call);
  if (needs == Needs::kContext && (context_stack.empty() || gpu.primary_context.references == 0))
    Violation("{} has no current context", call);
  body(gpu);
  return CUDA_SUCCESS;
}

// Runs a call that may fail by itself or by injection.
CUresult Try(std::string_view call, Needs needs, const std::function<CUresult(FakeGpu&)>& body) {
  CUresult result = kInjectedFailure;
  CleanUp(call, needs, [&](FakeGpu& gpu) {
    if (!gpu.Fails(call)) result = body(gpu);
  });
  return result;
}

// Runs a call that fails only by injection.
CUresult Do(std::string_view call, Needs needs, const std::function<void(FakeGpu&)>& body) {
  return Try(call, needs, [&](FakeGpu& gpu) { return body(gpu), CUDA_SUCCESS; });
}

void Require(bool holds, std::string_view rule) {
  if (!holds) Violation("{}", rule);
}

char* Resolve(FakeGpu& gpu, CUdeviceptr address, size_t bytes) {
  char* found = gpu.memory.Find(address, bytes);
  return found != nullptr ? found : std::bit_cast<char*>(address);
}

// Checks a launch, and copies its parameters.
std::function<void()> WorkOf(FakeGpu& gpu, const CUDA_KERNEL_NODE_PARAMS_v1& kernel) {
  const auto& [function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
               parameters, extra] = kernel;
  Require(grid_y * grid_z * block_y * block_z == 1 && extra == nullptr, "only x is modelled");
  Require(grid_x >= 1 && grid_x <= INT32_MAX, "a grid has 1 to 2^31 - 1 blocks");
  Require(block_x >= 1 && block_x <= 1024, "a block has 1 to 1024 threads");
  Require(shared_bytes <= gpu.Live(function).max_shared_bytes, "too much shared memory");
  if (function->entry == nullptr) return [] {};
  Require(block_x == function->entry->required_threads, "the kernel needs other threads");
  Require(function->entry->parameter_count <= 512, "parameters take more than 4 KB");
  granary::fake_cuda::Grid grid{grid_x, block_x, shared_bytes, {}};
  for (size_t i = 0; i < function->entry->parameter_count; ++i)
    grid.parameters.push_back(*static_cast<uint64_t*>(parameters[i]));
  return [function, grid, &gpu] { Simulate(*gpu.Live(function).entry, grid, gpu.memory); };
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the names are not cuda.h's.
CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
          : error == CUDA_ERROR_NO_DEVICE   ? "no CUDA-capable device is detected"
          : error == kInjectedFailure       ? "injected failure"
                                            : "the image or the symbol does not suit";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  return Try(__func__, Needs::kNothing, [&](FakeGpu& gpu) {
    Require(flags == 0, "cuInit takes no flags");
    gpu.is_initialized = gpu.capability != 0;
    return gpu.is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
  });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  Require(ordinal == 0, "there is one GPU");
  return Do(__func__, Needs::kInit, [&](FakeGpu&) { *device = 0; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  return Do(__func__, Needs::kInit, [&](FakeGpu&) { std::snprintf(name, length, "Fake GPU"); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const bool is_major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
  Require(is_major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
          "that attribute is not modelled");
  return Do(__func__, Needs::kInit,
            [&](FakeGpu& gpu) { *value = is_major ? gpu.capability / 10 : gpu.capability % 10; });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return Do(__func__, Needs::kInit,
            [&](FakeGpu&) { *context = context_stack.empty() ? nullptr : context_stack.back(); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return Do(__func__, Needs::kContext, [&](FakeGpu&) { *device = 0; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return Do(__func__, Needs::kInit, [&](FakeGpu& gpu) {
    *context = &gpu.primary_context;
    ++gpu.primary_context.references;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  return CleanUp(__func__, Needs::kInit, [](FakeGpu& gpu) {
    Require(gpu.primary_context.references-- > 0, "a context is released too often");
    Require(gpu.primary_context.references > 0 || context_stack.empty(), "a push has no pop");
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return CleanUp(__func__, Needs::kInit, [&](FakeGpu& gpu) {
    Require(context == &gpu.primary_context && context->references > 0, "the context is not live");
    context_stack.push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return CleanUp(__func__, Needs::kContext, [&](FakeGpu&) {
    if (context != nullptr) *context = context_stack.back();
    context_stack.pop_back();
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const auto* header = static_cast<const Elf64_Ehdr*>(image);
  if (std::memcmp(image, ELFMAG, SELFMAG) == 0) {
    return Try("cuModuleLoadData cubin", Needs::kContext, [&](FakeGpu& gpu) {
      Require(header->e_machine == EM_CUDA, "the image is no cubin");
      // Version 8 of the format moved the architecture up by a byte.
      const int capability =
          static_cast<uint8_t>(header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0));
      if (capability / 10 != gpu.capability / 10) return CUDA_ERROR_NO_BINARY_FOR_GPU;
      *module = gpu.Create(CUmod_st{});
      return CUDA_SUCCESS;
    });
  }
  return Try("cuModuleLoadData ptx", Needs::kContext, [&](FakeGpu& gpu) {
    auto ptx = granary::fake_cuda::ParsePtx(static_cast<const char*>(image));
    if (ptx.capability > gpu.capability) return CUDA_ERROR_INVALID_PTX;
    *module = gpu.Create(CUmod_st{.ptx = std::move(ptx)});
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return CleanUp(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    for (const auto& [name, function] : gpu.Live(module).functions) gpu.Destroy(function);
    gpu.Destroy(module);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return Try(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    auto& [ptx, functions] = gpu.Live(module);
    if (ptx && !ptx->entries.contains(name)) return CUDA_ERROR_NOT_FOUND;
    if (!functions.contains(name))
      functions[name] = gpu.Create(CUfunc_st{.entry = ptx ? &ptx->entries.at(name) : nullptr});
    *function = functions.at(name);
    return CUDA_SUCCESS;
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  Require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "not modelled");
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    Require(value <= kMaxSharedBytes, "no block has so much memory");
    gpu.Live(function).max_shared_bytes = value;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  Require(bytes > 0, "an allocation is empty");
  return Try(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    if (bytes > gpu.memory_bytes - gpu.memory.used_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = gpu.memory.Allocate(bytes);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return CleanUp(__func__, Needs::kContext, [&](FakeGpu& gpu) { gpu.memory.Free(address); });
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  Require(flags == CU_MEMHOSTALLOC_DEVICEMAP, "only mapped memory is modelled");
  return Do(__func__, Needs::kContext,
            [&](FakeGpu& gpu) { *address = gpu.memory.AllocatePinned(bytes); });
}

CUresult cuMemFreeHost(void* address) {
  return CleanUp(__func__, Needs::kContext, [&](FakeGpu& gpu) { gpu.memory.FreePinned(address); });
}

CUresult cuMemcpyAsync(CUdeviceptr into, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    gpu.Enqueue(stream, [=, &gpu] {
      std::memcpy(Resolve(gpu, into, bytes), Resolve(gpu, from, bytes), bytes);
    });
  });
}

CUresult cuMemsetD32Async(CUdeviceptr into, unsigned word, size_t count, CUstream stream) {
  Require(into % sizeof(word) == 0, "words are misaligned");
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    gpu.Enqueue(stream, [=, &gpu] {
      char* words = gpu.memory.Find(into, count * sizeof(word));
      Require(words != nullptr, "the GPU sets the host's memory");
      std::fill_n(reinterpret_cast<unsigned*>(words), count, word);
    });
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  Require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, "unknown flags");
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) { *stream = gpu.Create(CUstream_st{}); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return CleanUp(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    Require(gpu.Live(stream).pending.empty(), "a stream is still in use");
    gpu.Destroy(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  CleanUp(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    for (const auto& work : std::exchange(gpu.StreamOf(stream).pending, {})) work();
  });
  return Do(__func__, Needs::kContext, [](FakeGpu&) {});
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    gpu.Enqueue(stream, WorkOf(gpu, {function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                     shared_bytes, parameters, extra}));
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  Require(flags == 0, "a graph takes no flags");
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) { *graph = gpu.Create(CUgraph_st{}); });
}

// cuda.h gives these two names to the second versions, which CUDA 11.8 lacks.
#undef cuGraphAddKernelNode
#undef cuGraphExecKernelNodeSetParams

extern "C" CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph,
                                         const CUgraphNode* dependencies, size_t count,
                                         const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    auto& [work, nodes] = gpu.Live(graph);
    Require(nodes.empty() ? count == 0 : count == 1 && dependencies[0] == nodes.back(),
            "only a chain is modelled");
    work.push_back(WorkOf(gpu, *kernel));
    *node = nodes.emplace_back(gpu.Create(CUgraphNode_st{graph, nodes.size()}));
  });
}

extern "C" CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                                   const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    Require(gpu.Live(node).graph == gpu.Live(executable).origin, "the node is another graph's");
    executable->work.at(node->position) = WorkOf(gpu, *kernel);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    *executable = gpu.Create(CUgraphExec_st{gpu.Live(graph).work, graph});
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return CleanUp(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    for (CUgraphNode node : gpu.Live(graph).nodes) gpu.Destroy(node);
    gpu.Destroy(graph);
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return Do(__func__, Needs::kContext, [&](FakeGpu& gpu) {
    for (const auto& work : gpu.Live(executable).work) gpu.Enqueue(stream, work);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return CleanUp(__func__, Needs::kContext, [&](FakeGpu& gpu) { gpu.Destroy(executable); });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
