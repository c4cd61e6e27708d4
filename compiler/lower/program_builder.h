// The builder in which each primitive is defined as tensor expressions, in the manner of TVM's
// `te.compute`, and the definitions that Lower dispatches to. A definition says what a primitive
// computes, for the interpreter and for every schedule alike.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/tensor/program.h"

namespace granary {

using Indices = std::vector<Expr>;

// Appends operations to a program. Each is named ROLE_POSITION, as in "matmul_2". Tuning records
// refer to operations by these names, so a change to a role, or to the number or order of a
// definition's operations, stops existing records from applying.
class ProgramBuilder {
 public:
  using Element = std::function<Expr(const Indices& at)>;
  using Term = std::function<Expr(const Indices& at, const Indices& over)>;

  // Appends a parameter of the kernel.
  Tensor Placeholder(DType dtype, const Shape& shape);
  // Appends a tensor whose value at each index is `element(at)`.
  Tensor Compute(std::string_view role, const Shape& shape, const Element& element);
  // Appends a tensor whose value at each index combines `term(at, over)` for all `over` in
  // `domain`.
  Tensor Reduce(std::string_view role, const Shape& shape, ExprKind combiner, const Shape& domain,
                const Term& term);
  // Appends `sum`, whose reduction has softmax weights. Its name skips the positions of the
  // operations that it stands for, so that every name is the same once it is expanded.
  Tensor SoftmaxSum(std::string_view role, Operation sum);
  // Appends a hybrid operation, which is one that is written as loops and not as a formula.
  // `loops` returns the code that fills the row-major buffer `result`.
  Tensor Hybrid(std::string_view role, DType dtype, const Shape& shape,
                const std::function<Block(const Buffer& result)>& loops);

  Shape ShapeOf(Tensor tensor) const { return Extents(program[tensor].axes); }
  DType TypeOf(Tensor tensor) const { return program[tensor].dtype; }

  Expr Read(Tensor tensor, const Indices& at) const { return program.Read(tensor, at); }
  // Reads the tensor with NumPy's broadcasting. `at` may have more axes than the tensor.
  Expr ReadBroadcast(Tensor tensor, const Indices& at) const;

  TensorProgram program;

 private:
  std::string NextName(std::string_view role) const;
  Tensor Add(std::string_view role, Operation operation);

  size_t skipped_positions_ = 0;
};

// There is one of these for each OpClass. It appends the operations that compute `node` from the
// tensors of its inputs, and returns the last.
Tensor DefineElementwise(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);
Tensor DefineMovement(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);
Tensor DefineDecoding(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);
Tensor DefineReduction(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);
Tensor DefineContraction(ProgramBuilder& builder, const Node& node,
                         std::span<const Tensor> factors);
Tensor DefineSequential(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);

// The rest are the parts that several definitions share.

// Appends a batched matrix product, whose batch axes broadcast. Along the last batch axis, each
// matrix of `right` is shared by `groups` consecutive ones of `left`, as in grouped-query
// attention.
Tensor MatMul(ProgramBuilder& builder, Tensor left, Tensor right, int64_t groups = 1);
Tensor QuantizedMatMul(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);
Tensor Attention(ProgramBuilder& builder, const Attributes& attributes,
                 std::span<const Tensor> inputs);

// A `sink` is one more element of each row, which counts in its sum but is not in the result.
Tensor Softmax(ProgramBuilder& builder, Tensor input, int64_t axis, ZeroRows zero_rows,
               std::optional<Tensor> sink = std::nullopt);

// Append Winograd's input and output transforms.
Tensor IntoTiles(ProgramBuilder& builder, const Node& node, Tensor image, Tensor matrix);
Tensor FromTiles(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs);

// Pads an input [batch, spatial..., channels] for the convolution or pool with these attributes.
// Returns `input` itself if they ask for no padding.
Tensor PadSpatialAxes(ProgramBuilder& builder, Tensor input, const Attributes& sliding,
                      const Expr& fill);
// Returns the indices in that padded input of the element at `offsets` in the window of the output
// element `at`. The batch and the channel are those of `at`.
Indices InWindow(const Attributes& sliding, Indices at, const Indices& offsets);

// Returns an index that came from data as an i64. A negative one counts from the end, and one that
// is out of range is a fault at run time.
Expr CheckedPosition(const Expr& index, const Expr& extent);

}  // namespace granary
