// Defines the primitives that read a tensor which is quantised in blocks.

#include "compiler/lower/program_builder.h"
#include "ir/graph/block_coding.h"

namespace granary {
namespace {

using enum ExprKind;

Expr AsF32(const Expr& x) { return x.dtype() == DType::kF32 ? x : Expr::Cast(DType::kF32, x); }

// Reads the codes, scales and zero points of a quantised tensor, at that tensor's own indices.
class BlockReader {
 public:
  BlockReader(const ProgramBuilder& builder, const Attributes& attributes,
              std::span<const Tensor> inputs)
      : coding(attributes, builder.TypeOf(inputs[2])),
        builder_(builder),
        axis_(attributes.axis),
        inputs_(inputs) {}

  // A packed code is unpacked in the unsigned type `lane`. That of the result avoids a conversion
  // for each field of a byte.
  Expr Code(const Indices& at, DType lane) const {
    return Field(inputs_[0], coding.codes, at, lane);
  }
  Expr Scale(const Indices& at) const { return Field(inputs_[1], coding.scales, at); }
  Expr ZeroPoint(const Indices& at) const {
    return AsF32(Field(inputs_[2], coding.zero_points, at));
  }

  const BlockCoding coding;

 private:
  Expr Field(Tensor input, const BlockCoding::Fields& fields, const Indices& at,
             DType lane = DType::kU32) const {
    Indices source = at;
    source[axis_] = FloorDiv(at[axis_], fields.Span());
    Expr element = builder_.ReadBroadcast(input, source);
    if (fields.bits == 0) return element;
    if (lane != element.dtype()) element = Expr::Cast(lane, element);
    const Expr shift = Expr::Cast(lane, coding.LowestBit(fields, at[axis_]));
    return And(Expr::Make(kShiftRight, {element, shift}),
               Expr::Number(lane, (1 << fields.bits) - 1));
  }

  const ProgramBuilder& builder_;
  int64_t axis_;
  std::span<const Tensor> inputs_;
};

Indices WithLast(Indices at, const Expr& last) {
  at.back() = last;
  return at;
}

}  // namespace

Tensor DefineDecoding(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const BlockReader blocks(builder, node.attributes, inputs);
  return builder.Compute(Name(node.op), node.info.shape, [&](const Indices& at) {
    Expr code = blocks.Code(at, DType::kU32);
    if (inputs.size() > 3) {
      const Expr entry = Expr::Cast(DType::kI64, code);
      code = builder.Read(inputs[3],
                          {Expr::Make(kCheckedIndex, {entry, builder.ShapeOf(inputs[3])[0]})});
    }
    return (AsF32(code) - blocks.ZeroPoint(at)) * blocks.Scale(at);
  });
}

// Each group adds scale * step * (bytes . codes - zero point * sum of bytes), where the left
// factor is step * bytes.
Tensor QuantizedMatMul(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  constexpr double kLargestByte = 127;
  const Tensor left = inputs[0];
  const BlockReader right(builder, node.attributes, inputs.subspan(1));
  const int64_t group = right.coding.Int8Group().value();
  const Shape shape = builder.ShapeOf(left);
  const Shape groups = WithLast(shape, FloorDiv(shape.back(), group));
  const auto in_group = [&](Tensor tensor, const Indices& at, const Expr& position) {
    return builder.Read(tensor, WithLast(at, (at.back() * group) + position));
  };

  // One shift and one mask take the same field from all four bytes of a word of codes. The bytes
  // are stored in the order in which that meets them, and this gives the depth of each.
  const auto depth_of = [per_byte = right.coding.codes.PerElement()](const Expr& position) {
    const int64_t bytes = DotLength(DType::kU8);
    return (FloorDiv(position, bytes * per_byte) * bytes * per_byte) +
           (FloorMod(position, bytes) * per_byte) + FloorMod(FloorDiv(position, bytes), per_byte);
  };
  const Tensor largest =
      builder.Reduce("largest", groups, kMax, {group}, [&](const Indices& at, const Indices& over) {
        return Expr::Make(kAbs, {in_group(left, at, over[0])});
      });
  const Tensor steps = builder.Compute("step", groups, [&](const Indices& at) {
    return Expr::Make(kDiv, {builder.Read(largest, at), Expr::Number(DType::kF32, kLargestByte)});
  });
  // A group of zeros divides to NaN, which the cast makes 0.
  const Tensor bytes = builder.Compute("bytes", shape, [&](const Indices& at) {
    const Expr value = builder.Read(left, WithLast(at, depth_of(at.back())));
    const Expr step = builder.Read(steps, WithLast(at, FloorDiv(at.back(), group)));
    return Expr::Cast(DType::kI8, Expr::Make(kRound, {Expr::Make(kDiv, {value, step})}));
  });
  const Tensor sums =
      builder.Reduce("sum", groups, kAdd, {group}, [&](const Indices& at, const Indices& over) {
        return Expr::Cast(DType::kF32, in_group(bytes, at, over[0]));
      });

  const auto term = [&](const Indices& at, const Indices& over) {
    const Indices own = WithLast(at, over[0]);
    const Indices first{over[0] * group, at.back()};
    std::vector<Expr> factors;
    std::vector<Expr> codes;
    for (int64_t position = 0; position < group; ++position) {
      factors.push_back(in_group(bytes, own, position));
      codes.push_back(right.Code({first[0] + depth_of(position), at.back()}, DType::kU8));
    }
    const Expr centered =
        Expr::Make(kMulAdd, {Expr::Make(kNeg, {right.ZeroPoint(first)}), builder.Read(sums, own),
                             AsF32(Dot(factors, codes))});
    return centered * (builder.Read(steps, own) * right.Scale(first));
  };
  return builder.Reduce("matmul", node.info.shape, kAdd, {groups.back()}, term);
}

}  // namespace granary
