// Recognises a stage whose matrix product has for its left factor the softmax of another.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "compiler/lower/program_builder.h"
#include "compiler/schedule/gpu/product_view.h"

namespace granary {

struct SoftmaxChain {
  size_t scores;  // The stage that the softmax reads.
  ZeroRows zero_rows;
};

// Nothing unless the product's left factor is a softmax over its last axis, read as it is.
std::optional<SoftmaxChain> FindSoftmaxBefore(const TensorProgram& program, size_t product);

// Whether nothing from `product` on, but its left factor, reads the stages from `first` up to it.
bool IsOnlyForLeftFactor(const TensorProgram& program, size_t first, size_t product);

struct AttentionView {
  // Every reduction from the scores on must be placed in registers.
  static std::optional<AttentionView> Of(const Stages& stages, size_t stage);

  // The narrowest type that holds its queries, keys and values.
  DType FactorType() const;

  ProductView scores;
  ProductView result;
  ZeroRows zero_rows;
  int64_t key_length;
  int64_t value_length;
};

}  // namespace granary
