// Recognises attention in a lowered program: a matrix product whose left factor is the softmax of
// another product. It matches by lowering a softmax again and comparing the operations.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "compiler/lower/program_builder.h"
#include "compiler/schedule/gpu/gemm_view.h"

namespace granary {

struct SoftmaxChain {
  size_t scores;  // The stage that the softmax reads.
  ZeroRows zero_rows;
};

// Returns nothing unless the product's left factor is a softmax over its last axis, which the
// product reads without a transpose or other view.
std::optional<SoftmaxChain> FindSoftmaxBefore(const TensorProgram& program, size_t product);

// Returns whether the stages in [first, product) are needed only for the product's left factor, and
// not by its right factor or by any later stage.
bool IsOnlyForLeftFactor(const TensorProgram& program, size_t first, size_t product);

struct AttentionView {
  // Returns nothing unless the stage is attention in f32, with static, non-zero head sizes. Every
  // reduction from the scores' product on must be placed in registers.
  static std::optional<AttentionView> Of(const Stages& stages, size_t stage);

  // Returns the narrowest type that holds the queries, keys and values exactly.
  DType FactorType() const;

  GemmView scores;
  GemmView result;
  ZeroRows zero_rows;
  int64_t key_length;
  int64_t value_length;
};

}  // namespace granary
