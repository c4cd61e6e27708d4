// Lowers a plan to what the runtime executes. Symbolic integers become instructions on registers, a
// call of a GPU kernel becomes its launches, and steps are added that reserve scratch and replay
// CUDA graphs. table_image.h then lays the result out as a runtime::ModelTable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/link/link_io.h"
#include "runtime/model_table.h"
#include "support/error.h"

namespace granary {

// The structs of runtime/model_table.h that hold pointers have a counterpart here that owns its
// contents, and model_table.h documents their fields. Its other structs are used as they are. The
// ports' descriptions and the externs need no lowering, so they stay in the Plan.
struct RuntimePlan {
  using Registers = std::vector<runtime::Register>;

  using Phrases = std::vector<std::pair<std::string, runtime::Register>>;

  struct Formula {
    std::vector<runtime::Instruction> instructions;
    Phrases demand;
    Phrases variables;
  };

  struct Step {
    runtime::StepAction action;
    std::string origin;
    Registers values;
    std::vector<runtime::Location> arguments;
    std::string kernel_symbol;
    std::optional<Formula> formula;
    std::vector<std::vector<Step>> bodies;
    size_t index = 0;
  };
  using Steps = std::vector<Step>;

  struct Port {
    Registers extents;
    bool depends_on_data = false;
  };

  struct State {
    Port current;
    Registers initial_extents;
    Registers next_extents;
  };

  struct GpuFunction {
    size_t module;
    const Launch* launch;
  };

  struct GpuLaunch {
    size_t function;
    std::string origin;
  };

  runtime::ModelTable scalars{};  // Only the fields that are neither lists nor pointers are set.
  std::string_view target_name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> state;
  Steps setup_steps;
  Steps shape_steps;
  Steps steps;
  std::vector<int64_t> registers;
  std::vector<const KernelObject*> gpu_modules;
  std::vector<GpuFunction> gpu_functions;
  std::vector<GpuLaunch> gpu_launches;
};

// The input must have passed Link's checks, and must outlive the result, which points into its
// kernels. Fails if a step uses a variable before it is bound, or needs an operation on symbolic
// integers that the runtime lacks.
Result<RuntimePlan> MakeRuntimePlan(const LinkInput& input);

}  // namespace granary
