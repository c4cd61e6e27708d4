// Operators on sequences and optionals, which may lie inside a model but not at its ports.
#include <array>
#include <optional>
#include <string_view>

#include "compiler/frontend/any_loop.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/sequence.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

// A split into more pieces than this is done at run time, which takes a fixed number of nodes.
constexpr int64_t kMaxListedPieces = 64;

Result<AnyValues> One(const auto& result) { return AnyValues{{GRANARY_TRY(result)}}; }

Result<Sequence> SequenceInput(NodeReader& node) { return AsSequence(*node.AnyInput(0)); }

// Returns nullopt if the input is omitted.
Result<std::optional<Expr>> PositionInput(NodeReader& node, size_t index) {
  const std::optional<AnyValue> input = node.AnyInput(index);
  if (!input) return std::nullopt;
  const Value position = GRANARY_TRY(WithContext("its position", Reshape(AsTensor(*input), {})));
  return GRANARY_TRY(node.builder.Integers(position)).front();
}

Result<AnyValues> ImportIdentity(NodeReader& node) { return AnyValues{*node.AnyInput(0)}; }

Result<AnyValues> ImportOptional(NodeReader& node) {
  node.Attribute<std::monostate>("type");  // An absent value takes the type of those that it meets.
  return AnyValues{node.AnyInput(0).value_or(AnyValue{})};
}

Result<AnyValues> ImportOptionalHasElement(NodeReader& node) {
  const AnyValue optional = node.AnyInput(0).value_or(AnyValue{});
  if (optional.is_present) return AnyValues{{*optional.is_present}};
  const bool is_absent = std::holds_alternative<std::monostate>(optional.content);
  return One(Number(node.builder, DType::kBool, is_absent ? 0 : 1));
}

Result<AnyValues> ImportOptionalGetElement(NodeReader& node) {
  const AnyValue optional = *node.AnyInput(0);
  return std::holds_alternative<Sequence>(optional.content) ? One(AsSequence(optional))
                                                            : One(AsTensor(optional));
}

Result<AnyValues> ImportSequenceEmpty(NodeReader& node) {
  node.Attribute<int64_t>("dtype");  // A sequence takes the type of the tensors that it gets.
  return AnyValues{{Sequence{}}};
}

Result<AnyValues> ImportSequenceConstruct(NodeReader& node) {
  return AnyValues{{Sequence{.tail = GRANARY_TRY(node.AllInputs())}}};
}

Result<AnyValues> ImportSequenceLength(NodeReader& node) {
  return One(Integer(node.builder, GRANARY_TRY(LengthOf(GRANARY_TRY(SequenceInput(node))))));
}

Result<AnyValues> ImportSequenceAt(NodeReader& node) {
  const Sequence sequence = GRANARY_TRY(SequenceInput(node));
  return One(TensorAt(node.builder, sequence, *GRANARY_TRY(PositionInput(node, 1))));
}

Result<AnyValues> ImportSequenceInsert(NodeReader& node) {
  const Sequence sequence = GRANARY_TRY(SequenceInput(node));
  const Value tensor = GRANARY_TRY(AsTensor(*node.AnyInput(1)));
  const std::optional<Expr> position = GRANARY_TRY(PositionInput(node, 2));
  return One(position ? Insert(sequence, *position, tensor) : Append(sequence, {.tail = {tensor}}));
}

Result<AnyValues> ImportSequenceErase(NodeReader& node) {
  const Sequence sequence = GRANARY_TRY(SequenceInput(node));
  return One(Erase(node.builder, sequence, GRANARY_TRY(PositionInput(node, 1)).value_or(-1)));
}

Result<AnyValues> ImportConcatFromSequence(NodeReader& node) {
  const Sequence sequence = GRANARY_TRY(SequenceInput(node));
  const int64_t axis = GRANARY_TRY(node.RequiredAttribute<int64_t>("axis"));
  return One(node.Flag("new_axis") ? Stack(sequence, axis) : Concatenate(sequence, axis));
}

Result<Sequence> SplitIntoList(const Value& x, int64_t axis, const Shape& sizes) {
  Sequence list;
  Expr start = 0;
  for (const Expr& size : sizes) {
    list.tail.push_back(GRANARY_TRY(SliceAxis(x, axis, start, size)));
    start = start + size;
  }
  if (x.builder->Require(Equal(start, x.shape[axis]))) return list;
  return Mismatch("cannot split {} elements into {}", Print(x.shape[axis]), Print(sizes));
}

// The last piece is smaller if `size` does not divide the extent.
Result<Sequence> SplitEvenly(const Value& x, int64_t axis, const Expr& size) {
  GraphBuilder& builder = *x.builder;
  const Expr& extent = x.shape[axis];
  if (!builder.Require(Less(0, size))) return Fail("its pieces cannot be empty");
  const Expr count = Quotient(extent + size - 1, size);
  if (const auto known = count.AsInteger(); known && *known <= kMaxListedPieces) {
    Shape sizes;
    for (const int64_t piece : AxisRange(0, *known))
      sizes.push_back(Least(size, extent - (size * piece)));
    return SplitIntoList(x, axis, sizes);
  }
  const Result<Value> full = Integer(builder, size);
  return Split(x, axis,
               Apply(Op::kMin, {full, Integer(builder, extent) - (Iota(builder, count) * full)}));
}

