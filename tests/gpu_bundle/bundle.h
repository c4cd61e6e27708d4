// Reads the bundle's cases. case.py writes them, and documents the files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::gpu_bundle {

struct Case {
  std::string name;  // Also its folder.
  std::string precision;
  double tolerance = 0;
  int sample_count = 0;
  double operations = 0;  // Of its matrix products and convolutions.
  std::string peer;       // "cuBLAS", "cuDNN", "PyTorch" or "-".

  bool IsTimed() const { return name.starts_with("time/"); }
};

struct StoredTensor {
  // A tensor of which the file may hold only a part. `tensor` has the whole shape, but only the
  // stored elements.
  TensorData tensor;
  size_t step = 1;

  size_t WholeBytes() const;
  TensorData Repeated() const;  // Returns the whole input, made by repeating the stored elements.
  // Compares every `step`th element of an output with the stored ones, and returns the error.
  Result<double> Check(const TensorData& actual, double tolerance) const;
};

struct Sample {
  std::vector<TensorData> inputs;
  std::vector<TensorData> weights;  // For the peer, since the model has its own.
  std::vector<StoredTensor> outputs;
};

Result<std::vector<Case>> ReadCases(const std::filesystem::path& bundle);
Result<Sample> ReadSample(const std::filesystem::path& folder, int number);

}  // namespace granary::gpu_bundle
