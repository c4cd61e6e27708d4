// A model's plan in the form that the link stage writes into its library and the runtime
// interprets. Symbolic integers have become instructions on registers. The layout is the same on
// every target; a change to it needs a new version in entry_points.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/c_interface.h"
#include "runtime/cpu_features.h"
#include "runtime/kernel_abi.h"
#include "runtime/plan_types.h"
#include "runtime/weights_format.h"

namespace granary::runtime {

// A view of an array, like std::span, which the runtime cannot use.
template <typename Item>
struct List {
  const Item* items;
  size_t size;

  const Item* begin() const { return items; }
  const Item* end() const { return items + size; }
  const Item& operator[](size_t index) const { return items[index]; }
};

// An index into a context's array of integers. Each register holds a constant, a variable, or the
// result of one instruction. The variables of the inputs' shapes come first.
using Register = size_t;

enum class Opcode : uint64_t {
  kAdd,
  kSub,
  kMul,
  kFloorDiv,
  kFloorMod,
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kEqual,
  kLess,
  kLessEqual,
  kSelect,
};

struct Instruction {
  Opcode opcode;
  Register result;
  Register operands[3];  // Those that the opcode does not use are 0.
};

// A part of an error message: some text, and then a register's value.
struct Phrase {
  const char* text;
  Register value;
};

// The code that computes one symbolic integer or condition. The phrases are for error messages.
struct Formula {
  List<Instruction> instructions;  // Only those that no earlier step has executed.
  List<Phrase> demand;             // What a condition asks for, as in "7 must equal 8".
  List<Phrase> variables;          // Their names and values.
};

// StepAction says which arguments and values each step has. Here a kRequire has only one condition,
// which its formula computes.
struct Step {
  StepAction action;
  GranaryKernel* kernel;  // Null except in a kCall.
  List<Location> arguments;
  List<Register> values;
  const char* origin;
  const Formula* formula;  // Null except in a kEvaluate or a kRequire.
  List<List<Step>> bodies;
  size_t index;  // The number of its kernel, extern or launch.
};

struct Port {
  GranaryPort description;
  List<Register> extents;
  uint64_t depends_on_data;  // If not 0, its extents are known only after the last step.
};

// A tensor that a context keeps between runs.
struct State {
  Port current;
  // These two have a register for each axis. The next extents are known after the last step.
  List<Register> initial_extents;
  List<Register> next_extents;
  uint64_t is_cache;  // If not 0, runs may append to it along its first axis.
};

struct Extern {
  struct Argument {
    GranaryDataType dtype;
    int32_t rank;
  };

  GranaryExtern* function;
  const char* symbol;
  List<Argument> arguments;  // The inputs, then the attributes, then the outputs.
  size_t input_count;
  List<const char*> attribute_names;  // The last one is null.
};

// The code of one kernel. The PTX is for a GPU or a driver that cannot load the cubin.
struct GpuModule {
  List<char> cubin;
  const char* ptx;
};

// One entry point of a module.
struct GpuFunction {
  size_t module;
  const char* entry;
  size_t threads;  // Threads and shared memory are per thread block.
  size_t shared_bytes;
};

// What one kLaunch step runs. Each has its own fault word, so that a fault names the right node.
struct GpuLaunch {
  size_t function;
  const char* origin;
};

// This is all zeros for a CPU target.
struct GpuTable {
  int64_t compute_capability;
  // dlopen, dlsym and dlerror. The table points to them so that only models for a GPU import them.
  void* (*open_library)(const char* name, int flags);
  void* (*find_symbol)(void* library, const char* name);
  char* (*last_library_error)();
  List<GpuModule> modules;
  List<GpuFunction> functions;
  List<GpuLaunch> launches;
  size_t arena_bytes;
  size_t block_count;
};

struct ModelTable {
  List<Port> inputs;
  List<Port> outputs;
  List<State> state;
  List<Step> setup_steps;
  // A run starts with these. They touch no tensor: they check the conditions, and compute the
  // outputs' extents, that depend only on the inputs' shapes.
  List<Step> shape_steps;
  List<Step> steps;
  List<int64_t> registers;  // Their values in a new context.
  size_t input_variable_count;
  // The CPU target that the code was compiled for. For a GPU, that is its host.
  const char* target_name;
  FeatureSet required_features;
  size_t arena_bytes;
  size_t weights_bytes;
  const char* embedded_weights;  // A whole weights file, or null.
  size_t derived_bytes;
  size_t block_count;
  // Each of these four is the maximum over all steps. Scratch of symbolic size is left to
  // kReserveScratch steps.
  size_t scratch_bytes;
  size_t thread_scratch_bytes;
  size_t argument_count;
  size_t variable_count;
  WeightsFingerprint weights_fingerprint;
  List<Extern> externs;
  GpuTable gpu;
  // The same model for a CPU that lacks `required_features`, or null. It reads the same weights
  // file.
  const ModelTable* fallback;
};

}  // namespace granary::runtime
