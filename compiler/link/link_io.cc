#include "compiler/link/link_io.h"

#include <utility>

#include "ir/expr/text.h"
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

template <typename Enum>
std::string EncodeEnum(Enum value) {
  return std::to_string(std::to_underlying(value));
}

template <typename Enum>
Result<Enum> DecodeEnum(std::string_view field, Enum last) {
  const int64_t number = GRANARY_TRY(DecodeInteger(field));
  if (number < 0 || number > std::to_underlying(last)) return Fail("{} is out of range", number);
  return static_cast<Enum>(number);
}

std::string EncodeExprs(const std::vector<Expr>& values) {
  return EncodeList(values, [](const Expr& value) { return Print(value); });
}

Result<Expr> DecodeExpr(std::string_view text) {
  TokenReader reader(text);
  Expr value = GRANARY_TRY(ReadExpr(reader));
  GRANARY_TRY(reader.ExpectEnd());
  return value;
}

std::string EncodePort(const Plan::Port& port) {
  return EncodeFields({port.name, Name(port.dtype), EncodeExprs(port.shape)});
}

Result<Plan::Port> DecodePort(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 3));
  const std::optional<DType> dtype = DTypeNamed(fields[1]);
  if (!dtype) return Fail("'{}' is not an element type", fields[1]);
  Shape shape = GRANARY_TRY(DecodeList(fields[2], DecodeExpr));
  return Plan::Port{std::string(fields[0]), *dtype, std::move(shape)};
}

std::string EncodeLocation(const Plan::Location& location) {
  return EncodeFields({EncodeEnum(location.space), std::to_string(location.position)});
}

Result<Plan::Location> DecodeLocation(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 2));
  return Plan::Location{GRANARY_TRY(DecodeEnum(fields[0], Plan::Space::kDeviceBlock)),
                        GRANARY_TRY(DecodeInteger(fields[1]))};
}

std::string EncodeSteps(const Plan::Steps& steps) {
  return EncodeList(steps, [](const Plan::Step& step) {
    return EncodeFields({EncodeEnum(step.action), EncodeList(step.arguments, EncodeLocation),
                         EncodeExprs(step.values), step.origin, std::to_string(step.kernel),
                         EncodeList(step.bodies, EncodeSteps)});
  });
}

Result<Plan::Steps> DecodeSteps(std::string_view bytes, int depth = 0) {
  if (depth > TokenReader::kMaxDepth) return Fail("the plan is nested too deeply");
  const Fields encoded_steps = GRANARY_TRY(DecodeFields(bytes));
  Plan::Steps steps;
  for (const std::string_view encoded : encoded_steps) {
    const Fields fields = GRANARY_TRY(DecodeFields(encoded, 6));
    Plan::Step& step = steps.emplace_back();
    step.action = GRANARY_TRY(DecodeEnum(fields[0], Plan::Action::kExtern));
    step.arguments = GRANARY_TRY(DecodeList(fields[1], DecodeLocation));
    step.values = GRANARY_TRY(DecodeList(fields[2], DecodeExpr));
    step.origin = fields[3];
    step.kernel = GRANARY_TRY(DecodeInteger(fields[4]));
    const Fields bodies = GRANARY_TRY(DecodeFields(fields[5]));
    for (const std::string_view body : bodies) {
      step.bodies.push_back(GRANARY_TRY(DecodeSteps(body, depth + 1)));
    }
  }
  return steps;
}

std::string EncodeExtern(const Plan::Extern& call) {
  const auto encode = [](const Plan::Extern::Argument& argument) {
    return EncodeFields({EncodeEnum(argument.dtype), std::to_string(argument.rank)});
  };
  return EncodeFields({call.symbol, EncodeList(call.arguments, encode),
                       std::to_string(call.input_count),
                       EncodeList(call.attribute_names, std::identity())});
}

Result<Plan::Extern::Argument> DecodeExternArgument(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 2));
  const int64_t rank = GRANARY_TRY(DecodeInteger(fields[1]));
  if (!std::in_range<uint8_t>(rank)) return Fail("{} is no rank", rank);
  return Plan::Extern::Argument{GRANARY_TRY(DecodeEnum(fields[0], DType::kF64)), rank};
}

Result<Plan::Extern> DecodeExtern(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 4));
  const Fields names = GRANARY_TRY(DecodeFields(fields[3]));
  Plan::Extern call{.symbol = std::string(fields[0]),
                    .attribute_names = {names.begin(), names.end()}};
  call.arguments = GRANARY_TRY(DecodeList(fields[1], DecodeExternArgument));
  call.input_count = static_cast<uint32_t>(GRANARY_TRY(DecodeInteger(fields[2])));
  return call;
}

std::string EncodePlan(const Plan& plan) {
  return EncodeFields(
      {EncodeList(plan.inputs, EncodePort), EncodeList(plan.outputs, EncodePort),
       EncodeSteps(plan.setup_steps), EncodeSteps(plan.steps), std::to_string(plan.arena_bytes),
       std::to_string(plan.weights_bytes), std::to_string(plan.derived_bytes),
       std::to_string(plan.block_count), std::to_string(plan.device_arena_bytes),
       std::to_string(plan.device_block_count), EncodeList(plan.externs, EncodeExtern)});
}

Result<Plan> DecodePlan(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 11));
  Plan plan;
  plan.inputs = GRANARY_TRY(DecodeList(fields[0], DecodePort));
  plan.outputs = GRANARY_TRY(DecodeList(fields[1], DecodePort));
  plan.setup_steps = GRANARY_TRY(DecodeSteps(fields[2]));
  plan.steps = GRANARY_TRY(DecodeSteps(fields[3]));
  plan.arena_bytes = GRANARY_TRY(DecodeInteger(fields[4]));
  plan.weights_bytes = GRANARY_TRY(DecodeInteger(fields[5]));
  plan.derived_bytes = GRANARY_TRY(DecodeInteger(fields[6]));
  plan.block_count = GRANARY_TRY(DecodeInteger(fields[7]));
  plan.device_arena_bytes = GRANARY_TRY(DecodeInteger(fields[8]));
  plan.device_block_count = GRANARY_TRY(DecodeInteger(fields[9]));
  plan.externs = GRANARY_TRY(DecodeList(fields[10], DecodeExtern));
  return plan;
}

}  // namespace

std::string Encode(const LinkInput& input) {
  return EncodeFields(
      {input.name, input.target.name, EncodePlan(input.plan),
       EncodeList(input.kernels, [](const KernelObject& kernel) { return Encode(kernel); }),
       std::string_view(reinterpret_cast<const char*>(&input.weights_fingerprint),
                        sizeof(WeightsFingerprint)),
       input.embeds_weights ? "embedded" : ""});
}

Result<LinkInput> DecodeLinkInput(std::string_view bytes) {
  const Fields fields = GRANARY_TRY(DecodeFields(bytes, 6));
  LinkInput input{.name = std::string(fields[0]), .embeds_weights = !fields[5].empty()};
  input.target = GRANARY_TRY(TargetNamed(fields[1]));
  input.plan = GRANARY_TRY(DecodePlan(fields[2]));
  input.kernels = GRANARY_TRY(DecodeList(fields[3], DecodeKernelObject));
  if (fields[4].size() != sizeof(WeightsFingerprint)) {
    return Fail("the weights' fingerprint has {} bytes", fields[4].size());
  }
  fields[4].copy(reinterpret_cast<char*>(&input.weights_fingerprint), sizeof(WeightsFingerprint));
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
