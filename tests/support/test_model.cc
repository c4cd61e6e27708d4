#include "tests/support/test_model.h"

#include <onnx/onnx_pb.h>

#include <random>
#include <string>

#include "compiler/onnx/file/model_text.h"
#include "support/file.h"

namespace granary {
namespace {

std::string RandomFloats(int64_t count, float low, float high, std::mt19937& random) {
  std::uniform_real_distribution<float> uniform(low, high);
  std::string bytes;
  for (int64_t index = 0; index < count; ++index) {
    const float value = uniform(random);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  return bytes;
}

Result<onnx::TensorProto> RandomWeight(const onnx::ValueInfoProto& input, std::mt19937& random) {
  const auto& type = input.type().tensor_type();
  if (type.elem_type() != onnx::TensorProto::FLOAT) return Fail("{} is not float", input.name());
  onnx::TensorProto weight;
  weight.set_name(input.name());
  weight.set_data_type(onnx::TensorProto::FLOAT);
  int64_t count = 1;
  for (const auto& dimension : type.shape().dim()) {
    if (!dimension.has_dim_value()) return Fail("{} has no fixed shape", input.name());
    weight.add_dims(dimension.dim_value());
    count *= dimension.dim_value();
  }
  weight.set_raw_data(input.name().starts_with("p_") ? RandomFloats(count, 0.5F, 1.5F, random)
                                                     : RandomFloats(count, -1, 1, random));
  return weight;
}

void MoveOutside(onnx::TensorProto& weight, const std::string& location, std::string& file) {
  const auto add_entry = [&](std::string_view key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *weight.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  add_entry("location", location);
  add_entry("offset", std::to_string(file.size()));
  add_entry("length", std::to_string(weight.raw_data().size()));
  file += weight.raw_data();
  weight.clear_raw_data();
}

}  // namespace

Status WriteTestModel(const std::filesystem::path& path, std::string_view text,
                      const TestModelOptions& options) {
  onnx::ModelProto model;
  GRANARY_CHECK(
      model.ParseFromString(GRANARY_TRY(onnx_import::EncodeModelText(std::string(text)))));
  onnx::GraphProto& graph = *model.mutable_graph();
  const auto declared = graph.input();
  graph.clear_input();

  std::mt19937 random(options.seed);
  const std::filesystem::path data_path = path.string() + ".data";
  std::string data;
  for (const onnx::ValueInfoProto& input : declared) {
    if (!input.name().starts_with("w_") && !input.name().starts_with("p_")) {
      *graph.add_input() = input;
      continue;
    }
    onnx::TensorProto weight = GRANARY_TRY(RandomWeight(input, random));
    if (options.external_data) MoveOutside(weight, data_path.filename(), data);
    *graph.add_initializer() = weight;
  }
  if (options.external_data) GRANARY_TRY(WriteFile(data_path, data));
  return WriteFile(path, model.SerializeAsString());
}

}  // namespace granary
