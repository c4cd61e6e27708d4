#include "runtime/run.h"

#include "runtime/arguments.h"
#include "runtime/gpu_run.h"
#include "runtime/report.h"
#include "runtime/steps.h"
#include "runtime/weights.h"

namespace granary::runtime {
namespace {

enum class Phase : uint8_t { kBeforeRun, kAfterRun };

GranaryStatus InferShapes(GranaryContext& context, List<GranaryTensor> inputs,
                          GranaryError* error) {
  GRANARY_RETURN_FAILURE(BindShapes(context, PortDirection::kInput, inputs, error));
  GRANARY_RETURN_FAILURE(context.kept_state.BindShapes(context.registers, error));
  return RunSteps(context, context.table->shape_steps, error);
}

GranaryStatus FillOutputPorts(GranaryContext& context, Phase phase, GranaryError* error) {
  int64_t* extents = context.output_extents;
  for (size_t i = 0; i < context.table->outputs.size; ++i) {
    const Port& output = context.table->outputs[i];
    GranaryPort& port = context.output_ports[i] = output.description;
    if (phase == Phase::kBeforeRun && output.depends_on_data != 0) continue;
    int64_t bytes = 0;
    GRANARY_RETURN_FAILURE(MeasureOutput(output, context.registers, &bytes, error));
    port.bytes = bytes;
    port.tensor.shape = extents;
    for (const Register extent : output.extents) *extents++ = context.registers[extent];
    if (phase == Phase::kAfterRun) port.tensor.data = context.outputs[i];
  }
  return GRANARY_OK;
}

// Refuses an input that lies in a kept output: the run would overwrite or free it while in use.
GranaryStatus CheckKeptOutputs(GranaryContext& context, GranaryError* error) {
  const ModelTable& table = *context.table;
  for (size_t i = 0; i < table.outputs.size; ++i) {
    const MemoryBlock& block = context.kept_outputs[i];
    const auto begin = reinterpret_cast<uintptr_t>(block.start);
    context.address_ranges[table.inputs.size + i] = {begin, begin + block.capacity,
                                                     table.outputs[i].description.name, true};
  }
  return CheckOverlaps(context, error);
}

// An output whose shape depends on data gets its memory later, from a kReserve or kGrow step.
GranaryStatus ReserveKeptOutputs(GranaryContext& context, GranaryError* error) {
  for (size_t i = 0; i < context.table->outputs.size; ++i) {
    const Port& output = context.table->outputs[i];
    MemoryBlock& block = context.kept_outputs[i];
    if (output.depends_on_data == 0) {
      int64_t bytes = 0;
      GRANARY_RETURN_FAILURE(MeasureOutput(output, context.registers, &bytes, error));
      GRANARY_RETURN_FAILURE(
          Reserve(block, bytes, Contents::kLost, output.description.name, error));
    }
    context.outputs[i] = block.start;
  }
  return GRANARY_OK;
}

GranaryStatus RunOnCpu(GranaryContext& context, GranaryError* error) {
  GRANARY_RETURN_FAILURE(context.kept_state.BeginRun(error));
  return RunSteps(context, context.table->steps, error);
}

GranaryStatus RunModel(GranaryContext& context, const GranaryTensor* inputs,
                       const GranaryTensor* outputs, GranaryError* error) {
  const GranaryModel& model = *context.model;
  const char* weights_file = model.weights - kWeightsHeaderBytes;
  GRANARY_RETURN_FAILURE(CheckUnchanged(weights_file, model.stamp, error));
  GRANARY_RETURN_FAILURE(context.gpu != nullptr ? RunOnGpu(context, inputs, outputs, error)
                                                : RunOnCpu(context, error));
  return CheckUnchanged(weights_file, model.stamp, error);
}

// Makes the run's state the context's if it has succeeded, and otherwise undoes it.
GranaryStatus EndRun(GranaryContext& context, GranaryStatus status) {
  if (status == GRANARY_OK) {
    context.kept_state.Commit(context.registers);
  } else {
    context.kept_state.RollBack();
  }
  return status;
}

}  // namespace

GranaryStatus Run(GranaryContext& context, List<GranaryTensor> inputs, List<GranaryTensor> outputs,
                  GranaryError* error) {
  for (const Port& output : context.table->outputs) {
    if (output.depends_on_data == 0) continue;
    return Report(error, GRANARY_BAD_ARGUMENT,
                  "the shape of output '%.200s' depends on data, so call run_in_context",
                  output.description.name);
  }
  GRANARY_RETURN_FAILURE(InferShapes(context, inputs, error));
  GRANARY_RETURN_FAILURE(BindData(context, PortDirection::kInput, inputs, error));
  GRANARY_RETURN_FAILURE(BindShapes(context, PortDirection::kOutput, outputs, error));
  GRANARY_RETURN_FAILURE(BindData(context, PortDirection::kOutput, outputs, error));
  GRANARY_RETURN_FAILURE(CheckOverlaps(context, error));
  return EndRun(context, RunModel(context, inputs.items, outputs.items, error));
}

GranaryStatus DescribeOutputs(GranaryContext& context, List<GranaryTensor> inputs,
                              GranaryError* error) {
  GRANARY_RETURN_FAILURE(InferShapes(context, inputs, error));
  return FillOutputPorts(context, Phase::kBeforeRun, error);
}

GranaryStatus RunInContext(GranaryContext& context, List<GranaryTensor> inputs,
                           GranaryError* error) {
  GRANARY_RETURN_FAILURE(InferShapes(context, inputs, error));
  GRANARY_RETURN_FAILURE(BindData(context, PortDirection::kInput, inputs, error));
  GRANARY_RETURN_FAILURE(CheckKeptOutputs(context, error));
  GRANARY_RETURN_FAILURE(ReserveKeptOutputs(context, error));
  GranaryStatus status = RunModel(context, inputs.items, nullptr, error);
  if (status == GRANARY_OK) status = FillOutputPorts(context, Phase::kAfterRun, error);
  return EndRun(context, status);
}

}  // namespace granary::runtime
