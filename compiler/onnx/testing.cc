#include "compiler/onnx/testing.h"

#include <vector>

#include "compiler/lower/evaluate.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/import.h"
#include "ir/encoding.h"
#include "ir/expr/scalar.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

std::filesystem::path ModelFile(int opset, std::string_view graph) {
  std::filesystem::path path = NewTestFolder() / "model.onnxtxt";
  Ok(WriteFile(path, Format(R"(<ir_version: 10, opset_import: ["" : {}, "local" : 1]> g {})", opset,
                            graph)));
  return path;
}

std::vector<TensorData> Arguments(int opset, const Function& function, std::string_view values) {
  if (values.empty()) return {};
  const onnx_import::Model holder =
      Ok(onnx_import::ReadModel(ModelFile(opset, Format("() => (y) <{}> {{}}", values))));
  std::vector<TensorData> arguments;
  for (const NodeId id : function.Parameters()) {
    arguments.push_back(Unpacked(Ok(holder.graph.initializers.at(function[id].origin))));
  }
  return arguments;
}

std::string Show(const TensorData& tensor) {
  std::string text = Format("{}[{}]", Name(tensor.dtype), Join(tensor.shape, ","));
  for (int64_t index = 0; index < tensor.ElementCount(); ++index) {
    Scalar element = ReadScalar(tensor.dtype, tensor.bytes.view, index);
    if (IsEncoded(tensor.dtype))
      element = Scalar::Real(EncodingOf(tensor.dtype).Decode(element.integer));
    const std::string number =
        IsBits(tensor.dtype) ? Format("{}", element.integer) : Format("{:.4g}", element.real());
    text += " " + (number == "-nan" ? "nan" : number);
  }
  return text;
}

}  // namespace

std::string Y(int opset, std::string_view initializers, std::string_view nodes,
              const RunTimeInputs& inputs, std::string_view functions) {
  const std::string graph =
      Format("({}) => (y) <{}> {{ {} }} {}", inputs.declared, initializers, nodes, functions);
  const Result<ImportedModel> model = ImportOnnx(ModelFile(opset, graph));
  if (!model) return "refused: " + model.error().message;
  Ok(Verify(model->function));
  const auto results = Evaluate(model->function, Arguments(opset, model->function, inputs.values));
  return results ? Show(results->at(0)) : "fails: " + results.error().message;
}

Function Imported(std::string_view graph) {
  constexpr int kOpset = 22;
  Function function = Ok(ImportOnnx(ModelFile(kOpset, graph))).function;
  Ok(Verify(function));
  return function;
}

std::string With(std::string_view first, std::string_view more) {
  return Format("{}, {}", first, more);
}

}  // namespace granary
