#include "compiler/task/request.h"

#include <array>
#include <ranges>
#include <utility>

#include "support/enum_table.h"
#include "support/fields.h"

namespace granary {
namespace {

constexpr auto kStages = MakeEnumTable<EnumName<TaskStage>>({
    {TaskStage::kLower, "lower"},
    {TaskStage::kSchedule, "schedule"},
    {TaskStage::kCodegen, "codegen"},
    {TaskStage::kListLlvm, "list-llvm"},
    {TaskStage::kListAssembly, "list-assembly"},
    {TaskStage::kLink, "link"},
    {TaskStage::kMeasure, "measure"},
});

}  // namespace

std::string_view Name(TaskStage stage) { return kStages[stage].name; }

std::string WithPtxas(std::string_view build_id, std::string_view ptxas_digest) {
  return Format("{}+{}", WithoutPtxas(build_id), ptxas_digest);
}

std::string_view WithoutPtxas(std::string_view build_id) {
  return build_id.substr(0, build_id.find('+'));
}

Request Request::ForStage(TaskStage stage, std::string_view stage_input) const {
  return {
      .stages = {stage},
      .input = std::string(stage_input),
      .target = stage == TaskStage::kLower ? "" : target,
      .variant = stage == TaskStage::kSchedule ? variant : "",
      .build_id = stage == TaskStage::kCodegen ? build_id : std::string(WithoutPtxas(build_id))};
}

std::string Encode(const Request& request) {
  const std::string stages = Join(request.stages, ",", [](TaskStage stage) { return Name(stage); });
  return EncodeFields({stages, request.input, request.target, request.variant, request.build_id});
}

Result<Request> DecodeRequest(std::string_view bytes) {
  const std::vector<std::string_view> fields = GRANARY_TRY(DecodeFields(bytes, 5));
  Request request{.input = std::string(fields[1]),
                  .target = std::string(fields[2]),
                  .variant = std::string(fields[3]),
                  .build_id = std::string(fields[4])};
  for (const auto name : std::views::split(fields[0], ',')) {
    const std::optional<TaskStage> stage = kStages.Named(std::string_view(name));
    if (!stage) return Fail("there is no stage '{}'", std::string_view(name));
    request.stages.push_back(*stage);
  }
  return request;
}

}  // namespace granary
