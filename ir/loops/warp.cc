#include "ir/loops/warp.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ir/loops/fragments.h"

namespace granary {
namespace {

// Calls `visit` as each lane of a warp.
Status ForEachLane(InterpreterState& machine, int32_t first_thread, const auto& visit) {
  for (int32_t lane = 0; lane < kWarpSize; ++lane) {
    machine.now.thread = first_thread + lane;
    GRANARY_TRY(visit(lane));
  }
  return {};
}

WarpAction PrepareShuffle(const std::vector<Expr>& operands, InterpreterState& machine) {
  return [&machine, into = PreparePlace(operands[0], machine), value = machine.Prepare(operands[1]),
          mask = operands[2].value().integer](int32_t first_thread) -> Status {
    std::array<Scalar, kWarpSize> values;
    GRANARY_TRY(ForEachLane(machine, first_thread, [&](int32_t lane) {
      values[lane] = value();
      return Status();
    }));
    return ForEachLane(machine, first_thread, [&](int32_t lane) {
      const auto [state, index] = into();
      return state->Write(index, values[lane ^ mask], machine.now);
    });
  };
}

WarpAction PrepareLoad(const Intrinsic& load, InterpreterState& machine) {
  return [&machine, into = PreparePlace(load.operands[0], machine),
          from = PreparePlace(load.operands[1], machine),
          length = kWidestAccessBytes / ByteSize(load.operands[0].dtype()),
          transposes =
              load.kind == IntrinsicKind::kLoadMatricesTransposed](int32_t first_thread) -> Status {
    std::array<std::pair<BufferState*, int64_t>, kWarpSize> rows;
    GRANARY_TRY(ForEachLane(machine, first_thread, [&](int32_t lane) -> Status {
      rows[lane] = from();
      if (rows[lane].second % length != 0) return Fail("a row of a matrix is not aligned");
      return {};
    }));
    const int64_t run = length / 4;
    return ForEachLane(machine, first_thread, [&](int32_t lane) -> Status {
      const auto [registers, first] = into();
      for (int64_t element = 0; element < 4 * run; ++element) {
        int64_t row = lane / 4;
        int64_t column = (lane % 4 * run) + (element % run);
        if (transposes) std::swap(row, column);
        const auto [state, start] = rows[(element / run * 8) + row];
        const Scalar value = GRANARY_TRY(state->Read(start + column, machine.now));
        GRANARY_TRY(registers->Write(first + element, value, machine.now));
      }
      return {};
    });
  };
}

// To ten bits of mantissa, with ties away from zero.
double RoundToTf32(double value) {
  constexpr uint32_t kLastPlace = 1 << 13;
  if (!std::isfinite(value)) return value;
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + (kLastPlace / 2)) & ~(kLastPlace - 1));
}

// A matrix whose elements lie in the registers of a warp.
class Fragment {
 public:
  Fragment(const Expr& place, const FragmentLayout& layout, InterpreterState& machine)
      : machine_(machine), place_(PreparePlace(place, machine)), layout_(layout) {
    for (int64_t lane = 0; lane < kWarpSize; ++lane) {
      for (int64_t element = 0; element < layout.ElementsPerLane(); ++element) {
        const auto [line, position] = layout.PlaceOf(lane, element);
        positions_.push_back((line * layout.length + position).value().integer);
      }
    }
  }

  // Line after line.
  Result<std::vector<double>> Read(int32_t first_thread) const {
    std::vector<double> matrix(positions_.size());
    GRANARY_TRY(ForEachElement(first_thread, [&](BufferState& state, int64_t index, int64_t at) {
      return state.Read(index, machine_.now).transform([&](Scalar x) { matrix[at] = x.real(); });
    }));
    return matrix;
  }

  Status Write(int32_t first_thread, const std::vector<double>& matrix) const {
    return ForEachElement(first_thread, [&](BufferState& state, int64_t index, int64_t at) {
      return state.Write(index, Narrow(DType::kF32, Scalar::Real(matrix[at])), machine_.now);
    });
  }

 private:
  Status ForEachElement(int32_t first_thread, const auto& visit) const {
    const int64_t count = layout_.ElementsPerLane();
    return ForEachLane(machine_, first_thread, [&](int32_t lane) -> Status {
      const auto [state, first] = place_();
      for (int64_t i = 0; i < count; ++i)
        GRANARY_TRY(visit(*state, first + i, positions_[(lane * count) + i]));
      return {};
    });
  }

  InterpreterState& machine_;
  PlaceAction place_;
  FragmentLayout layout_;
  std::vector<int64_t> positions_;  // In the matrix, of each element of each lane.
};

WarpAction PrepareMultiply(const std::vector<Expr>& operands, InterpreterState& machine) {
  const DType dtype = operands[1].dtype();
  const FragmentLayouts layouts = FragmentsOf(dtype);
  return [dtype, layouts, sums = Fragment(operands[0], layouts.sums, machine),
          left = Fragment(operands[1], layouts.left, machine),
          right = Fragment(operands[2], layouts.right, machine)](int32_t first_thread) -> Status {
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

PlaceAction PreparePlace(const Expr& place, InterpreterState& machine) {
  return [&machine, &buffer = machine.BufferNamed(place.name()),
          index = machine.Prepare(place.operand(0))] {
    return std::pair(&buffer.Of(machine.now), index().integer);
  };
}

WarpAction PrepareForWarp(const Intrinsic& intrinsic, InterpreterState& machine) {
  switch (intrinsic.kind) {
    case IntrinsicKind::kShuffle:
      return PrepareShuffle(intrinsic.operands, machine);
    case IntrinsicKind::kMultiplyFragments:
      return PrepareMultiply(intrinsic.operands, machine);
    default:
      return PrepareLoad(intrinsic, machine);
  }
}

}  // namespace granary
