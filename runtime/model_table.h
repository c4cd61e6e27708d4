// A model's plan as the link stage writes it into the library and the runtime walks it. The layout
// is the same on every target. Changing it changes the version in entry_points.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/c_interface.h"
#include "runtime/kernel_abi.h"
#include "runtime/weights_format.h"

namespace granary::runtime {

template <typename Item>
struct List {
  const Item* items;
  size_t size;

  const Item* begin() const { return items; }
  const Item* end() const { return items + size; }
  const Item& operator[](size_t index) const { return items[index]; }
};

// Kernels count on no tensor, and no extent, being larger.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;
// No target can address more, and below it no sum of sizes overflows.
inline constexpr int64_t kMaxBytes = int64_t{1} << 48;

// x86-64-v4 with VNNI.
inline constexpr int64_t kVnniLevel = 5;

// Numbers one of a context's integers, each of which is a constant, a variable, or the result of
// one operation. The variables of the inputs come first.
using Register = size_t;

enum class Operator : uint64_t {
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

struct Operation {
  Operator code;
  Register result;
  Register operands[3];  // Those that it does not need are 0.
};

struct Variable {
  const char* name;
  Register value;
};

// A symbolic integer.
struct Formula {
  List<Operation> operations;  // Those that no earlier step has done.
  const char* text;            // This and the variables are for messages.
  List<Variable> variables;
};

// These mean what their namesakes in ir/plan/plan.h do.
enum class Space : uint64_t {
  kInput,
  kOutput,
  kArena,
  kWeights,
  kDerived,
  kBlock,
  kDeviceArena,
  kDeviceBlock
};

struct Location {
  Space space;
  size_t position;
};

enum class Action : uint64_t {
  kCall,
  kRequire,  // Has one value, with its formula.
  kBind,
  kReserve,
  kGrow,
  kCopy,
  kIf,
  kScan,
  kWhile,
  kExtern,
  // A plan has no such steps.
  kEvaluate,        // Has only a formula.
  kReserveScratch,  // {shared bytes, bytes for each thread}
  kLaunch,  // A call's arguments, then its scratch {its variables, then the number of blocks}
  kReplay,  // Its body only puts work on a GPU's stream, and always the same.
};

struct Step {
  Action action;
  GranaryKernel* kernel;
  List<Location> arguments;
  List<Register> values;
  const char* origin;
  const Formula* formula;
  List<List<Step>> bodies;
  size_t index;  // Among the kernels, the externs, the launches or the graphs.
};

struct Port {
  GranaryPort description;
  List<Register> extents;
  uint64_t depends_on_data;  // If so, its extents are known only after the last step.
};

struct Extern {
  struct Argument {
    GranaryDataType dtype;
    int32_t rank;
  };

  GranaryExtern* function;
  const char* symbol;
  List<Argument> arguments;  // Inputs, attributes, outputs.
  size_t input_count;
  List<const char*> attribute_names;  // With a null one last.
};

struct GpuModule {
  List<char> cubin;
  const char* ptx;
};

struct GpuFunction {
  size_t module;
  const char* entry;
  size_t threads;
  size_t block_bytes;
};

struct GpuLaunch {
  size_t function;
  const char* origin;
};

// All zero for a CPU.
struct GpuTable {
  int64_t compute_capability;
  // dlopen, dlsym and dlerror. They come from here, so that no other model imports them.
  void* (*open_library)(const char* name, int flags);
  void* (*find_symbol)(void* library, const char* name);
  char* (*last_library_error)();
  List<GpuModule> modules;
  List<GpuFunction> functions;
  List<GpuLaunch> launches;
  size_t arena_bytes;
  size_t block_count;
  size_t graph_count;
};

struct ModelTable {
  List<Port> inputs;
  List<Port> outputs;
  List<Step> setup_steps;
  // A run starts with these. They touch no tensor, but check all that the inputs' shapes decide,
  // and compute the outputs' extents.
  List<Step> shape_steps;
  List<Step> steps;
  List<int64_t> registers;  // What they hold in a new context.
  size_t input_variable_count;
  int64_t x86_level;  // The N of x86-64-vN, or kVnniLevel, and 0 on other architectures.
  size_t arena_bytes;
  size_t weights_bytes;
  const char* embedded_weights;  // A whole weights file, or null.
  size_t derived_bytes;
  size_t block_count;
  // These four are the most that any step needs. Scratch of symbolic size has its own steps.
  size_t scratch_bytes;
  size_t thread_scratch_bytes;
  size_t argument_count;
  size_t variable_count;
  WeightsFingerprint weights_fingerprint;
  List<Extern> externs;
  GpuTable gpu;
};

}  // namespace granary::runtime
