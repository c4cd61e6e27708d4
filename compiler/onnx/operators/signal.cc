// Fourier transforms, windows and mel filters. They are computed in f64, since a small coefficient
// is the difference of large sums.
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/simplify.h"

namespace granary::onnx_import {
namespace {

// A transform that is known to be this short is one matrix product.
constexpr int64_t kShortLength = 64;
// Bluestein's algorithm squares each position, which must fit an i64.
constexpr int64_t kLengthBits = 31;

// Both parts have one shape.
struct Complex {
  Result<Value> real;
  Result<Value> imaginary;

  Complex Map(const auto& function) const { return {function(real), function(imaginary)}; }
};

// `op` is kMul or kMatMul.
Complex Multiply(Op op, const Complex& a, const Complex& b) {
  return {Apply(op, {a.real, b.real}) - Apply(op, {a.imaginary, b.imaginary}),
          Apply(op, {a.real, b.imaginary}) + Apply(op, {a.imaginary, b.real})};
}

Result<Value> Real(GraphBuilder& builder, const Expr& integer) {
  return Integer(builder, integer, DType::kF64);
}

Result<Value> RealIota(GraphBuilder& builder, const Expr& count) {
  return Cast(Iota(builder, count), DType::kF64);
}

// Returns exp(turn * i * phase / period) for each of the i64 `phases`.
Complex Rotations(const Result<Value>& phases, const Expr& period, double turn) {
  if (!phases) return {phases, phases};
  const Result<Value> reduced = Apply(Op::kMod, {phases, Integer(*phases->builder, period)});
  const Result<Value> angles = Cast(reduced, DType::kF64) * (turn / Real(*phases->builder, period));
  return {Apply(Op::kCos, {angles}), Apply(Op::kSin, {angles})};
}

// Truncates the last axis to `length`, or pads it with zeros.
Complex Fit(const Complex& x, const Expr& length) {
  return x.Map([&](const Result<Value>& part) -> Result<Value> {
    const Value whole = GRANARY_TRY(part);
    const int64_t last = whole.rank() - 1;
    if (CanProve(LessEqual(length, whole.shape[last]))) return SliceAxis(whole, last, 0, length);
    Attributes pad{.before = Shape(whole.rank(), 0), .after = Shape(whole.rank(), 0)};
    pad.after[last] = Max(length - whole.shape[last], 0);
    return SliceAxis(GRANARY_TRY(Apply(Op::kPad, {whole, 0.0}, pad)), last, 0, length);
  });
}

// Transforms each row of a matrix, whose length is a power of two.
Result<Complex> Fft(const Complex& x, double turn) {
  const auto stack = [](const Complex& z, int64_t axis) {
    return Apply(Op::kConcat, {InsertAxes(z.real, {axis}), InsertAxes(z.imaginary, {axis})},
                 {.axis = axis});
  };
  const Value rows = GRANARY_TRY(stack(x, 1));
  const Expr& length = rows.shape[2];
  const Complex roots = Rotations(Iota(*rows.builder, length), Max(length, 1), turn);
  const Value y = GRANARY_TRY(Apply(Op::kFft, {rows, stack(roots, 0)}));
  return Complex{RemoveAxes(SliceAxis(y, 1, 0, 1), {1}), RemoveAxes(SliceAxis(y, 1, 1, 1), {1})};
}

// Returns the least power of two that is at least `extent`, which is below 2^(kLengthBits + 1).
Result<Expr> PowerOfTwoFrom(GraphBuilder& builder, const Expr& extent) {
  if (const std::optional<int64_t> known = extent.AsInteger())
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*known)));
  const Result<Value> exponents = Cast(Iota(builder, kLengthBits + 2), DType::kU64);
  const Result<Value> powers = Cast(Apply(Op::kShiftLeft, {1.0, exponents}), DType::kI64);
  const Result<Value> enough =
      IfLess(powers, Integer(builder, extent), Integer(builder, kMaxElements), powers);
  return builder.Extent(GRANARY_TRY(Reduce(Op::kReduceMin, enough, {0})));
}

