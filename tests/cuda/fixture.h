// A fixture that runs shell commands with the fake NVIDIA driver in place of a real one.
#pragma once

#include <algorithm>
#include <ranges>
#include <vector>

#include "support/file.h"
#include "tests/farm/fixture.h"
#include "tools/model_io/npy.h"

namespace granary {

constexpr std::string_view kSm80 = R"(--target cuda:sm_80 --ptxas "$PTXAS")";

class CudaTest : public FarmTest {
 protected:
  void WriteInputs(const std::vector<TensorData>& inputs) const {
    Ok(MakeFolder(folder_ / "in"));
    for (size_t i = 0; i < inputs.size(); ++i)
      Ok(WriteNpy(folder_ / Format("in/input_{}.npy", i), inputs[i]));
  }

  TensorData Output() const { return Ok(ReadNpy(folder_ / "got/output_0.npy")); }

  // Runs `command` on the fake driver. `settings` assigns the environment variables of fake/gpu.h.
  Ended OnGpu(std::string_view command, std::string_view settings = "") const {
    return Shell(Format(R"(LD_LIBRARY_PATH="$SOURCE/tests/cuda" FAKE_CUDA_LOG=calls {} {})",
                        settings, command));
  }

  // Runs the model in out/.
  Ended Run(std::string_view settings = "", std::string_view flags = "") const {
    return OnGpu(Format("granary run out --inputs in --outputs got {}", flags), settings);
  }

  // Returns the driver calls that the last command made.
  std::vector<std::string> Calls() const {
    return std::views::split(std::string(Ok(MapFile(folder_ / "calls")).view), '\n') |
           std::views::filter([](const auto& line) { return !line.empty(); }) |
           std::ranges::to<std::vector<std::string>>();
  }

  int64_t CountCalls(std::string_view call) const { return std::ranges::count(Calls(), call); }
};

}  // namespace granary
