#include "compiler/frontend/any_value.h"

#include <string_view>

#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/shape_checks.h"

namespace granary::frontend {
namespace {

template <typename Content>
Result<Content> ContentOf(const AnyValue& value, std::string_view wrong_kind) {
  if (std::holds_alternative<std::monostate>(value.content))
    return Mismatch("it is an optional that holds nothing");
  if (!std::holds_alternative<Content>(value.content)) return Fail("{}", wrong_kind);
  if (value.is_present)
    GRANARY_TRY(RequireCondition(*value.is_present, true, "its optional may hold nothing"));
  return std::get<Content>(value.content);
}

}  // namespace

Result<Value> AsTensor(const AnyValue& value) {
  return ContentOf<Value>(value, "it is a sequence, where only a tensor is supported");
}

Result<Sequence> AsSequence(const AnyValue& value) {
  return ContentOf<Sequence>(value, "it is a tensor instead of a sequence");
}

Result<Values> AsTensors(const Result<AnyValues>& values) {
  Values tensors;
  for (const AnyValue& value : GRANARY_TRY(values)) tensors.push_back(GRANARY_TRY(AsTensor(value)));
  return tensors;
}

AnyValues AsAny(const Values& tensors) {
  AnyValues values;
  for (const Value& tensor : tensors) values.push_back({tensor});
  return values;
}

}  // namespace granary::frontend
