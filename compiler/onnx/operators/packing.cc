// Operators that pack small codes into words, and that unpack or dequantise them.
#include <array>
#include <bit>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/gguf.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// A group of codes is stored as the number that has them as its digits, lowest first.
struct Grouping {
  int64_t radix;
  int64_t size;
  int64_t bits;   // The width of a group's number.
  Value weights;  // The u64 vector of the radix's powers, one for each digit.
};

Result<Grouping> ReadGrouping(NodeReader& node) {
  const std::optional<int64_t> bits = node.Attribute<int64_t>("bits");
  std::optional<int64_t> radix = node.Attribute<int64_t>("radix");
  const std::optional<int64_t> size = node.Attribute<int64_t>("group_size");
  if (bits ? radix || size : !radix || !size) {
    return Fail("it needs either bits, or both radix and group_size");
  }
  if (bits && (*bits < 1 || *bits > 8)) return Fail("bits must be 1 to 8, not {}", *bits);
  if (bits) radix = 1 << *bits;
  if (*radix < 2 || *radix > 256) return Fail("radix must be 2 to 256, not {}", *radix);
  if (size && *size < 1) return Fail("group_size cannot be {}", *size);
  Ints weights;
  int64_t power = 1;
  while (std::ssize(weights) < size.value_or(1)) {
    weights.push_back(power);
    if (__builtin_mul_overflow(power, *radix, &power))
      return Fail("a group of {} codes of radix {} does not fit in 63 bits", *size, *radix);
  }
  const TensorData data = TensorData::Of(DType::kU64, {std::ssize(weights)}, weights);
  return Grouping{*radix, std::ssize(weights), std::bit_width<uint64_t>(power - 1),
                  GRANARY_TRY(Constant(node.builder, data))};
}

Status CheckWordType(DType dtype) {
  if (dtype == DType::kU8 || dtype == DType::kU32) return {};
  return Fail("the words are {} instead of u8 or u32", Name(dtype));
}

// The rest of this file works along the last axis. Calling this again restores the order.
Result<Value> SwapWithLast(const Result<Value>& x, int64_t axis) {
  Ints axes = AxisRange(0, GRANARY_TRY(x).rank());
  std::swap(axes[axis], axes.back());
  return Transpose(x, axes);
}

// Returns [..., count, size], where row i holds the elements from starts[i] on. Those past the end
// are 0.
Result<Value> Windows(const Result<Value>& x, const Result<Value>& starts, int64_t size) {
  const int64_t rank = GRANARY_TRY(x).rank();
  Attributes padding = {.before = Shape(rank, 0), .after = Shape(rank, 0)};
  padding.after.back() = size;
  return Take(Apply(Op::kPad, {x, 0.0}, padding), InsertAxes(starts, {1}) + Iota(*x->builder, size),
              rank - 1);
}

Result<Value> SumOfRows(const Result<Value>& x) {
  const Ints last = {GRANARY_TRY(x).rank() - 1};
  return RemoveAxes(Reduce(Op::kReduceSum, x, last), last);
}

// Joins fields of `from_bits` into a stream of bits, lowest first, and cuts `count` fields of
// `into_bits` from it. The result is u64.
Result<Value> Recut(const Result<Value>& fields, int64_t from_bits, int64_t into_bits,
                    const Expr& count) {
  GraphBuilder& builder = *GRANARY_TRY(fields).builder;
  const int64_t latest_start = from_bits - std::gcd(from_bits, into_bits);
  const int64_t overlapped = (latest_start + into_bits + from_bits - 1) / from_bits;
  const auto from = static_cast<double>(from_bits);
  const Result<Value> first_bit = Iota(builder, count) * static_cast<double>(into_bits);
  // Each overlapped field starts this many bits above the new one.
  const Result<Value> offset =
      (Iota(builder, overlapped) * from) - InsertAxes(Apply(Op::kRem, {first_bit, from}), {1});
  const auto distance = [](const Result<Value>& bits) {
    return Cast(Apply(Op::kMax, {bits, 0.0}), DType::kU64);
  };
  const Result<Value> parts = Cast(Windows(fields, first_bit / from, overlapped), DType::kU64);
  const Result<Value> bits = SumOfRows(Apply(
      Op::kShiftRight, {Apply(Op::kShiftLeft, {parts, distance(offset)}), distance(0.0 - offset)}));
  const auto mask = static_cast<int64_t>((uint64_t{1} << into_bits) - 1);
  return Apply(Op::kAnd, {bits, Constant(builder, TensorData::Of(DType::kU64, {}, Ints{mask}))});
}

