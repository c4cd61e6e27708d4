// Every value here has a row for each block, and every offset counts bytes within a block.
#include "compiler/onnx/operators/gguf.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "compiler/frontend/dequantize.h"
#include "compiler/frontend/encoded.h"
#include "compiler/frontend/tensor_ops.h"
#include "ir/encoding.h"

namespace granary::onnx_import {
namespace {

using namespace frontend;

Result<Value> Bytes(const Value& blocks, int64_t offset, int64_t count) {
  return SliceAxis(blocks, 1, offset, count);
}

Result<Value> SignedBytes(const Value& blocks, int64_t offset, int64_t count) {
  return BitCast(Bytes(blocks, offset, count), DType::kI8);
}

Result<Value> Joined(const std::vector<Operand>& parts) {
  return Apply(Op::kConcat, parts, {.axis = 1});
}

// Returns `low` with `high` put above its lowest `bits`.
Result<Value> Spliced(const Result<Value>& low, double bits, const Result<Value>& high) {
  return Apply(Op::kOr, {low, Apply(Op::kShiftLeft, {high, bits})});
}

Result<Value> LowBits(const Result<Value>& x, double bits) {
  return Apply(Op::kAnd, {x, std::exp2(bits) - 1});
}

Result<Value> BitsFrom(const Result<Value>& x, const Operand& first) {
  return Apply(Op::kShiftRight, {x, first});
}

// Reads a little-endian unsigned integer.
Result<Value> Word(const Value& blocks, int64_t offset, DType dtype) {
  Result<Value> word = Cast(Bytes(blocks, offset, 1), dtype);
  for (int byte = 1; byte < ByteSize(dtype); ++byte)
    word = Spliced(word, 8 * byte, Cast(Bytes(blocks, offset + byte, 1), dtype));
  return word;
}

Result<Value> Half(const Value& blocks, int64_t offset) {
  return Widened(BitCast(Word(blocks, offset, DType::kU16), DType::kF16));
}

// Reads `count` bytes of fields. Each run of `run` bytes gives the lowest field of each of its
// bytes, then the next field of each, and so on.
Result<Value> Fields(const Value& blocks, int64_t offset, int64_t count, int64_t bits,
                     int64_t run) {
  const Expr rows = blocks.shape[0];
  const auto width = static_cast<double>(bits);
  const Result<Value> firsts = Cast(Iota(*blocks.builder, 8 / bits), DType::kU8) * width;
  const Result<Value> runs = Reshape(Bytes(blocks, offset, count), {rows, count / run, 1, run});
  return Reshape(LowBits(BitsFrom(runs, InsertAxes(firsts, {1})), width), {rows, count * 8 / bits});
}

// Returns (code - zero) * scale, where each scale has an equal share of the codes.
Result<Value> Scaled(const Result<Value>& codes, double zero, const Result<Value>& scales,
                     const std::optional<Value>& codebook = std::nullopt) {
  const int64_t count = *GRANARY_TRY(codes).shape[1].AsInteger();
  const int64_t block = count / *GRANARY_TRY(scales).shape[1].AsInteger();
  const Value zero_point = GRANARY_TRY(Number(*codes->builder, DType::kF32, zero));
  return Dequantize(codes, {.axis = 1,
                            .block = block,
                            .scales = *scales,
                            .zero_points = zero_point,
                            .codebook = codebook});
}

// Returns code * scale - minimum, where each scale has a minimum.
Result<Value> Affine(const Result<Value>& codes, const Result<Value>& scales,
                     const Result<Value>& minimums) {
  const Shape shape = GRANARY_TRY(codes).shape;
  const Expr parts = GRANARY_TRY(scales).shape[1];
  const Result<Value> scaled =
      Reshape(Scaled(codes, 0, scales), {shape[0], parts, FloorDiv(shape[1], parts)});
  return Reshape(scaled - InsertAxes(minimums, {2}), shape);
}

Result<Value> Nibbles(const Value& blocks, int64_t offset) {
  return Fields(blocks, offset, 16, 4, 16);
}

Result<Value> FiveBits(const Value& blocks, int64_t offset) {
  return Spliced(Nibbles(blocks, offset + 4), 4, Fields(blocks, offset, 4, 1, 1));
}

Result<Value> DecodeQ10(const Value& b) {
  return Scaled(Fields(b, 2, 16, 1, 1) * 2.0, 1, Half(b, 0));
}
Result<Value> DecodeQ20(const Value& b) { return Scaled(Fields(b, 2, 16, 2, 1), 1, Half(b, 0)); }
Result<Value> DecodeQ40(const Value& b) { return Scaled(Nibbles(b, 2), 8, Half(b, 0)); }
Result<Value> DecodeQ41(const Value& b) {
  return Scaled(Nibbles(b, 4), 0, Half(b, 0)) + Half(b, 2);
}
Result<Value> DecodeQ50(const Value& b) { return Scaled(FiveBits(b, 2), 16, Half(b, 0)); }
Result<Value> DecodeQ51(const Value& b) {
  return Scaled(FiveBits(b, 4), 0, Half(b, 0)) + Half(b, 2);
}
Result<Value> DecodeQ80(const Value& b) { return Scaled(SignedBytes(b, 2, 32), 0, Half(b, 0)); }
Result<Value> DecodeQ81(const Value& b) { return Scaled(SignedBytes(b, 4, 32), 0, Half(b, 0)); }

// The K formats quantise their scales in turn.

Result<Value> DecodeQ2K(const Value& b) {
  const Result<Value> both = Bytes(b, 0, 16);
  return Affine(Fields(b, 16, 64, 2, 32), Scaled(LowBits(both, 4), 0, Half(b, 80)),
                Scaled(BitsFrom(both, 4.0), 0, Half(b, 82)));
}

Result<Value> DecodeQ3K(const Value& b) {
  const Result<Value> scales = Spliced(Fields(b, 96, 8, 4, 8), 4, Fields(b, 104, 4, 2, 4));
  return Scaled(Spliced(Fields(b, 32, 64, 2, 32), 2, Fields(b, 0, 32, 1, 32)), 4,
                Scaled(scales, 32, Half(b, 108)));
}

// Twelve bytes hold eight scales and eight minimums of six bits. The first four of each have a byte
// each, whose top bits extend a nibble of one of the last four.
Result<Value> WithSixBitScales(const Value& b, const Result<Value>& codes) {
  const auto six_bits = [&](int64_t offset, const Result<Value>& nibbles) {
    const Result<Value> bytes = Bytes(b, offset, 4);
    return Joined({LowBits(bytes, 6), Spliced(nibbles, 4, BitsFrom(bytes, 6.0))});
  };
  const Result<Value> nibbles = Bytes(b, 12, 4);
  return Affine(codes, Scaled(six_bits(4, LowBits(nibbles, 4)), 0, Half(b, 0)),
                Scaled(six_bits(8, BitsFrom(nibbles, 4.0)), 0, Half(b, 2)));
}

Result<Value> DecodeQ4K(const Value& b) { return WithSixBitScales(b, Fields(b, 16, 128, 4, 32)); }

Result<Value> DecodeQ5K(const Value& b) {
  return WithSixBitScales(b, Spliced(Fields(b, 48, 128, 4, 32), 4, Fields(b, 16, 32, 1, 32)));
}

Result<Value> DecodeQ6K(const Value& b) {
  return Scaled(Spliced(Fields(b, 0, 128, 4, 64), 4, Fields(b, 128, 64, 2, 32)), 32,
                Scaled(SignedBytes(b, 192, 16), 0, Half(b, 208)));
}

Result<Value> DecodeQ8K(const Value& b) {
  return Scaled(SignedBytes(b, 4, 256), 0, BitCast(Word(b, 0, DType::kU32), DType::kF32));
}

// In the IQ4 formats, a nibble chooses one of sixteen unevenly spaced levels, which ggml defines.
Result<Value> ScaledLevels(const Result<Value>& nibbles, const Result<Value>& scales) {
  constexpr std::array<float, 16> kLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                             1,    13,   25,  38,  53,  69,  89,  113};
  const auto level = [&](uint8_t code) { return kLevels[code % kLevels.size()]; };
  GraphBuilder& builder = *GRANARY_TRY(nibbles).builder;
  return Scaled(nibbles, 0, scales, GRANARY_TRY(Codebook(builder, level)));
}

Result<Value> DecodeIq4Nl(const Value& b) { return ScaledLevels(Nibbles(b, 2), Half(b, 0)); }

Result<Value> DecodeIq4Xs(const Value& b) {
  const Result<Value> scales = Spliced(Fields(b, 4, 4, 4, 1), 4, Fields(b, 2, 2, 2, 1));
  return ScaledLevels(Fields(b, 8, 128, 4, 16), Scaled(scales, 32, Half(b, 0)));
}

// A byte is a fraction of 256, and its ternary digits are the codes. Multiplying by three with
// wraparound drops the first.
Result<Value> Trits(const Value& blocks, int64_t offset, int64_t count, int digits) {
  std::vector<Operand> planes;
  for (Result<Value> rest = Bytes(blocks, offset, count); digits-- > 0; rest = rest * 3.0)
    planes.emplace_back(BitsFrom(Cast(rest, DType::kU16) * 3.0, 8.0));
  return Joined(planes);
}

Result<Value> DecodeTq10(const Value& b) {
  return Scaled(Joined({Trits(b, 0, 32, 5), Trits(b, 32, 16, 5), Trits(b, 48, 4, 4)}), 1,
                Half(b, 52));
}

Result<Value> DecodeTq20(const Value& b) { return Scaled(Fields(b, 0, 64, 2, 32), 1, Half(b, 64)); }

// GGUF doubles each f4e2m1 and halves its scale. It has no negative zero, and no NaN for a scale.
Result<Value> ScaledFloat4(const Result<Value>& nibbles, const Result<Value>& scale_codes,
                           float (*halved_scale)(uint8_t)) {
  GraphBuilder& builder = *GRANARY_TRY(nibbles).builder;
  const auto doubled = [](uint8_t code) {
    const float number = EncodingOf(DType::kF4E2M1).Decode(code);
    return number == 0 ? 0 : 2 * number;
  };
  return Scaled(nibbles, 0, LookUp(scale_codes, Codebook(builder, halved_scale)),
                GRANARY_TRY(Codebook(builder, doubled)));
}

Result<Value> DecodeMxFp4(const Value& b) {
  return ScaledFloat4(Nibbles(b, 1), Bytes(b, 0, 1),
                      [](uint8_t code) { return std::ldexp(0.5F, code - 127); });
}

// The scale is an f8e4m3fn whose sign is ignored. Its two NaNs stand for 0 and 480.
Result<Value> DecodeNvFp4(const Value& b) {
  return ScaledFloat4(Fields(b, 4, 32, 4, 8), Bytes(b, 0, 4), [](uint8_t code) {
    const float scale = std::abs(EncodingOf(DType::kF8E4M3FN).Decode(code));
    return (code == 0x7f ? 0 : code == 0xff ? 480 : scale) / 2;
  });
}

constexpr auto kFormats = std::to_array<GgufFormat>({
    {"gguf:q1_0", 128, 18, DecodeQ10},    {"gguf:q2_0", 64, 18, DecodeQ20},
    {"gguf:q4_0", 32, 18, DecodeQ40},     {"gguf:q4_1", 32, 20, DecodeQ41},
    {"gguf:q5_0", 32, 22, DecodeQ50},     {"gguf:q5_1", 32, 24, DecodeQ51},
    {"gguf:q8_0", 32, 34, DecodeQ80},     {"gguf:q8_1", 32, 36, DecodeQ81},
    {"gguf:q2_k", 256, 84, DecodeQ2K},    {"gguf:q3_k", 256, 110, DecodeQ3K},
    {"gguf:q4_k", 256, 144, DecodeQ4K},   {"gguf:q5_k", 256, 176, DecodeQ5K},
    {"gguf:q6_k", 256, 210, DecodeQ6K},   {"gguf:q8_k", 256, 292, DecodeQ8K},
    {"gguf:iq4_nl", 32, 18, DecodeIq4Nl}, {"gguf:iq4_xs", 256, 136, DecodeIq4Xs},
    {"gguf:tq1_0", 256, 54, DecodeTq10},  {"gguf:tq2_0", 256, 66, DecodeTq20},
    {"gguf:mxfp4", 32, 17, DecodeMxFp4},  {"gguf:nvfp4", 64, 36, DecodeNvFp4},
});

}  // namespace

const GgufFormat* FindGgufFormat(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &GgufFormat::name);
  return found == kFormats.end() ? nullptr : found;
}

}  // namespace granary::onnx_import
