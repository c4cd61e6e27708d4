// The request and the result of the link task. The driver uses these without LLVM.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"
#include "compiler/weights/weights_file.h"
#include "ir/plan/plan.h"
#include "support/error.h"

namespace granary {

struct LinkInput {
  std::string name;  // As the user wrote it; see CheckModelName.
  Target target;
  Plan plan;
  std::vector<KernelObject> kernels;  // What Plan::Step::kernel counts. Symbols may repeat.
  WeightsFingerprint weights_fingerprint{};
  // Then each library lacks its end, which is the weights file.
  bool embeds_weights = false;
};

struct LinkedModel {
  std::string header;          // NAME.h
  std::string static_library;  // libNAME.a
  std::string shared_library;  // libNAME.so
};

std::string Encode(const LinkInput& input);
std::string Encode(const LinkedModel& model);
Result<LinkInput> DecodeLinkInput(std::string_view bytes);
Result<LinkedModel> DecodeLinkedModel(std::string_view bytes);

}  // namespace granary
