// These helpers compile a graph in ONNX's text format with default settings, and run it on floats.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/import.h"
#include "ir/expr/scalar.h"
#include "support/testing.h"
#include "tests/support/compile_and_load.h"
#include "tests/support/test_model.h"

namespace granary {

inline ImportedModel ImportText(std::string_view graph) {
  const auto path = NewTestFolder() / "model.onnx";
  Ok(WriteTestModel(path, Format(R"(<ir_version: 10, opset_import: ["" : 23]> model {})", graph)));
  return Ok(ImportOnnx(path));
}

inline LoadedModel CompileText(std::string_view graph, std::string_view target = "native") {
  return Ok(CompileAndLoad(ImportText(graph), target));
}

inline TensorData Floats(std::vector<int64_t> shape, const std::vector<float>& elements) {
  return TensorData::Of(DType::kF32, std::move(shape), elements);
}

inline TensorData Filled(const std::vector<int64_t>& shape, float value) {
  return Floats(shape, std::vector(ElementCount(ToShape(shape)).value().integer, value));
}

inline std::vector<double> Elements(const TensorData& tensor) {
  std::vector<double> elements(tensor.ElementCount());
  for (int64_t i = 0; i < tensor.ElementCount(); ++i)
    elements[i] = ReadScalar(tensor.dtype, tensor.bytes.view, i).real();
  return elements;
}

// Returns the elements of the first output.
inline std::vector<double> RunText(std::string_view graph, const std::vector<TensorData>& inputs,
                                   std::string_view target = "native") {
  return Elements(Ok(CompileText(graph, target).Run(inputs)).front());
}

}  // namespace granary
