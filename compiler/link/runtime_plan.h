// A plan in the runtime's terms: its symbolic integers have become operations on registers.
// These structs are those of runtime/model_table.h, with containers in place of pointers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/common/kernel_object.h"
#include "runtime/model_table.h"

namespace granary {

struct RuntimePlan {
  using Registers = std::vector<runtime::Register>;

  struct Formula {
    std::vector<runtime::Operation> operations;
    std::string text;
    std::vector<std::pair<std::string, runtime::Register>> variables;
  };

  struct Step {
    runtime::Action action;
    std::string origin;
    Registers values;
    std::vector<runtime::Location> arguments;
    std::string kernel_symbol;
    std::optional<Formula> formula;
    std::vector<std::vector<Step>> bodies;
    size_t index = 0;
    bool is_static = false;  // Its values are constants.
  };
  using Steps = std::vector<Step>;

  struct Port {
    Registers extents;
    bool depends_on_data = false;
  };

  // Points into the kernels that were assembled.
  struct Gpu {
    std::vector<const KernelObject*> modules;
    std::vector<std::pair<size_t, const Launch*>> functions;  // Each with its module.
    std::vector<std::pair<size_t, std::string>> launches;     // A function, and the call's origin.
  };

  runtime::ModelTable scalars{};  // Its lists are empty.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Steps setup_steps;
  Steps shape_steps;
  Steps steps;
  std::vector<int64_t> registers;
  Gpu gpu;
};

}  // namespace granary
