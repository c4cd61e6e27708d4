// The plan IR says which kernels a model calls, in which order, and on which memory. The planner
// makes it from a fused graph, the link stage turns it into a table in the model's library, and the
// runtime interprets that table. ir/plan/text.h has its text form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.h"
#include "ir/expr/shape.h"
#include "runtime/plan_types.h"
#include "support/error.h"

namespace granary {

struct Plan {
  // The runtime uses the same types. runtime/plan_types.h says what each enumerator means.
  using Action = runtime::StepAction;
  using Space = runtime::MemorySpace;
  using Location = runtime::Location;

  // An input or output of the model. Each extent of an input is a constant or a plain variable.
  struct Port {
    std::string name;
    DType dtype;
    Shape shape;
  };

  // A tensor that the context keeps between runs. ir/graph/state_tensor.h explains the last fields.
  struct State {
    Port current;  // Its shape is like an input's.
    Port next;
    Shape initial;
    bool is_cache = false;
  };

  // The signature of one call of a user's C function.
  struct Extern {
    struct Argument {
      DType dtype;
      int64_t rank;
    };

    std::string symbol;
    std::vector<Argument> arguments;  // The inputs, then the attributes, then the outputs.
    size_t input_count = 0;
    std::vector<std::string> attribute_names;
  };

  struct Step {
    Action action;
    std::vector<Location> arguments;
    std::vector<Expr> values;
    std::string origin;  // Names the model's nodes that the step comes from, for error messages.
    // For kCall, an index into the model's distinct kernels. For kExtern, one into `externs`.
    size_t kernel = 0;
    std::vector<std::vector<Step>> bodies;
  };
  using Steps = std::vector<Step>;

  // Every offset is a multiple of this, and so is the address that it is added to.
  static constexpr int64_t kAlignment = 64;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> state;
  // These run once, at load. They touch only kWeights, kDerived and blocks, which they do not share
  // with any run.
  Steps setup_steps;
  Steps steps;
  std::vector<Extern> externs;
  int64_t arena_bytes = 0;
  int64_t weights_bytes = 0;
  int64_t derived_bytes = 0;
  int64_t block_count = 0;
  int64_t device_arena_bytes = 0;
  int64_t device_block_count = 0;

  // Returns every kCall step, those inside bodies too, in the order of the plan's text: the setup
  // comes first.
  std::vector<const Step*> Calls() const;
};

// Checks that each step has the arguments, values and bodies that its action takes, that each
// argument starts inside the plan's memory, and that no static size is above kMaxBytes. The link
// stage checks the rest: that the kernels exist, that each step can reach its arguments on the
// target, and that each variable is bound before its use.
Status Verify(const Plan& plan);

// Fails unless `bytes` is within 0 to kMaxBytes. The message starts with `what`.
Status CheckMemorySize(std::string_view what, int64_t bytes);

// The variables in the shapes of a model's inputs and state, which a run knows before it reads any
// data.
class InputVariables {
 public:
  explicit InputVariables(const Plan& plan);

  const std::set<std::string>& names() const { return names_; }
  // Whether the inputs' shapes decide all of `values`, because those mention only these variables
  // and derived ones. A variable is *derived* if it is set by just one step, a kAssign outside all
  // bodies, whose value the inputs' shapes decide.
  bool Decide(std::span<const Expr> values) const;

 private:
  std::set<std::string> names_;
  std::set<std::string> derived_;
};

}  // namespace granary
