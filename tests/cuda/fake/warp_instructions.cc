#include "tests/cuda/fake/warp_instructions.h"

#include <cstring>

#include "tests/cuda/fake/operations.h"
#include "tests/cuda/fake/violation.h"

namespace granary::fake_cuda {
namespace {

template <size_t rows, size_t columns>
using Matrix = std::array<std::array<float, columns>, rows>;

// The registers are four of the results, four of A, two of B and four of the sums so far.
void MultiplyBytes(const PtxInstruction& mma, const WarpValues& lanes) {
  if (!mma.text.contains(".row.col.s32.u8.s8.s32")) Violation("not modelled: {}", mma.text);
  const std::vector<Slot>& slots = mma.operands;
  const auto byte = [&](size_t line, size_t k, size_t word) {
    return lanes[(line % 8 * 4) + (k % 16 / 4)][slots[word]] >> (8 * (k % 4));
  };
  std::array<std::array<uint32_t, 4>, kLanes> results;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    for (size_t i = 0; i < 4; ++i) {
      const size_t row = (lane / 4) + (8 * (i / 2));
      const size_t column = (2 * (lane % 4)) + (i % 2);
      results[lane][i] = lanes[lane][slots[10 + i]];
      for (size_t k = 0; k < 32; ++k) {
        results[lane][i] += static_cast<uint8_t>(byte(row, k, 4 + (row / 8) + (2 * (k / 16)))) *
                            static_cast<int8_t>(byte(column, k, 8 + (k / 16)));
      }
    }
  }
  for (size_t lane = 0; lane < kLanes; ++lane) {
    for (size_t i = 0; i < 4; ++i) lanes[lane][slots[i]] = results[lane][i];
  }
}

}  // namespace

void ShuffleLanes(const PtxInstruction& shfl, const WarpValues& lanes) {
  const std::vector<Slot>& operands = shfl.operands;
  if (!shfl.Has("bfly") || lanes[0][operands[3]] != kLanes - 1 ||
      FromBits<uint32_t>(lanes[0][operands[4]]) != ~0U) {
    Violation("not modelled: {}", shfl.text);
  }
  std::array<uint64_t, kLanes> sent;
  for (int lane = 0; lane < kLanes; ++lane) sent[lane] = lanes[lane][operands[1]];
  for (int lane = 0; lane < kLanes; ++lane)
    lanes[lane][operands[0]] = sent[(lane ^ lanes[lane][operands[2]]) % kLanes];
}

void LoadMatrices(const PtxInstruction& ldmatrix, const WarpValues& lanes,
                  const std::function<const char*(uint64_t)>& row_at) {
  const std::vector<Slot>& operands = ldmatrix.operands;
  const size_t count = ldmatrix.first_operand_size;
  const bool transposes = ldmatrix.Has("trans");
  std::array<std::array<uint16_t, 8>, kLanes> rows;
  for (size_t lane = 0; lane < 8 * count; ++lane) {
    const uint64_t address = lanes[lane][operands[count]] + lanes[lane][operands[count + 1]];
    std::memcpy(rows[lane].data(), row_at(address), sizeof(rows[lane]));
  }
  for (size_t matrix = 0; matrix < count; ++matrix) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const auto element = [&](size_t half) -> uint64_t {
        const size_t row = lane / 4;
        const size_t column = (2 * (lane % 4)) + half;
        return transposes ? rows[(8 * matrix) + column][row] : rows[(8 * matrix) + row][column];
      };
      lanes[lane][operands[matrix]] = element(0) | (element(1) << 16);
    }
  }
}

void MultiplyMatrices(const PtxInstruction& mma, const WarpValues& lanes) {
  if (mma.Has("m16n8k32")) return MultiplyBytes(mma, lanes);
  const bool is_tf32 = mma.Has("m16n8k8") && mma.Has("tf32");
  const bool is_bf16 = mma.Has("bf16");
  if (!is_tf32 && !mma.Has("m16n8k16")) Violation("not modelled: {}", mma.text);
  const Slot* d = mma.operands.data();
  const Slot* a = d + 4;
  const Slot* b = a + 4;
  const Slot* c = b + 2;

  Matrix<16, 16> left{};
  Matrix<16, 8> right{};
  Matrix<16, 8> sums{};
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const size_t group = lane / 4;
    const size_t member = lane % 4;
    const auto word = [&](const Slot* fragment, size_t i) {
      return FromBits<float>(lanes[lane][fragment[i]]);
    };
    const auto half = [&](const Slot* fragment, size_t i) {
      const uint64_t bits = lanes[lane][fragment[i / 2]] >> (16 * (i % 2));
      return is_bf16 ? FromBits<float>(bits << 16) : float{FromBits<_Float16>(bits)};
    };
    if (is_tf32) {
      for (size_t i = 0; i < 4; ++i)
        left[group + (8 * (i % 2))][member + (4 * (i / 2))] = word(a, i);
      for (size_t i = 0; i < 2; ++i) right[member + (4 * i)][group] = word(b, i);
    } else {
      for (size_t i = 0; i < 8; ++i)
        left[group + (8 * (i / 2 % 2))][(2 * member) + (i % 2) + (8 * (i / 4))] = half(a, i);
      for (size_t i = 0; i < 4; ++i)
        right[(2 * member) + (i % 2) + (8 * (i / 2))][group] = half(b, i);
    }
    for (size_t i = 0; i < 4; ++i) sums[group + (8 * (i / 2))][(2 * member) + (i % 2)] = word(c, i);
  }

  for (size_t row = 0; row < 16; ++row) {
    for (size_t k = 0; k < (is_tf32 ? 8 : 16); ++k) {
      for (size_t column = 0; column < 8; ++column)
        sums[row][column] += left[row][k] * right[k][column];
    }
  }
  for (size_t lane = 0; lane < kLanes; ++lane) {
    for (size_t i = 0; i < 4; ++i)
      lanes[lane][d[i]] = ToBits(sums[(lane / 4) + (8 * (i / 2))][(2 * (lane % 4)) + (i % 2)]);
  }
}

}  // namespace granary::fake_cuda
