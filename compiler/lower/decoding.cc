// Defines the primitive that decodes a tensor which is quantised in blocks.

#include "compiler/lower/program_builder.h"
#include "ir/graph/block_coding.h"

namespace granary {
namespace {

Expr AsF32(const Expr& x) { return x.dtype() == DType::kF32 ? x : Expr::Cast(DType::kF32, x); }

}  // namespace

Tensor DefineDecoding(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const int64_t axis = node.attributes.axis;
  const BlockCoding coding(node.attributes, builder.TypeOf(inputs[2]));
  return builder.Compute(Name(node.op), node.info.shape, [&](const Indices& at) {
    const auto read = [&](Tensor input, const BlockCoding::Fields& fields) {
      Indices source = at;
      source[axis] = FloorDiv(at[axis], fields.Span());
      Expr element = builder.ReadBroadcast(input, source);
      if (fields.bits == 0) return element;
      const Expr shift = Expr::Cast(DType::kU8, coding.LowestBit(fields, at[axis]));
      return Expr::Make(ExprKind::kAnd, {Expr::Make(ExprKind::kShiftRight, {element, shift}),
                                         Expr::Number(DType::kU8, (1 << fields.bits) - 1)});
    };
    Expr code = read(inputs[0], coding.codes);
    if (inputs.size() > 3) {
      code = builder.Read(inputs[3], {CheckedPosition(code, builder.ShapeOf(inputs[3])[0])});
    }
    return (AsF32(code) - AsF32(read(inputs[2], coding.zero_points))) *
           read(inputs[1], coding.scales);
  });
}

}  // namespace granary
