// Holds a context, a stream and memory on GPU 0, as an application does that passes device tensors
// to a model.
#pragma once

#include <vector>

#include "ir/tensor_data.h"
#include "runtime/c_interface.h"
#include "tools/model_io/c_library.h"

namespace granary {

struct DeviceTensor {
  DType dtype;
  std::vector<int64_t> shape;
  size_t bytes;
  SharedHandle memory;

  GranaryTensor View() const;  // The view is valid while this tensor is.
};

// A Gpu must outlive the memory that it allocates.
struct Gpu {
  CLibrary driver;
  int capability = 0;  // The compute capability: 90 for sm_90.
  SharedHandle context;
  SharedHandle stream;
  BoundCall wait;  // Blocks until the stream's work is done.

  // Makes the GPU's primary context current on this thread. Fails if there is no driver or no GPU.
  static Result<Gpu> Open();

  Result<std::string> Name() const;
  Result<SharedHandle> Allocate(size_t bytes) const;
  Result<DeviceTensor> Upload(const TensorData& tensor) const;
  Result<TensorData> Download(const DeviceTensor& tensor) const;
  // Sets every bit, so that an element which nothing writes afterwards is a NaN or a -1.
  Status Poison(const DeviceTensor& tensor) const;
};

}  // namespace granary
