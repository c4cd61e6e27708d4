#include "compiler/onnx/operators/operators.h"

#include <map>

namespace granary::onnx_import {

const std::vector<OperatorFamily>& OperatorFamilies() {
  static const std::vector<OperatorFamily> families = {
      ConstantOperators(),      ElementwiseOperators(),   ActivationOperators(),
      MatrixOperators(),        ConvPoolOperators(),      ReductionOperators(),
      NormalizationOperators(), ShapeOperators(),         IndexingOperators(),
      SliceOperators(),         ResizeOperators(),        TrigonometricOperators(),
      RecurrentOperators(),     QuantizedOperators(),     SignalOperators(),
      ScatterOperators(),       SelectionOperators(),     SortingOperators(),
      AlgebraOperators(),       ConvTransposeOperators(), SamplingOperators(),
      DetectionOperators(),     ControlOperators(),       AttentionOperators(),
      FunctionOperators(),
  };
  return families;
}

const Operator* FindOperator(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string_view, const Operator*> table;
    for (const OperatorFamily& family : OperatorFamilies()) {
      for (const Operator& row : family.operators) {
        GRANARY_CHECK(table.emplace(row.name, &row).second);
      }
    }
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace granary::onnx_import
