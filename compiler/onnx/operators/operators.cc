#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {

std::vector<OperatorFamily> StandardFamilies() {
  return {
      ConstantOperators(),      ElementwiseOperators(),   CastOperators(),
      ActivationOperators(),    MatrixOperators(),        ConvPoolOperators(),
      ReductionOperators(),     NormalizationOperators(), ShapeOperators(),
      IndexingOperators(),      SliceOperators(),         ResizeOperators(),
      TrigonometricOperators(), RecurrentOperators(),     QuantizeLinearOperators(),
      QuantizedOperators(),     PackingOperators(),       SignalOperators(),
      ScatterOperators(),       SelectionOperators(),     SortingOperators(),
      AlgebraOperators(),       ConvTransposeOperators(), SamplingOperators(),
      DetectionOperators(),     ControlOperators(),       SequenceOperators(),
      AttentionOperators(),     FlexAttentionOperators(), LinearAttentionOperators(),
      RandomOperators(),        FunctionOperators(),
  };
}

}  // namespace granary::onnx_import
