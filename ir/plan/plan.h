// The plan: which kernels a model calls, in which order, on which memory. The graph passes make
// it, the link stage turns it into a table, and the runtime walks that table.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "ir/expr/shape.h"

namespace granary {

struct Plan {
  // An input or output of the model. An input's extents are constants and plain variables.
  struct Port {
    std::string name;
    DType dtype;
    Shape shape;
  };

  enum class Space : uint8_t {
    // The caller's tensors, or else memory that the context keeps for them. If the target is a GPU,
    // they are on the device: the runtime copies those that the caller has elsewhere.
    kInput,
    kOutput,
    kArena,  // Intermediate values of static size; one arena per context.
    // The weights file, counted from the end of its header. This and the next are on the host and
    // on the device alike.
    kWeights,
    kDerived,  // What the setup steps computed from weights; one copy per loaded model.
    kBlock,    // An intermediate value of symbolic size, in memory of the context that can grow.
    kDeviceArena,
    kDeviceBlock,
  };

  struct Location {
    Space space;
    int64_t position;  // The number of an input, output or block, and otherwise an offset in bytes.

    bool operator==(const Location&) const = default;
  };

  // Each comment lists a step's arguments, then {its values}.
  enum class Action : uint8_t {
    kCall,     // The kernel's parameters, then its results {its variables}
    kRequire,  // {conditions}
    kBind,     // i64 scalar {variable}
    kReserve,  // block, or output that depends on data {bytes}: what it held is lost.
    kGrow,     // The same, but it keeps what it held.
    kCopy,     // from, into {bytes, offset in `into`}
    kIf,       // bool scalar: runs the first body, or else the second.
    // i64 scalar {variable, count}: runs its body `count` times. The scalar and the variable hold
    // the number of iterations that are done.
    kScan,
    kWhile,   // i64 scalar, bool scalar {variable}: the same, for as long as the bool is true.
    kExtern,  // inputs, attributes, outputs {the extents of each in turn}
  };

  // A call of a user's C function.
  struct Extern {
    struct Argument {
      DType dtype;
      int64_t rank;
    };

    std::string symbol;
    std::vector<Argument> arguments;
    size_t input_count = 0;
    std::vector<std::string> attribute_names;
  };

  struct Step {
    Action action;
    std::vector<Location> arguments;
    std::vector<Expr> values;
    std::string origin;  // The model's nodes, for the message of a failure.
    size_t kernel = 0;   // Of a call, among the model's distinct kernels; else among the externs.
    std::vector<std::vector<Step>> bodies;
  };
  using Steps = std::vector<Step>;

  // Every offset is a multiple of this, and so is the address that it is added to.
  static constexpr int64_t kAlignment = 64;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Steps setup_steps;  // Run once, at load; they touch only kWeights and kDerived.
  Steps steps;
  std::vector<Extern> externs;
  int64_t arena_bytes = 0;
  int64_t weights_bytes = 0;
  int64_t derived_bytes = 0;
  int64_t block_count = 0;
  int64_t device_arena_bytes = 0;
  int64_t device_block_count = 0;

  // Those of the setup come first, and those of a body where the body is.
  std::vector<const Step*> Calls() const;
};

// The variables that a run knows before it reads any data.
class InputVariables {
 public:
  explicit InputVariables(const std::vector<Plan::Port>& inputs);

  const std::set<std::string>& names() const { return names_; }
  // Whether `values` mention no others.
  bool Decide(std::span<const Expr> values) const;

 private:
  std::set<std::string> names_;
};

}  // namespace granary