// Bluestein's algorithm, for the first `kept` coefficients of rows of any length. Since 2jk is
// j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp, which may be padded to a
// power of two.
Result<Complex> ChirpTransform(const Complex& x, const Expr& kept, double turn) {
  const Value real = GRANARY_TRY(x.real);
  GraphBuilder& builder = *real.builder;
  const Expr& length = real.shape[1];
  GRANARY_TRY(WithContext("the length", builder.Require(Less(length, int64_t{1} << kLengthBits))));
  const Expr size = GRANARY_TRY(PowerOfTwoFrom(builder, length + kept - 1));
  const auto chirp = [&](const Result<Value>& at, double direction) {
    return Rotations(InsertAxes(at * at, {0}), length * 2, direction * turn);
  };
  const Result<Value> at = Iota(builder, size);
  const Result<Value> lags =
      IfLess(at, Integer(builder, kept), at,
             Apply(Op::kMin, {Integer(builder, size) - at, Integer(builder, length)}));
  const Complex filter =
      GRANARY_TRY(Fft(chirp(lags, -1), turn)).Map([&](const Result<Value>& part) {
        return part / Real(builder, size);
      });
  const Complex weighted = Multiply(Op::kMul, x, chirp(Iota(builder, length), 1));
  const Complex spectrum = GRANARY_TRY(Fft(Fit(weighted, size), turn));
  const Complex convolved = GRANARY_TRY(Fft(Multiply(Op::kMul, spectrum, filter), -turn));
  return Multiply(Op::kMul, Fit(convolved, kept), chirp(Iota(builder, kept), 1));
}

// Returns the matrix of twiddle factors exp(turn * i * row * column / period).
Complex Twiddles(GraphBuilder& builder, int64_t rows, const Expr& columns, int64_t period,
                 double turn) {
  return Rotations(AlongAxis(Iota(builder, rows), 0, 2) * Iota(builder, columns), period, turn);
}

// Returns the divisor that splits `length` most evenly, which is 1 for a prime.
int64_t SplitOf(int64_t length) {
  auto divisor = static_cast<int64_t>(std::sqrt(length));
  while (length % divisor != 0) --divisor;
  return divisor;
}

// Returns the first `kept` coefficients of each row of a matrix. Cooley and Tukey's method turns a
// length that has factors into transforms of those.
Result<Complex> TransformRows(const Complex& x, const Expr& kept, double turn) {
  const Value real = GRANARY_TRY(x.real);
  GraphBuilder& builder = *real.builder;
  if (!real.shape[1].AsInteger()) return ChirpTransform(x, kept, turn);
  const int64_t length = *real.shape[1].AsInteger();
  if (length <= kShortLength)
    return Multiply(Op::kMatMul, x, Twiddles(builder, length, kept, length, turn));
  if (std::has_single_bit(static_cast<uint64_t>(length)))
    return Fit(GRANARY_TRY(Fft(x, turn)), kept);
  const int64_t outer = SplitOf(length);
  if (outer == 1) return ChirpTransform(x, kept, turn);

  const Expr& rows = real.shape[0];
  const int64_t inner = length / outer;
  const auto reshape = [](const Complex& z, const Shape& shape) {
    return z.Map([&](const Result<Value>& part) { return Reshape(part, shape); });
  };
  const auto swap = [&](const Complex& z, int64_t first, int64_t second) {
    return reshape(z, {rows, first, second}).Map([](const Result<Value>& part) {
      return Transpose(part, {0, 2, 1});
    });
  };
  const Complex strided = GRANARY_TRY(
      TransformRows(reshape(swap(x, outer, inner), {rows * inner, outer}), outer, turn));
  const Complex twiddled = Multiply(Op::kMul, reshape(strided, {rows, inner, outer}),
                                    Twiddles(builder, inner, outer, length, turn));
  const Complex whole = GRANARY_TRY(
      TransformRows(reshape(swap(twiddled, inner, outer), {rows * outer, inner}), inner, turn));
  return Fit(reshape(swap(whole, outer, inner), real.shape), kept);
}

Expr OneSidedLength(const Expr& length) { return FloorDiv(length, 2) + 1; }

// Transforms along the last axis. An inverse transform is not yet divided by its length.
Result<Complex> Transform(const Complex& x, bool is_inverse, bool is_halved) {
  Shape shape = GRANARY_TRY(x.real).shape;
  const Shape matrix = {ElementCount(std::span(shape).first(shape.size() - 1)), shape.back()};
  const Complex rows = x.Map([&](const Result<Value>& part) { return Reshape(part, matrix); });
  if (is_halved) shape.back() = Simplify(OneSidedLength(shape.back()));
  const Complex y =
      GRANARY_TRY(TransformRows(rows, shape.back(), (is_inverse ? 2 : -2) * std::numbers::pi));
  return y.Map([&](const Result<Value>& part) { return Reshape(part, shape); });
}

