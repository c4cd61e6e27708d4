// Reads the cases that case.py writes. It describes the files.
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
  std::string peer;       // "cuBLAS", "cuDNN" or "-".

  bool IsTimed() const { return name.starts_with("time/"); }
};

struct StoredTensor {
  TensorData tensor;  // Has the whole shape, but only the stored elements.
  size_t step = 1;

  size_t WholeBytes() const;
  TensorData Repeated() const;                                             // As an input.
  Result<double> Check(const TensorData& actual, double tolerance) const;  // As an output.
};

struct Sample {
  std::vector<TensorData> inputs;
  std::vector<TensorData> weights;  // For the peer, since the model has its own.
  std::vector<StoredTensor> outputs;
};

Result<std::vector<Case>> ReadCases(const std::filesystem::path& bundle);
Result<Sample> ReadSample(const std::filesystem::path& folder, int number);

}  // namespace granary::gpu_bundle
