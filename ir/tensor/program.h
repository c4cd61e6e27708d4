// Tensor expressions say what a kernel computes, element by element, and leave loop order, tiling
// and storage to a schedule. They correspond to TVM's TE and to a Halide algorithm. compiler/lower
// makes them from the graph IR, and compiler/schedule turns them into the loop IR. text.h shows an
// example.
//
// A program is plain data. Each operation comes after those that it reads, and loads from them by
// name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr/ranges.h"
#include "ir/expr/shape.h"
#include "ir/loops/loops.h"
#include "support/error.h"

namespace granary {

// An iteration variable, which runs over [0, extent).
struct Axis {
  std::string name;
  Expr extent;

  bool operator==(const Axis&) const = default;
};

// Softmax is undefined on a row that has a NaN or +inf, or has only -inf. This says which of those
// rows give zeros instead of NaN.
enum class ZeroRows : uint8_t {
  kNone,
  kMasked,  // Those that hold only -inf.
  kAll,
};

// Makes a float sum over one axis, the *keys*, into attention: each term is multiplied by the
// softmax of `logit` along that axis. A schedule can compute such a sum a block of keys at a time,
// and never store the weights. All elements along the operation's last axis share their weights, so
// nothing here mentions that axis, and only `logit` mentions the key.
struct SoftmaxWeights {
  Expr logit;
  ZeroRows zero_rows = ZeroRows::kNone;
  // The logit of a key outside [first, end) is -inf, and its term is still multiplied by that
  // weight. Neither bound need be in the range of the keys.
  std::optional<Expr> first;
  std::optional<Expr> end;
  // The keys from this one on are padding. Their logits are -inf, and their terms are zero.
  std::optional<Expr> length;
  std::optional<Expr> sink;  // One more logit, which has no term.

  bool operator==(const SoftmaxWeights&) const = default;
};

struct Reduction {
  ExprKind combiner;  // It is kAdd, kMul, kMin or kMax.
  std::vector<Axis> axes;
  std::optional<SoftmaxWeights> softmax;

  bool operator==(const Reduction&) const = default;
};

// Says what a hybrid operation's loops compute, so that a GPU can use a parallel algorithm instead.
struct Algorithm {
  enum class Kind : uint8_t {
    kPrefixSum,  // (x): the inclusive running sums along `axis`.
    // (x): the positions along `axis` in a stable sort, or as many of the first as the result
    // holds.
    kArgSort,
    kArgSortDescending,
    // (positions, updates, x): x, with the rows of updates applied in order to the rows at those
    // positions. Without x, the result holds its rows already.
    kScatter,
  };

  Kind kind;
  std::vector<std::string> operands;  // The names of earlier operations.
  int64_t axis = 0;
  std::optional<ExprKind> combiner;  // Without one, a scatter's update replaces the row.

  bool operator==(const Algorithm&) const = default;
};

// An operation defines one tensor, whose shape is the extents of `axes`. There are three kinds:
//
// - A *placeholder* has neither `body` nor `loops`, and stands for a parameter of the kernel.
// - A *compute* has a `body`, which is its element at `axes`. If it has a `reduction`, the body is
//   combined over the reduction's axes.
// - A *hybrid* has explicit `loops` that fill it, like TVM's hybrid operations. It is for work with
//   no formula for one element, such as a sort. The loops see it, and each earlier operation, as a
//   flat row-major buffer.
struct Operation {
  std::string name;
  DType dtype;
  std::vector<Axis> axes;
  std::optional<Reduction> reduction;
  std::optional<Expr> body;
  std::optional<Block> loops;
  std::optional<Algorithm> algorithm;  // Only a hybrid may have one.

  bool IsPlaceholder() const { return !body && !loops; }
  bool IsSoftmaxSum() const { return reduction && reduction->softmax; }
  bool operator==(const Operation&) const = default;
};

// Refers to the output of an operation, by the operation's position in its program. It is a plain
// value that owns nothing. Every operation has one output, so `output` is 0.
struct Tensor {
  size_t operation;
  size_t output = 0;

  auto operator<=>(const Tensor&) const = default;
};

struct TensorProgram {
  std::vector<Operation> operations;
  std::vector<Tensor> results;         // They are distinct, and none is a placeholder.
  std::vector<std::string> variables;  // The symbolic extents, in the order that a call gives them.

  const Operation& operator[](Tensor tensor) const { return operations[tensor.operation]; }
  // Returns a load of the element of `tensor` at `indices`.
  Expr Read(Tensor tensor, std::vector<Expr> indices) const;
  // Returns the number of placeholders.
  size_t ParameterCount() const;
  bool operator==(const TensorProgram&) const = default;
};

// These return the extent of each axis, and its variable as an expression.
Shape Extents(const std::vector<Axis>& axes);
std::vector<Expr> Variables(const std::vector<Axis>& axes);

// Returns the operation's own axes, followed by those that it reduces over.
std::vector<Axis> AllAxes(const Operation& operation);
// Returns the operation's body, if it has one, followed by the expressions of its softmax weights.
std::vector<Expr> Formulas(const Operation& operation);
// Returns the ranges of all its axes, for simplifying the operation's body.
Ranges RangesOf(const Operation& operation);
// Returns a flat buffer with the operation's name, type and number of elements.
Buffer RowMajorBuffer(const Operation& operation);

// Returns the identity of `combiner`, which is the result of an empty reduction.
Expr Identity(ExprKind combiner, DType dtype);

// Returns the type in which one accumulator can take any number of terms. An f32 sum loses
// accuracy, and stops growing after a few million terms, so it accumulates in f64.
constexpr DType RunningType(ExprKind combiner, DType dtype) {
  return combiner == ExprKind::kAdd && dtype == DType::kF32 ? DType::kF64 : dtype;
}

// Checks that names are defined once and before their use, that types and ranks match, and that the
// program is within the size limits that schedules rely on. It does not check loads' bounds.
Status Verify(const TensorProgram& program);

}  // namespace granary
