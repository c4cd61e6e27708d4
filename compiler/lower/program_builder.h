// What the definitions of primitives are written with.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/tensor/program.h"

namespace granary {

using Indices = std::vector<Expr>;

// Appends operations to a program. Each is named by its role and its position.
class ProgramBuilder {
 public:
  using Element = std::function<Expr(const Indices& at)>;
  using Term = std::function<Expr(const Indices& at, const Indices& over)>;

  Tensor Placeholder(DType dtype, const Shape& shape);
  Tensor Compute(std::string_view role, const Shape& shape, const Element& element);
  Tensor Reduce(std::string_view role, const Shape& shape, ExprKind combiner, const Shape& domain,
                const Term& term);

  // `loops` gives the text of a block, from the name of the buffer that it fills.
  Tensor Hybrid(std::string_view role, DType dtype, const Shape& shape,
                const std::function<std::string(const std::string& name)>& loops);

  Shape ShapeOf(Tensor tensor) const { return Extents(program[tensor].axes); }
  DType TypeOf(Tensor tensor) const { return program[tensor].dtype; }

  Expr Read(Tensor tensor, const Indices& at) const { return program.Read(tensor, at); }
  // Reads as if the tensor were broadcast to the shape that `at` is in.
  Expr ReadBroadcast(Tensor tensor, const Indices& at) const;

  TensorProgram program;

 private:
  std::string NextName(std::string_view role) const;
  Tensor Add(std::string_view role, Operation operation);
};

// The definitions, by class. Each appends what computes `node` from `inputs`.
Tensor DefineElementwise(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);
Tensor DefineMovement(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);
Tensor DefineReduction(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);
Tensor DefineContraction(ProgramBuilder& builder, const Node& node,
                         std::span<const Tensor> factors);
Tensor DefineSequential(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);

// Parts that several classes share.

// Batch axes broadcast. Each matrix on the last batch axis of `right` serves `groups` of `left`.
Tensor MatMul(ProgramBuilder& builder, Tensor left, Tensor right, int64_t groups = 1);
Tensor Attention(ProgramBuilder& builder, const Attributes& attributes,
                 std::span<const Tensor> inputs);

// Which of the rows for which softmax is not defined give zeros instead of NaN.
enum class ZeroRows : uint8_t {
  kNone,
  kMasked,  // Those that hold only -inf.
  kAll,
};
Tensor Softmax(ProgramBuilder& builder, Tensor input, int64_t axis, ZeroRows zero_rows);

Tensor IntoTiles(ProgramBuilder& builder, const Node& node, Tensor image, Tensor matrix);
Tensor FromTiles(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);

// A window that slides over the spatial axes of [batch, spatial..., channels].
Tensor PadSpatialAxes(ProgramBuilder& builder, Tensor input, const Attributes& slide,
                      const Expr& fill);
// Where the padded input holds `offsets` of the window for output `at`, in the channel of `at`.
Indices InWindow(const Attributes& slide, Indices at, const Indices& offsets);

}  // namespace granary
