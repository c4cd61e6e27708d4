#include "compiler/onnx/domains.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/ml/ml.h"

namespace granary::onnx_import {
namespace {

struct Domain {
  std::string_view name;
  int64_t oldest;
  int64_t newest;
};

constexpr auto kDomains = std::to_array<Domain>({
    {"", kOldestOpset, kNewestOpset},
    {"ai.onnx.preview", 1, 1},
    {kMicrosoftDomain, 1, 1},
    {kMlDomain, 1, 5},
});

// ONNX Runtime's tools do not always import the domains that they write, and it then reads their
// operators in the newest opset. It would be a guess to do that for the standard domain.
Result<int64_t> OpsetOf(std::string_view name, const Opsets& opsets) {
  const Domain& domain = *std::ranges::find(kDomains, name, &Domain::name);
  const auto imported = opsets.find(name);
  if (imported == opsets.end()) return name.empty() ? 0 : domain.newest;
  const int64_t opset = imported->second;
  if (opset >= domain.oldest && opset <= domain.newest) return opset;
  return Fail("opset {}{}{} is not supported, only {} to {}", opset, name.empty() ? "" : " of ",
              name, domain.oldest, domain.newest);
}

const Operator* FindOperator(std::string_view domain, std::string_view name) {
  static const auto by_name = [] {
    std::map<std::pair<std::string_view, std::string_view>, const Operator*> table;
    for (const OperatorFamily& family : OperatorFamilies()) {
      for (const Operator& row : family.operators) {
        GRANARY_CHECK(table.emplace(std::pair(family.domain, row.name), &row).second);
      }
    }
    return table;
  }();
  const auto found = by_name.find({domain, name});
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace

const std::vector<OperatorFamily>& OperatorFamilies() {
  static const std::vector<OperatorFamily> families = [] {
    std::vector<OperatorFamily> all = StandardFamilies();
    all.append_range(MicrosoftFamilies());
    all.append_range(MlFamilies());
    return all;
  }();
  return families;
}

Status CheckStandardOpset(const Opsets& opsets) {
  GRANARY_TRY(OpsetOf("", opsets));
  return {};
}

Result<VersionedOperator> OperatorOf(const ModelNode& node, const Opsets& opsets) {
  const Operator* row = FindOperator(node.domain, node.op_type);
  if (row == nullptr) return Fail("the operator is not supported");
  const int64_t opset = GRANARY_TRY(OpsetOf(node.domain, opsets));
  if (opset < row->since) {
    return Fail("the operator is supported from opset {}, but the model uses opset {}", row->since,
                opset);
  }
  for (size_t index = 0; index < row->required_inputs; ++index) {
    if (index >= node.inputs.size() || node.inputs[index].empty()) {
      return Fail("input {} is missing", index);
    }
  }
  return VersionedOperator{*row, opset};
}

}  // namespace granary::onnx_import