// Splits ONNX's layout, whose last axis holds the real part and optionally the imaginary part.
Result<Complex> Unpack(const Result<Value>& packed, bool must_be_real) {
  const Value x = GRANARY_TRY(packed);
  if (!IsFloat(x.dtype)) return Fail("a signal cannot be {}", Name(x.dtype));
  const int64_t last = x.rank() - 1;
  const int64_t parts = GRANARY_TRY(RequireStatic(x.shape[last], "the last axis"));
  if (parts != 1 && parts != 2) return Mismatch("the last axis has extent {}, not 1 or 2", parts);
  if (parts == 2 && must_be_real) return Fail("a one-sided transform needs a real signal");
  const auto part = [&](int64_t index) {
    return Cast(RemoveAxes(SliceAxis(x, last, index, 1), {last}), DType::kF64);
  };
  const Value real = GRANARY_TRY(part(0));
  return Complex{real, parts == 2 ? part(1) : Broadcast(Real(*x.builder, 0), real.shape)};
}

Result<Value> Pack(const Complex& x, DType dtype) {
  const int64_t axis = GRANARY_TRY(x.real).rank();
  const Complex parts =
      x.Map([&](const Result<Value>& part) { return InsertAxes(Cast(part, dtype), {axis}); });
  return Apply(Op::kConcat, {parts.real, parts.imaginary}, {.axis = axis});
}

// Returns how often each coefficient of a one-sided spectrum occurs in the full spectrum: the first
// and the middle one once, those between them twice, and the rest never.
Result<Value> Multiplicities(GraphBuilder& builder, const Expr& length) {
  const Result<Value> k = RealIota(builder, length);
  return Apply(Op::kMin, {Clamp(Real(builder, length + 1) - (2.0 * k), 0.0, 2.0), k + 1.0});
}

Result<Expr> PositiveLength(NodeReader& node, size_t index, std::string_view role, Expr fallback) {
  if (const std::optional<Value> given = node.OptionalInput(index)) {
    fallback = GRANARY_TRY(WithContext(role, node.builder.Extent(*given)));
  }
  GRANARY_TRY(WithContext(role, node.builder.Require(Less(0, fallback))));
  return fallback;
}

Result<int64_t> ReadDftAxis(NodeReader& node, int64_t rank) {
  const Ints axes = node.opset < 20         ? Ints{node.Int("axis", 1)}
                    : node.OptionalInput(2) ? GRANARY_TRY(node.KnownInts(2, "axis"))
                                            : Ints{-2};
  if (axes.size() != 1) return Fail("the axis must be one number");
  const int64_t axis = GRANARY_TRY(ResolveAxis(axes[0], rank));
  if (axis == rank - 1) return Fail("the last axis holds the parts of a complex number");
  return axis;
}

Result<Value> ImportDft(NodeReader& node) {
  const Value x = node.Input(0);
  const bool is_inverse = node.Flag("inverse");
  const bool is_one_sided = node.Flag("onesided");
  const int64_t axis = GRANARY_TRY(ReadDftAxis(node, x.rank()));
  const bool gives_real = is_inverse && is_one_sided;
  const Expr length = GRANARY_TRY(
      PositiveLength(node, 1, "dft_length", gives_real ? 2 * (x.shape[axis] - 1) : x.shape[axis]));

  Ints swapped = AxisRange(0, x.rank());
  std::swap(swapped[axis], swapped[x.rank() - 2]);
  Complex z = Fit(GRANARY_TRY(Unpack(Transpose(x, swapped), is_one_sided && !is_inverse)), length);
  if (is_inverse) {
    const Operand count = gives_real ? Operand(Multiplicities(node.builder, length)) : Operand(1.0);
    const Result<Value> weights = count / Real(node.builder, length);
    z = z.Map([&](const Result<Value>& part) { return part * weights; });
  }
  z = GRANARY_TRY(Transform(z, is_inverse, is_one_sided && !is_inverse));
  if (gives_real) return Transpose(InsertAxes(Cast(z.real, x.dtype), {x.rank() - 1}), swapped);
  return Transpose(Pack(z, x.dtype), swapped);
}

Result<Value> ImportStft(NodeReader& node) {
  GraphBuilder& builder = node.builder;
  Value signal = node.Input(0);
  if (signal.rank() == 2) signal = GRANARY_TRY(InsertAxes(signal, {2}));  // As PyTorch exports it.
  if (signal.rank() != 3) return Mismatch("the signal has rank {} instead of 3", signal.rank());
  const std::optional<Value> window = node.OptionalInput(2);
  const bool is_one_sided = node.Flag("onesided", true);
  const Expr& samples = signal.shape[1];
  const Expr step = GRANARY_TRY(PositiveLength(node, 1, "frame_step", 0));
  const Expr length = GRANARY_TRY(
      PositiveLength(node, 3, "frame_length", window ? ElementCount(window->shape) : samples));
  GRANARY_TRY(
      WithContext("the signal must hold a frame", builder.Require(LessEqual(length, samples))));

  const Result<Value> starts =
      Iota(builder, FloorDiv(samples - length, step) + 1) * Integer(builder, step);
  const Result<Value> positions = AlongAxis(starts, 0, 2) + Iota(builder, length);
  Complex z =
      GRANARY_TRY(Unpack(Apply(Op::kGather, {signal, positions}, {.axis = 1}), is_one_sided));
  if (window) {
    const Result<Value> weights = Cast(EnsureShape(*window, {length}), DType::kF64);
    z = z.Map([&](const Result<Value>& part) { return part * weights; });
  }
  return Pack(GRANARY_TRY(Transform(z, false, is_one_sided)), signal.dtype);
}