Result<AnyValues> ImportSplitToSequence(NodeReader& node) {
  const Value x = GRANARY_TRY(AsTensor(*node.AnyInput(0)));
  const int64_t axis = GRANARY_TRY(node.Axis(0, x.rank()));
  const bool keeps_axis = node.Flag("keepdims", true);
  const std::optional<AnyValue> given = node.AnyInput(1);
  const Value split = GRANARY_TRY(given ? AsTensor(*given) : Integer(node.builder, 1));
  if (split.rank() > 1) return Mismatch("split has rank {} instead of 0 or 1", split.rank());
  if (split.rank() == 1) {
    if (const auto count = split.shape[0].AsInteger(); count && *count <= kMaxListedPieces)
      return One(SplitIntoList(x, axis, GRANARY_TRY(node.builder.Extents(split))));
    return One(Split(x, axis, Cast(split, DType::kI64)));
  }
  const Expr size = GRANARY_TRY(node.builder.Extent(split));
  if (size != 1 && keeps_axis) return One(SplitEvenly(x, axis, size));

  // The specification ignores keepdims if there is a split. But PyTorch writes unbind with both,
  // and ONNX Runtime then drops the axis, or fails if the pieces are larger.
  GRANARY_TRY(WithContext("keepdims=0 with a split other than 1 has no agreed meaning",
                          node.builder.Require(Equal(size, 1))));
  Ints order = AxisRange(0, x.rank());
  order.erase(order.begin() + axis);
  order.insert(order.begin(), axis);
  const Result<Value> slices = Transpose(x, order);
  return One(Unstack(keeps_axis ? InsertAxes(slices, {axis + 1}) : slices));
}

// This is a loop that appends each of the body's outputs to a sequence.
Result<AnyValues> ImportSequenceMap(NodeReader& node) {
  GraphBuilder& builder = node.builder;
  const Subgraph body = GRANARY_TRY(node.RequiredAttribute<Subgraph>("body"));
  const Expr length = GRANARY_TRY(LengthOf(GRANARY_TRY(SequenceInput(node))));
  const AnyValues inputs = GRANARY_TRY(node.AnyInputs());
  for (const AnyValue& input : inputs) {
    if (const auto* sequence = std::get_if<Sequence>(&input.content)) {
      GRANARY_TRY(WithContext("its sequences differ in length",
                              builder.Require(Equal(GRANARY_TRY(LengthOf(*sequence)), length))));
    }
  }
  AnyValues empty(body->outputs.size(), {Sequence{}});
  if (length == 0) return empty;  // The body has no tensor to take its types from.
  const Value yes = GRANARY_TRY(Number(builder, DType::kBool, 1));
  const auto iterate = [&](const Value& iteration, const AnyValues& mapped) -> Result<AnyValues> {
    const Expr position = GRANARY_TRY(builder.Extent(iteration));
    AnyValues arguments = inputs;
    for (AnyValue& argument : arguments) {
      if (const auto* sequence = std::get_if<Sequence>(&argument.content))
        argument = {GRANARY_TRY(TensorAt(builder, *sequence, position))};
    }
    AnyValues results = {{yes}};
    for (const Value& tensor : GRANARY_TRY(AsTensors(node.import_graph(*body, arguments)))) {
      const Sequence so_far = GRANARY_TRY(AsSequence(mapped[results.size() - 1]));
      results.push_back({GRANARY_TRY(Append(so_far, {.tail = {tensor}}))});
    }
    return results;
  };
  return AnyWhile(yes, empty, iterate, GRANARY_TRY(Integer(builder, length)));
}

constexpr Operator Row(std::string_view name, int64_t since, size_t required_inputs,
                       Result<AnyValues> (*import)(NodeReader&)) {
  return {.name = name, .since = since, .required_inputs = required_inputs, .import_any = import};
}

constexpr auto kOperators = std::to_array<Operator>({
    Row("ConcatFromSequence", 11, 1, ImportConcatFromSequence),
    Row("Identity", 6, 1, ImportIdentity),
    Row("Optional", 15, 0, ImportOptional),
    Row("OptionalGetElement", 15, 1, ImportOptionalGetElement),
    Row("OptionalHasElement", 15, 0, ImportOptionalHasElement),
    Row("SequenceAt", 11, 2, ImportSequenceAt),
    Row("SequenceConstruct", 11, 1, ImportSequenceConstruct),
    Row("SequenceEmpty", 11, 0, ImportSequenceEmpty),
    Row("SequenceErase", 11, 1, ImportSequenceErase),
    Row("SequenceInsert", 11, 2, ImportSequenceInsert),
    Row("SequenceLength", 11, 1, ImportSequenceLength),
    Row("SequenceMap", 17, 1, ImportSequenceMap),
    Row("SplitToSequence", 11, 1, ImportSplitToSequence),
});

}  // namespace

OperatorFamily SequenceOperators() { return {"Sequences and optionals", kOperators}; }

}  // namespace granary::onnx_import
