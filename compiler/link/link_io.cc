#include "compiler/link/link_io.h"

#include "ir/plan/text.h"
#include "support/fields.h"

namespace granary {
namespace {

using Fields = std::vector<std::string_view>;

std::string EncodeKernels(const std::vector<KernelObject>& kernels) {
  std::vector<std::string> encoded;
  encoded.reserve(kernels.size());
  for (const KernelObject& kernel : kernels) encoded.push_back(Encode(kernel));
  return EncodeFields({encoded.begin(), encoded.end()});
}

Result<std::vector<KernelObject>> DecodeKernels(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes));
  std::vector<KernelObject> kernels;
  for (const std::string_view field : fields)
    kernels.push_back(GRANARY_TRY(DecodeKernelObject(field)));
  return kernels;
}

}  // namespace

std::string Encode(const LinkInput& input) {
  std::string fallbacks;
  for (const Plan& plan : input.fallbacks) fallbacks += EncodeFields({Print(plan)});
  std::string labels;
  for (const auto& [variable, label] : input.dimension_labels)
    labels += EncodeFields({variable, label});
  return EncodeFields({input.name, input.target.name, Print(input.plan),
                       EncodeKernels(input.kernels),
                       std::string_view(reinterpret_cast<const char*>(&input.weights_fingerprint),
                                        sizeof(WeightsFingerprint)),
                       input.embeds_weights ? "embedded" : "", fallbacks, labels});
}

Result<LinkInput> DecodeLinkInput(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 8));
  LinkInput input{.name = std::string(fields[0]), .embeds_weights = !fields[5].empty()};
  input.target = GRANARY_TRY(TargetNamed(fields[1]));
  input.plan = GRANARY_TRY(ParsePlan(fields[2]));
  input.kernels = GRANARY_TRY(DecodeKernels(fields[3]));
  if (fields[4].size() != sizeof(WeightsFingerprint)) {
    return Fail("the weights' fingerprint has {} bytes", fields[4].size());
  }
  fields[4].copy(reinterpret_cast<char*>(&input.weights_fingerprint), sizeof(WeightsFingerprint));
  for (const std::string_view plan : GRANARY_TRY(DecodeFields(fields[6])))
    input.fallbacks.push_back(GRANARY_TRY(ParsePlan(plan)));
  const Fields labels = GRANARY_TRY(DecodeFields(fields[7]));
  for (size_t i = 0; i + 1 < labels.size(); i += 2)
    input.dimension_labels.emplace(labels[i], labels[i + 1]);
  return input;
}

std::string Encode(const LinkedModel& model) {
  return EncodeFields({model.header, model.static_library, model.shared_library});
}

Result<LinkedModel> DecodeLinkedModel(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 3));
  return LinkedModel{std::string(fields[0]), std::string(fields[1]), std::string(fields[2])};
}

}  // namespace granary
