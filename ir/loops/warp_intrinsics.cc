#include "ir/loops/warp_intrinsics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "ir/loops/fragments.h"

namespace granary {
namespace {

// Calls `visit` for each lane of a warp, with that lane as the current thread.
Status ForEachLane(InterpreterState& interpreter, int32_t first_thread, const auto& visit) {
  for (int32_t lane = 0; lane < kWarpSize; ++lane) {
    interpreter.now.thread = first_thread + lane;
    GRANARY_TRY(visit(lane));
  }
  return {};
}

WarpAction PrepareShuffle(const std::vector<Expr>& operands, InterpreterState& interpreter) {
  return [&interpreter, into = interpreter.PreparePlace(operands[0]),
          value = interpreter.Prepare(operands[1]),
          mask = operands[2].value().integer](int32_t first_thread) -> Status {
    std::array<Scalar, kWarpSize> values;
    GRANARY_TRY(ForEachLane(interpreter, first_thread, [&](int32_t lane) {
      values[lane] = value();
      return Status();
    }));
    return ForEachLane(interpreter, first_thread, [&](int32_t lane) {
      const auto [state, index] = into();
      return state->Write(index, values[lane ^ mask], interpreter.now);
    });
  };
}

WarpAction PrepareLoad(const Intrinsic& load, InterpreterState& interpreter) {
  return [&interpreter, into = interpreter.PreparePlace(load.operands[0]),
          from = interpreter.PreparePlace(load.operands[1]),
          length = kWidestAccessBytes / ByteSize(load.operands[0].dtype()),
          transposes =
              load.kind == IntrinsicKind::kLoadMatricesTransposed](int32_t first_thread) -> Status {
    std::array<std::pair<BufferState*, int64_t>, kWarpSize> rows;
    GRANARY_TRY(ForEachLane(interpreter, first_thread, [&](int32_t lane) -> Status {
      rows[lane] = from();
      if (rows[lane].second % length != 0) return Fail("a row of a matrix is not aligned");
      return {};
    }));
    const int64_t run = length / 4;
    return ForEachLane(interpreter, first_thread, [&](int32_t lane) -> Status {
      const auto [registers, first] = into();
      for (int64_t element = 0; element < 4 * run; ++element) {
        int64_t row = lane / 4;
        int64_t column = (lane % 4 * run) + (element % run);
        if (transposes) std::swap(row, column);
        const auto [state, start] = rows[(element / run * 8) + row];
        const Scalar value = GRANARY_TRY(state->Read(start + column, interpreter.now));
        GRANARY_TRY(registers->Write(first + element, value, interpreter.now));
      }
      return {};
    });
  };
}

// Rounds to ten bits of mantissa, with ties away from zero.
double RoundToTf32(double value) {
  constexpr uint32_t kLastPlace = 1 << 13;
  if (!std::isfinite(value)) return value;
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + (kLastPlace / 2)) & ~(kLastPlace - 1));
}

// A matrix whose elements lie in the registers of a warp.
class Fragment {
 public:
  Fragment(const Expr& place, const FragmentLayout& layout, InterpreterState& interpreter)
      : interpreter_(interpreter), place_(interpreter.PreparePlace(place)), layout_(layout) {
    for (int64_t lane = 0; lane < kWarpSize; ++lane) {
      for (int64_t element = 0; element < layout.ElementsPerLane(); ++element) {
        const auto [line, position] = layout.PlaceOf(lane, element);
        positions_.push_back((line * layout.length + position).value().integer);
      }
    }
  }

  // Gathers the matrix from all lanes, line by line.
  Result<std::vector<double>> Read(int32_t first_thread) const {
    std::vector<double> matrix(positions_.size());
    GRANARY_TRY(ForEachElement(first_thread, [&](BufferState& state, int64_t index, int64_t at) {
      return state.Read(index, interpreter_.now).transform([&](Scalar x) {
        matrix[at] = x.real();
      });
    }));
    return matrix;
  }

  Status Write(int32_t first_thread, const std::vector<double>& matrix) const {
    return ForEachElement(first_thread, [&](BufferState& state, int64_t index, int64_t at) {
      return state.Write(index, Narrow(DType::kF32, Scalar::Real(matrix[at])), interpreter_.now);
    });
  }

 private:
  Status ForEachElement(int32_t first_thread, const auto& visit) const {
    const int64_t count = layout_.ElementsPerLane();
    return ForEachLane(interpreter_, first_thread, [&](int32_t lane) -> Status {
      const auto [state, first] = place_();
      for (int64_t i = 0; i < count; ++i)
        GRANARY_TRY(visit(*state, first + i, positions_[(lane * count) + i]));
      return {};
    });
  }

  InterpreterState& interpreter_;
  InterpreterState::Place place_;
  FragmentLayout layout_;
  std::vector<int64_t> positions_;  // The offset in the matrix of each element of each lane.
};

WarpAction PrepareMultiply(const std::vector<Expr>& operands, InterpreterState& interpreter) {
  const DType dtype = operands[1].dtype();
  const FragmentLayouts layouts = FragmentsOf(dtype);
  return [dtype, layouts, sums = Fragment(operands[0], layouts.sums, interpreter),
          left = Fragment(operands[1], layouts.left, interpreter),
          right =
              Fragment(operands[2], layouts.right, interpreter)](int32_t first_thread) -> Status {
    std::array factors{GRANARY_TRY(left.Read(first_thread)), GRANARY_TRY(right.Read(first_thread))};
    for (std::vector<double>& factor : factors) {
      if (dtype == DType::kF32) std::ranges::transform(factor, factor.begin(), RoundToTf32);
    }
    std::vector<double> matrix = GRANARY_TRY(sums.Read(first_thread));
    const int64_t columns = layouts.sums.length;
    const int64_t depth = layouts.left.length;
    for (int64_t at = 0; at < std::ssize(matrix); ++at) {
      for (int64_t k = 0; k < depth; ++k)
        matrix[at] +=
            factors[0][(at / columns * depth) + k] * factors[1][(at % columns * depth) + k];
    }
    return sums.Write(first_thread, matrix);
  };
}

}  // namespace

WarpAction PrepareForWarp(const Intrinsic& intrinsic, InterpreterState& interpreter) {
  switch (intrinsic.kind) {
    case IntrinsicKind::kShuffle:
      return PrepareShuffle(intrinsic.operands, interpreter);
    case IntrinsicKind::kMultiplyFragments:
      return PrepareMultiply(intrinsic.operands, interpreter);
    default:
      return PrepareLoad(intrinsic, interpreter);
  }
}

}  // namespace granary
