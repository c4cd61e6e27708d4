#include "tests/gpu_bundle/peers.h"

#include <array>

namespace granary::gpu_bundle {
namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;

Result<PeerCall> BindProduct(const Gpu& gpu, const CLibrary& cublas, bool is_tf32,
                             const DeviceTensor& left, const DeviceTensor& right,
                             const DeviceTensor& output) {
  constexpr int kUntransposed = 0;
  constexpr int kDefaultAlgorithm = -1;
  const int type = left.dtype == DType::kF16 ? 2 : left.dtype == DType::kBF16 ? 14 : 0;  // CUDA_R_*
  const int compute = is_tf32 ? 77 : 68;  // CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_COMPUTE_32F
  const int rows = left.shape[0];
  const int depth = left.shape[1];
  const int columns = right.shape[1];

  const SharedHandle handle = GRANARY_TRY(cublas.Create("cublasCreate_v2", "cublasDestroy_v2"));
  GRANARY_TRY(cublas.Call("cublasSetStream_v2", handle.get(), gpu.stream.get()));
  // Its matrices are column-major, so the factors change places.
  const BoundCall enqueue = GRANARY_TRY(
      cublas.Bind("cublasGemmEx", handle.get(), kUntransposed, kUntransposed, columns, rows, depth,
                  &kOne, right.memory.get(), type, columns, left.memory.get(), type, depth, &kZero,
                  output.memory.get(), type, columns, compute, kDefaultAlgorithm));
  return PeerCall{enqueue, {handle}};
}

// cudnnConvolutionFwdAlgoPerf_t
struct AlgorithmPerformance {
  int algorithm;
  int status;
  float milliseconds;
  size_t workspace_bytes;
  int determinism;
  int math;
  std::array<int, 3> reserved;
};

Result<PeerCall> BindConvolution(const Gpu& gpu, const CLibrary& cudnn, bool is_tf32,
                                 const DeviceTensor& images, const DeviceTensor& filters,
                                 const DeviceTensor& output) {
  constexpr int kNchw = 0;
  constexpr int kFloat = 0;
  constexpr int kCrossCorrelation = 1;
  constexpr int kTensorOpMath = 1;
  constexpr int kFmaMath = 3;
  constexpr size_t kWorkspaceBytes = size_t{1} << 30;
  const int type = images.dtype == DType::kF16 ? 2 : images.dtype == DType::kBF16 ? 9 : kFloat;
  const bool is_true_f32 = type == kFloat && !is_tf32;
  const int pad = filters.shape[2] / 2;
  const int stride = images.shape[2] / output.shape[2];

  PeerCall call;
  const auto create = [&](std::string_view kind, const char* destroy) -> Result<void*> {
    const std::string symbol = Format("cudnnCreate{}", kind);
    return call.objects.emplace_back(GRANARY_TRY(cudnn.Create(symbol.c_str(), destroy))).get();
  };
  void* handle = GRANARY_TRY(create("", "cudnnDestroy"));
  void* from = GRANARY_TRY(create("TensorDescriptor", "cudnnDestroyTensorDescriptor"));
  void* into = GRANARY_TRY(create("TensorDescriptor", "cudnnDestroyTensorDescriptor"));
  void* filter = GRANARY_TRY(create("FilterDescriptor", "cudnnDestroyFilterDescriptor"));
  void* window = GRANARY_TRY(create("ConvolutionDescriptor", "cudnnDestroyConvolutionDescriptor"));
  void* workspace = call.objects.emplace_back(GRANARY_TRY(gpu.Allocate(kWorkspaceBytes))).get();

  const auto describe = [&](const char* symbol, void* descriptor, int first, int second,
                            const DeviceTensor& tensor) {
    const std::vector<int> shape(tensor.shape.begin(), tensor.shape.end());
    return cudnn.Call(symbol, descriptor, first, second, shape[0], shape[1], shape[2], shape[3]);
  };
  GRANARY_TRY(cudnn.Call("cudnnSetStream", handle, gpu.stream.get()));
  GRANARY_TRY(describe("cudnnSetTensor4dDescriptor", from, kNchw, type, images));
  GRANARY_TRY(describe("cudnnSetTensor4dDescriptor", into, kNchw, type, output));
  GRANARY_TRY(describe("cudnnSetFilter4dDescriptor", filter, type, kNchw, filters));
  GRANARY_TRY(cudnn.Call("cudnnSetConvolution2dDescriptor", window, pad, pad, stride, stride, 1, 1,
                         kCrossCorrelation, kFloat));
  GRANARY_TRY(
      cudnn.Call("cudnnSetConvolutionMathType", window, is_true_f32 ? kFmaMath : kTensorOpMath));

  AlgorithmPerformance fastest{};
  int count = 0;
  GRANARY_TRY(cudnn.Call("cudnnFindConvolutionForwardAlgorithmEx", handle, from,
                         images.memory.get(), filter, filters.memory.get(), window, into,
                         output.memory.get(), 1, &count, &fastest, workspace, kWorkspaceBytes));
  if (count == 0 || fastest.status != 0) return Fail("it has no algorithm for this case");
  // Any other mode would let it round f32 to tf32.
  if (!is_true_f32) GRANARY_TRY(cudnn.Call("cudnnSetConvolutionMathType", window, fastest.math));
  call.enqueue =
      GRANARY_TRY(cudnn.Bind("cudnnConvolutionForward", handle, &kOne, from, images.memory.get(),
                             filter, filters.memory.get(), window, fastest.algorithm, workspace,
                             kWorkspaceBytes, &kZero, into, output.memory.get()));
  return call;
}

}  // namespace

Result<CLibrary> OpenPeer(std::string_view name) {
  if (name == "cuDNN") return CLibrary::Open({"libcudnn.so.9", "libcudnn.so.8", "libcudnn.so"});
  return CLibrary::Open({"libcublas.so.13", "libcublas.so.12", "libcublas.so.11", "libcublas.so"});
}

Result<PeerCall> BindPeer(const Gpu& gpu, const CLibrary& library, const Case& test,
                          const DeviceTensor& left, const DeviceTensor& right,
                          const DeviceTensor& output) {
  const auto bind = test.peer == "cuDNN" ? BindConvolution : BindProduct;
  return bind(gpu, library, test.precision == "tf32", left, right, output);
}

}  // namespace granary::gpu_bundle
