#include "tools/model_io/gpu.h"

#include <array>

#include "compiler/link/dlpack_type.h"

namespace granary {
namespace {

constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

Status Copy(const Gpu& gpu, void* into, const void* from, size_t bytes) {
  if (bytes == 0) return {};
  GRANARY_TRY(gpu.driver.Call("cuMemcpyAsync", into, from, bytes, gpu.stream.get()));
  return gpu.wait();
}

}  // namespace

GranaryTensor DeviceTensor::View() const {
  return {.data = memory.get(),
          .device = {.device_type = GRANARY_CUDA},
          .ndim = static_cast<int32_t>(shape.size()),
          .dtype = ToDlpack(dtype),
          .shape = shape.data()};
}

Result<Gpu> Gpu::Open() {
  const CLibrary driver =
      GRANARY_TRY(WithContext("there is no NVIDIA driver", CLibrary::Open({"libcuda.so.1"})));
  GRANARY_TRY(WithContext("the driver finds no usable GPU", driver.Call("cuInit", 0U)));
  int device = 0;
  int major = 0;
  int minor = 0;
  GRANARY_TRY(driver.Call("cuDeviceGet", &device, 0));
  GRANARY_TRY(driver.Call("cuDeviceGetAttribute", &major, kCapabilityMajor, device));
  GRANARY_TRY(driver.Call("cuDeviceGetAttribute", &minor, kCapabilityMinor, device));
  Gpu gpu{.driver = driver, .capability = (major * 10) + minor};

  void* context = nullptr;
  GRANARY_TRY(driver.Call("cuDevicePrimaryCtxRetain", &context, device));
  GRANARY_TRY(driver.Call("cuCtxPushCurrent_v2", context));
  gpu.context = SharedHandle(context, [=](void* current) {
    std::ignore = driver.Call("cuCtxPopCurrent_v2", &current);
    std::ignore = driver.Call("cuDevicePrimaryCtxRelease_v2", device);
  });
  gpu.stream = GRANARY_TRY(driver.Create("cuStreamCreate", "cuStreamDestroy_v2", 0U));
  gpu.wait = GRANARY_TRY(driver.Bind("cuStreamSynchronize", gpu.stream.get()));
  return gpu;
}

Result<std::string> Gpu::Name() const {
  int device = 0;
  std::array<char, 256> name{};
  GRANARY_TRY(driver.Call("cuDeviceGet", &device, 0));
  GRANARY_TRY(driver.Call("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device));
  return name.data();
}

Result<SharedHandle> Gpu::Allocate(size_t bytes) const {
  return driver.Create("cuMemAlloc_v2", "cuMemFree_v2", bytes == 0 ? size_t{1} : bytes);
}

Result<DeviceTensor> Gpu::Upload(const TensorData& tensor) const {
  const std::string_view bytes = tensor.bytes.view;
  DeviceTensor copy{tensor.dtype, tensor.shape, bytes.size(), GRANARY_TRY(Allocate(bytes.size()))};
  GRANARY_TRY(Copy(*this, copy.memory.get(), bytes.data(), bytes.size()));
  return copy;
}

Result<TensorData> Gpu::Download(const DeviceTensor& tensor) const {
  std::string bytes(tensor.bytes, '\0');
  GRANARY_TRY(Copy(*this, bytes.data(), tensor.memory.get(), tensor.bytes));
  return TensorData{tensor.dtype, tensor.shape, SharedBytes::Own(std::move(bytes))};
}

Status Gpu::Poison(const DeviceTensor& tensor) const {
  const std::string ones(tensor.bytes, '\xFF');
  return Copy(*this, tensor.memory.get(), ones.data(), ones.size());
}

}  // namespace granary
