#include "compiler/link/link_io.h"

#include <algorithm>
#include <utility>

#include "support/fields.h"

namespace granary {
namespace {

using Fields = std::vector<std::string_view>;

template <typename Item, typename Encoder>
std::string EncodeList(const std::vector<Item>& items, Encoder encode) {
  std::vector<std::string> encoded;
  encoded.reserve(items.size());
  for (const Item& item : items) encoded.push_back(encode(item));
  return EncodeFields({encoded.begin(), encoded.end()});
}

template <typename Item>
Result<std::vector<Item>> DecodeList(std::string_view bytes,
                                     Result<Item> (*decode)(std::string_view)) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes));
  std::vector<Item> items;
  for (const std::string_view field : fields) items.push_back(GRANARY_TRY(decode(field)));
  return items;
}

std::string EncodePort(const Plan::Port& port) {
  return EncodeFields({port.name, Name(port.dtype), EncodeList(port.shape, [](int64_t extent) {
                         return std::to_string(extent);
                       })});
}

Result<Plan::Port> DecodePort(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 3));
  const std::optional<DType> dtype = DTypeNamed(fields[1]);
  if (!dtype) return Fail("'{}' is not an element type", fields[1]);
  std::vector<int64_t> shape = GRANARY_TRY(DecodeList(fields[2], DecodeInteger));
  return Plan::Port{std::string(fields[0]), *dtype, std::move(shape)};
}

std::string EncodeLocation(const Plan::Location& location) {
  return EncodeFields(
      {std::to_string(std::to_underlying(location.space)), std::to_string(location.position)});
}

Result<Plan::Location> DecodeLocation(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 2));
  const int64_t space = GRANARY_TRY(DecodeInteger(fields[0]));
  if (space < 0 || space > std::to_underlying(Plan::Space::kDerived)) {
    return Fail("{} is not a memory space", space);
  }
  return Plan::Location{static_cast<Plan::Space>(space), GRANARY_TRY(DecodeInteger(fields[1]))};
}

std::string EncodeCall(const Plan::Call& call) {
  return EncodeFields(
      {std::to_string(call.kernel), EncodeList(call.arguments, EncodeLocation), call.origin});
}

Result<Plan::Call> DecodeCall(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 3));
  return Plan::Call{.kernel = static_cast<size_t>(GRANARY_TRY(DecodeInteger(fields[0]))),
                    .arguments = GRANARY_TRY(DecodeList(fields[1], DecodeLocation)),
                    .origin = std::string(fields[2])};
}

std::string EncodePlan(const Plan& plan) {
  return EncodeFields({EncodeList(plan.inputs, EncodePort), EncodeList(plan.outputs, EncodePort),
                       EncodeList(plan.setup_calls, EncodeCall), EncodeList(plan.calls, EncodeCall),
                       std::to_string(plan.arena_bytes), std::to_string(plan.weights_bytes),
                       std::to_string(plan.derived_bytes)});
}

Result<Plan> DecodePlan(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 7));
  Plan plan;
  plan.inputs = GRANARY_TRY(DecodeList(fields[0], DecodePort));
  plan.outputs = GRANARY_TRY(DecodeList(fields[1], DecodePort));
  plan.setup_calls = GRANARY_TRY(DecodeList(fields[2], DecodeCall));
  plan.calls = GRANARY_TRY(DecodeList(fields[3], DecodeCall));
  plan.arena_bytes = GRANARY_TRY(DecodeInteger(fields[4]));
  plan.weights_bytes = GRANARY_TRY(DecodeInteger(fields[5]));
  plan.derived_bytes = GRANARY_TRY(DecodeInteger(fields[6]));
  return plan;
}

}  // namespace

std::string Encode(const LinkInput& input) {
  return EncodeFields(
      {input.name, input.target.name, EncodePlan(input.plan),
       EncodeList(input.kernels, [](const KernelObject& kernel) { return Encode(kernel); }),
       std::string(input.weights_fingerprint.begin(), input.weights_fingerprint.end())});
}

Result<LinkInput> DecodeLinkInput(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 5));
  LinkInput input{.name = std::string(fields[0])};
  input.target = GRANARY_TRY(TargetNamed(fields[1]));
  input.plan = GRANARY_TRY(DecodePlan(fields[2]));
  input.kernels = GRANARY_TRY(DecodeList(fields[3], DecodeKernelObject));
  if (fields[4].size() != input.weights_fingerprint.size()) {
    return Fail("the weights' fingerprint has {} bytes", fields[4].size());
  }
  std::ranges::copy(fields[4], input.weights_fingerprint.begin());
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
