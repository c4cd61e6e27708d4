// GPU 0, as a program that hands a model its own device memory and stream would hold it.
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
  Owned memory;

  GranaryTensor View() const;  // Points into this.
};

// It must outlive its memory.
struct Gpu {
  CLibrary driver;
  int capability = 0;  // As in sm_90.
  Owned context;
  Owned stream;
  Action wait;  // For the stream.

  static Result<Gpu> Open();

  Result<std::string> Name() const;
  Result<Owned> Allocate(size_t bytes) const;
  Result<DeviceTensor> Upload(const TensorData& tensor) const;
  Result<TensorData> Download(const DeviceTensor& tensor) const;
  // Sets every bit, so that an element which nothing writes afterwards is a NaN or a -1.
  Status Spoil(const DeviceTensor& tensor) const;
};

}  // namespace granary
