#include "tests/fuzz/targets.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>
#include <variant>

#include "cache/build_record.h"
#include "compiler/link/link_io.h"
#include "compiler/onnx/file/tensor_file.h"
#include "compiler/onnx/import.h"
#include "compiler/pipeline/pipeline.h"
#include "compiler/schedule/space/records.h"
#include "compiler/task/request.h"
#include "compiler/task/run_task.h"
#include "ir/graph/text.h"
#include "ir/loops/text.h"
#include "ir/plan/text.h"
#include "ir/tensor/text.h"
#include "runtime/weights.h"
#include "runtime/weights_format.h"
#include "support/memory_file.h"
#include "tools/granary/common/batch_list.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

// Checks that whatever `parse` accepts can be printed and parsed again, and that the text settles.
bool RoundTrips(auto parse, std::string_view text) {
  const auto parsed = parse(text);
  if (!parsed) return false;
  const std::string printed = Print(*parsed);
  const std::string again = Print(Must(parse(printed)));
  GRANARY_CHECK(Print(Must(parse(again))) == again);
  return true;
}

bool IsWhole(const Result<TensorData>& tensor) {
  if (!tensor) return false;
  const bool is_empty = std::ranges::contains(tensor->shape, 0);
  GRANARY_CHECK(std::ssize(tensor->bytes.view) ==
                (is_empty ? 0 : tensor->ElementCount() * ByteSize(tensor->dtype)));
  return true;
}

// Takes a model as far as its plan, which is all that `granary` does without a task.
bool FuzzOnnx(std::string_view bytes) {
  const Descriptor file = Must(MakeMemoryFile(bytes));
  IsWhole(ReadTensorFile(PathOf(file)));
  Result<ImportedModel> model = ImportOnnx(PathOf(file));
  if (!model) return false;
  Must(Verify(model->function));
  // A plan may exceed the runtime's limits, which is an error that the link stage reports.
  const auto verify = [](const PassRun& /*pass*/, const PipelineState& after) {
    if (!std::holds_alternative<PlannedModel>(after.ir)) Must(Verify(after));
  };
  const PipelineOptions options{Must(TargetNamed("x86-64-v3")), model->output_names};
  return RunPipeline(std::move(model->function), options, {.observe = verify}).has_value();
}

bool FuzzIr(std::string_view text) {
  return RoundTrips(ParseModule, text) || RoundTrips(ParseProgram, text) ||
         RoundTrips(ParseLoopKernel, text) || RoundTrips(ParsePlan, text);
}

std::string TakeLine(std::string_view& text) {
  const std::string line(text.substr(0, text.find('\n')));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

// lld parses the object files, and ends the process if one is malformed. So each is replaced by the
// object of an empty kernel.
void ReplaceObjects(Request& request) {
  Result<LinkInput> link = DecodeLinkInput(request.input);
  if (!link) return;
  const Request codegen{.stages = {TaskStage::kCodegen},
                        .input = "kernel() () {}",
                        .target = std::string(HostOf(link->target).name)};
  const KernelObject empty = Must(DecodeKernelObject(Must(RunTask(Encode(codegen), {}))));
  for (KernelObject& kernel : link->kernels) {
    if (kernel.IsForGpu()) continue;
    kernel.object = empty.object;
    if (kernel.symbol.size() == empty.symbol.size()) kernel.symbol = empty.symbol;
  }
  request.input = Encode(*link);
}

bool Runs(Request request) {
  ReplaceObjects(request);
  return RunTask(Encode(request), {}).has_value();
}

// A request's fields start with their lengths, which most mutations would spoil. So the bytes are
// also read as a stage's number, a target and a variant, each on a line, and then the input.
bool FuzzRequest(std::string_view bytes) {
  if (Result<Request> request = DecodeRequest(bytes)) return Runs(std::move(*request));
  const std::string stage = TakeLine(bytes);
  if (stage.size() != 1 || stage[0] < '0' || stage[0] - '0' >= std::ssize(kFuzzedStages))
    return false;
  Request request{.stages = {kFuzzedStages[stage[0] - '0']}};
  request.target = TakeLine(bytes);
  request.variant = TakeLine(bytes);
  request.input = bytes;
  return Runs(std::move(request));
}

bool FuzzNpy(std::string_view bytes) {
  return IsWhole(ReadNpy(PathOf(Must(MakeMemoryFile(bytes)))));
}

// The bytes are a weights file without the zeros that pad its header. The model table expects 64
// bytes of weights.
bool FuzzWeights(std::string_view bytes) {
  std::string contents(bytes);
  if (constexpr size_t kPreamble = sizeof(runtime::WeightsPreamble); contents.size() > kPreamble)
    contents.insert(kPreamble, runtime::kWeightsHeaderBytes - kPreamble, '\0');
  const Descriptor file = Must(MakeMemoryFile(contents));
  const runtime::ModelTable table{.weights_bytes = 64};
  runtime::Mapping mapping{};
  GranaryError error;
  if (runtime::MapWeights(table, PathOf(file).c_str(), &mapping, &error) != GRANARY_OK)
    return false;
  const int64_t version = runtime::StampOf(mapping.start).preamble.version;
  GRANARY_CHECK(static_cast<int64_t>(mapping.size) == runtime::WeightsFileBytes(64, version));
  GRANARY_CHECK(runtime::CheckWeights(table, mapping.start, mapping.size, &error) == GRANARY_OK);
  munmap(mapping.start, mapping.size);
  return true;
}

bool FuzzRecords(std::string_view bytes) {
  const auto read = [](std::string_view text) {
    return ReadRecords(PathOf(Must(MakeMemoryFile(text))));
  };
  return RoundTrips(read, bytes);
}

bool FuzzManifest(std::string_view bytes) {
  const auto models = ReadBatchManifest(PathOf(Must(MakeMemoryFile(bytes))));
  if (!models) return false;
  for (const ListedModel& model : *models) {
    GRANARY_CHECK(model.output.is_relative());
    GRANARY_CHECK(!std::ranges::contains(model.output, std::filesystem::path("..")));
  }
  return true;
}

bool FuzzLog(std::string_view bytes) {
  const Result<BuildRecord> build = DecodeBuildRecord(bytes);
  if (build) Must(DecodeBuildRecord(Encode(*build)));
  return build.has_value();
}

}  // namespace

const std::map<std::string_view, FuzzTarget>& FuzzTargets() {
  static const std::map<std::string_view, FuzzTarget> targets{
      {"onnx", FuzzOnnx},         {"ir", FuzzIr},           {"request", FuzzRequest},
      {"npy", FuzzNpy},           {"weights", FuzzWeights}, {"records", FuzzRecords},
      {"manifest", FuzzManifest}, {"log", FuzzLog}};
  return targets;
}

}  // namespace granary