Result<Value> ImportPack(NodeReader& node) {
  const Value x = node.Input(0);
  if (x.dtype != DType::kU8) return Fail("the codes are {} instead of u8", Name(x.dtype));
  const DType word = GRANARY_TRY(DTypeFromOnnx(node.Int("output_type", DTypeToOnnx(DType::kU8))));
  GRANARY_TRY(CheckWordType(word));
  const int64_t axis = GRANARY_TRY(node.Axis(-1, x.rank()));
  const Grouping group = GRANARY_TRY(ReadGrouping(node));

  const Expr groups = CeilDiv(x.shape[axis], group.size);
  const Result<Value> digits =
      Windows(SwapWithLast(x, axis), Iota(node.builder, groups) * static_cast<double>(group.size),
              group.size);
  const Result<Value> words =
      Recut(SumOfRows(Cast(digits, DType::kU64) * group.weights), group.bits, BitSize(word),
            CeilDiv(groups * group.bits, BitSize(word)));
  return SwapWithLast(Cast(words, word), axis);
}

Result<Value> ImportUnpack(NodeReader& node) {
  const Value x = node.Input(0);
  GRANARY_TRY(CheckWordType(x.dtype));
  const int64_t axis = GRANARY_TRY(node.Axis(-1, x.rank()));
  const Grouping group = GRANARY_TRY(ReadGrouping(node));
  const Expr count = GRANARY_TRY(WithContext("its count", node.builder.Extent(node.Input(1))));

  const Expr groups = CeilDiv(count, group.size);
  const Expr words = CeilDiv(groups * group.bits, BitSize(x.dtype));
  GRANARY_TRY(WithContext("the words must hold just `count` codes",
                          node.builder.Require(Equal(x.shape[axis], words))));
  const Result<Value> numbers = Recut(SwapWithLast(x, axis), BitSize(x.dtype), group.bits, groups);
  if (group.size == 1) return SwapWithLast(Cast(numbers, DType::kU8), axis);
  const Result<Value> position = Iota(node.builder, count);
  const auto size = static_cast<double>(group.size);
  const Result<Value> higher_digits = Take(numbers, position / size, x.rank() - 1) /
                                      Take(group.weights, Apply(Op::kRem, {position, size}));
  const Result<Value> digits = Apply(Op::kRem, {higher_digits, static_cast<double>(group.radix)});
  return SwapWithLast(Cast(digits, DType::kU8), axis);
}

Result<Value> ImportDequantizePacked(NodeReader& node) {
  const std::string name = GRANARY_TRY(node.RequiredAttribute<std::string>("format"));
  const GgufFormat* format = FindGgufFormat(name);
  if (format == nullptr) return Fail("the format {:?} is not supported", name);
  const DType dtype =
      GRANARY_TRY(DTypeFromOnnx(node.Int("output_dtype", DTypeToOnnx(DType::kF32))));
  if (!IsFloat(dtype)) return Fail("cannot dequantise to {}", Name(dtype));
  const Ints shape = GRANARY_TRY(node.RequiredAttribute<Ints>("shape"));
  const int64_t count = GRANARY_TRY(CountElements(shape)) / format->elements;
  if (shape.empty() || shape.back() % format->elements != 0) {
    return Fail("the last extent of its shape must be a multiple of {}", format->elements);
  }
  const Value x = node.Input(0);
  if (x.dtype != DType::kU8) return Fail("the blocks are {} instead of u8", Name(x.dtype));
  const Value bytes =
      GRANARY_TRY(WithContext(Format("it needs {} blocks of {} bytes", count, format->bytes),
                              EnsureShape(x, {count * format->bytes})));
  const Value blocks = GRANARY_TRY(Reshape(bytes, {count, format->bytes}));
  return Cast(Reshape(format->decode(blocks), ToShape(shape)), dtype);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DequantizePacked", 29, 1, ImportDequantizePacked, "no iq1, iq2 or iq3 formats"},
    {"Pack", 29, 1, ImportPack},
    {"Unpack", 29, 2, ImportUnpack},
});

}  // namespace

OperatorFamily PackingOperators() { return {"Packing", kOperators}; }

}  // namespace granary::onnx_import
