// Loads a compiled model and runs it through its public C interface, as a user's program would. One
// thread at a time may use a LoadedModel. Each run starts from the initial state.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

// Opens shared libraries globally and never closes them, so that models that are loaded later find
// their extern functions there.
Status OpenLibraries(const std::vector<std::filesystem::path>& paths);

class LoadedModel {
 public:
  struct Port {
    std::string name;
    DType dtype;
    std::vector<int64_t> shape;           // Negative where an extent is symbolic.
    std::vector<std::string> axis_names;  // Empty where an extent is fixed.
  };

  // Opens libNAME.so and NAME.weights in `folder`. With 0 threads, it uses every available CPU.
  static Result<LoadedModel> Load(const std::filesystem::path& folder, std::string_view name,
                                  int threads);

  LoadedModel(LoadedModel&&) noexcept;
  LoadedModel& operator=(LoadedModel&&) noexcept;
  ~LoadedModel();

  std::vector<Port> Inputs() const;
  std::vector<Port> Outputs() const;

  // Restarts the random numbers of later runs.
  Status SetSeed(uint64_t seed);

  // Runs once and returns copies of the outputs. Fails with the library's own message, which names
  // the input or the node.
  Result<std::vector<TensorData>> Run(const std::vector<TensorData>& inputs);

  // Runs once to warm up and then `repeats` times on the same buffers. Returns the milliseconds
  // that each of those took, for inference alone.
  Result<std::vector<double>> Time(const std::vector<TensorData>& inputs, int repeats);

  struct KernelCall {
    size_t kernel;  // Its position in the manifest.
    std::string nodes;
    std::vector<int64_t> variables;
    double milliseconds;
  };

  // Runs once, and returns the kernel calls in the order in which they ran.
  Result<std::vector<KernelCall>> Profile(const std::vector<TensorData>& inputs);

 private:
  struct Library;

  explicit LoadedModel(std::unique_ptr<Library> library);

  std::unique_ptr<Library> library_;
};

}  // namespace granary
