// The same work in cuBLAS or cuDNN, on the same tensors, with sums in f32 as in Granary's code.
#pragma once

#include <string_view>
#include <vector>

#include "tests/gpu_bundle/bundle.h"
#include "tools/model_io/gpu.h"

namespace granary::gpu_bundle {

struct PeerCall {
  Action enqueue;
  std::vector<Owned> objects;  // What it uses, besides the tensors.
};

// `name` is a Case::peer.
Result<CLibrary> OpenPeer(std::string_view name);

// cuBLAS multiplies two matrices. cuDNN convolves NCHW images with square filters of odd size,
// padded by half that size, with the stride that the output's shape implies.
Result<PeerCall> BindPeer(const Gpu& gpu, const CLibrary& library, const Case& test,
                          const DeviceTensor& left, const DeviceTensor& right,
                          const DeviceTensor& output);

}  // namespace granary::gpu_bundle
