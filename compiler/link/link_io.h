// The input and the result of the link task, and their encodings. They are apart from link.h so
// that the driver can use them without LLVM.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"
#include "compiler/weights/weights_file.h"
#include "ir/expr/dimension_name.h"
#include "ir/plan/plan.h"
#include "support/error.h"

namespace granary {

struct LinkInput {
  std::string name;  // As the user wrote it; see CheckModelName.
  Target target;
  Plan plan;
  std::vector<KernelObject> kernels;  // Plan::Step::kernel indexes these. Symbols may repeat.
  WeightsFingerprint weights_fingerprint{};
  // If set, each library is incomplete until the driver has appended the weights file to it.
  bool embeds_weights = false;
  std::vector<Plan> fallbacks;  // One for each level of the target after the first.
  DimensionLabels dimension_labels;
};

struct LinkedModel {
  std::string header;          // NAME.h
  std::string static_library;  // libNAME.a
  std::string shared_library;  // libNAME.so
};

// An input holds its plan as text, so decoding one verifies the plan. Only the build of Granary
// that wrote an encoding reads it, so the encodings are free to change.
std::string Encode(const LinkInput& input);
std::string Encode(const LinkedModel& model);
Result<LinkInput> DecodeLinkInput(std::string_view bytes);
Result<LinkedModel> DecodeLinkedModel(std::string_view bytes);

}  // namespace granary