Result<Value> ImportMelWeightMatrix(NodeReader& node) {
  constexpr double kBreakHertz = 700;
  GraphBuilder& builder = node.builder;
  const Expr bands = GRANARY_TRY(builder.Extent(node.Input(0)));
  const Expr length = GRANARY_TRY(builder.Extent(node.Input(1)));
  const auto scalar = [&](size_t index) {
    return Cast(Reshape(node.Input(index), {}), DType::kF64);
  };
  // The mel scale's constant factor cancels out.
  const auto mel = [&](size_t index) {
    return Apply(Op::kLog, {1.0 + (scalar(index) / kBreakHertz)});
  };
  const Result<Value> lowest = mel(3);
  const Result<Value> step = (mel(4) - lowest) / Real(builder, bands + 2);
  const Result<Value> mels = lowest + (RealIota(builder, bands + 2) * step);
  const Result<Value> hertz = kBreakHertz * (Apply(Op::kExp, {mels}) - 1.0);
  const Value corners =
      GRANARY_TRY(Apply(Op::kFloor, {hertz * Real(builder, length + 1) / scalar(2)}));

  // Each band is a triangle over three consecutive corners.
  const Result<Value> peak = SliceAxis(corners, 0, 1, bands);
  const Result<Value> bin = AlongAxis(RealIota(builder, OneSidedLength(length)), 0, 2);
  const Result<Value> width = IfLess(bin, peak, peak - SliceAxis(corners, 0, 0, bands),
                                     SliceAxis(corners, 0, 2, bands) - peak);
  const Result<Value> drop = Apply(Op::kAbs, {bin - peak}) / Apply(Op::kMax, {width, 1.0});
  return Cast(Apply(Op::kMax, {1.0 - drop, 0.0}),
              GRANARY_TRY(DTypeFromOnnx(node.Int("output_datatype", 1))));
}

// Returns the window whose element n is the sum of coefficients[k] * cos(2 pi k n / period).
Result<Value> CosineWindow(NodeReader& node, const std::vector<double>& coefficients) {
  GraphBuilder& builder = node.builder;
  const Expr size = GRANARY_TRY(WithContext("its size", builder.Extent(node.Input(0))));
  const Expr period = node.Flag("periodic", true) ? size : size - 1;
  const Result<Value> angles =
      RealIota(builder, size) * (2 * std::numbers::pi) / Real(builder, period);
  Result<Value> window = Number(builder, DType::kF64, coefficients[0]);
  for (size_t k = 1; k < coefficients.size(); ++k)
    window = window + (Apply(Op::kCos, {angles * static_cast<double>(k)}) * coefficients[k]);
  return Cast(window, GRANARY_TRY(DTypeFromOnnx(node.Int("output_datatype", 1))));
}

Result<Value> ImportBlackmanWindow(NodeReader& node) {
  return CosineWindow(node, {0.42, -0.5, 0.08});
}

Result<Value> ImportHannWindow(NodeReader& node) { return CosineWindow(node, {0.5, -0.5}); }

Result<Value> ImportHammingWindow(NodeReader& node) {
  if (node.opset < 29) return CosineWindow(node, {25.0 / 46, -21.0 / 46});
  return CosineWindow(node, {node.Float("alpha", 0.54F), -node.Float("beta", 0.46F)});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"BlackmanWindow", 17, 1, ImportBlackmanWindow},
    {"DFT", 17, 1, ImportDft},
    {"HammingWindow", 17, 1, ImportHammingWindow},
    {"HannWindow", 17, 1, ImportHannWindow},
    {"MelWeightMatrix", 17, 5, ImportMelWeightMatrix, "", ShortFloats::kKept},
    {"STFT", 17, 2, ImportStft},
});

}  // namespace

OperatorFamily SignalOperators() { return {"Signal processing", kOperators}; }

}  // namespace granary::onnx_import
