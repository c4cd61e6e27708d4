// Runs a case's work in cuBLAS or cuDNN for comparison, on the same tensors and, as Granary does,
// with accumulation in f32.
#pragma once

#include <string_view>
#include <vector>

#include "tests/gpu_bundle/bundle.h"
#include "tools/model_io/gpu.h"

namespace granary::gpu_bundle {

struct PeerCall {
  BoundCall enqueue;
  std::vector<SharedHandle> objects;  // Keeps the library's objects alive for `enqueue`.
};

// Opens the library that a Case::peer names.
Result<CLibrary> OpenPeer(std::string_view name);

// cuBLAS multiplies two matrices. cuDNN convolves NCHW images with square filters of odd size,
// padded by half that size, with the stride that the output's shape implies.
Result<PeerCall> BindPeer(const Gpu& gpu, const CLibrary& library, const Case& test,
                          const DeviceTensor& left, const DeviceTensor& right,
                          const DeviceTensor& output);

}  // namespace granary::gpu_bundle
