#include "compiler/lower/linear_algebra.h"

#include <cstdint>
#include <utility>

#include "compiler/lower/hybrid.h"

namespace granary {
namespace {

// A row that is being transformed. Each half of `work` holds its real parts, and then its
// imaginary parts.
struct FftRow {
  Buffer work;
  Buffer roots;
  Expr length;
  Expr pitch;  // The distance between the parts.
};

// One radix-2 stage of Stockham's algorithm, from the half at `from` into the one at `to`. It works
// on runs of `run` consecutive elements, `lanes` at a time.
For Butterflies(const FftRow& row, const Expr& from, const Expr& to, const Expr& run,
                int64_t lanes) {
  const Expr group = Expr::Variable("group");
  const Expr lane = Expr::Variable("lane");
  const Expr middle = FloorDiv(row.length, 2);

  Block code;
  const Expr power = AppendLet(code, "power", And(group * lanes, Not(run - 1)));
  const Expr cosine = AppendLet(code, "cosine", At(row.roots, power));
  const Expr sine = AppendLet(code, "sine", At(row.roots, row.length + power));

  Block each;
  const Expr source = from + group * lanes + lane;
  const Expr target = to + power + group * lanes + lane;
  const auto load = [&](const char* name, const Expr& at) {
    return AppendLet(each, name, At(row.work, at));
  };
  const Expr a_real = load("a_real", source);
  const Expr b_real = load("b_real", source + middle);
  const Expr a_imaginary = load("a_imaginary", source + row.pitch);
  const Expr b_imaginary = load("b_imaginary", source + row.pitch + middle);
  const Expr real = a_real - b_real;
  const Expr imaginary = a_imaginary - b_imaginary;
  each.append_range(
      Block{StoreInto(At(row.work, target), a_real + b_real),
            StoreInto(At(row.work, target + row.pitch), a_imaginary + b_imaginary),
            StoreInto(At(row.work, target + run), real * cosine - imaginary * sine),
            StoreInto(At(row.work, target + run + row.pitch), real * sine + imaginary * cosine)});
  code.emplace_back(Loop(lane, lanes, std::move(each), LoopKind::kVector));
  return Loop(group, FloorDiv(middle, lanes), std::move(code));
}

}  // namespace

// Stockham's form of the transform needs no bit reversal, and its runs are contiguous, so all but
// the first stages are in vectors.
Block Fft(const Buffer& y, const Buffer& x, const Buffer& roots, const Expr& rows,
          const Expr& length) {
  constexpr int64_t kLanes = 4;
  // Without a gap, the four arrays would compete for the same sets of the cache.
  constexpr int64_t kGap = 24;
  const Expr line = Expr::Variable("line");
  const Expr pitch = length + kGap;

  Block code;
  const Buffer work = AppendBuffer(code, Memory::kThreadScratch, {"work", x.dtype, pitch * 4});
  const Expr current_half = AppendRegister(code, "current_half", 0);
  const Expr next_run = AppendRegister(code, "next_run", 1);
  const Expr start = line * length * 2;
  code.append_range(VectorLoops(length, [&](const Expr& i) -> Block {
    return {StoreInto(At(work, i), At(x, start + i)),
            StoreInto(At(work, pitch + i), At(x, start + length + i))};
  }));

  Block stage;
  const FftRow row{work, roots, length, pitch};
  const Expr run = AppendLet(stage, "run", next_run);
  const Expr from = AppendLet(stage, "from", current_half);
  const Expr to = AppendLet(stage, "to", pitch * 2 - from);
  stage.emplace_back(If{Less(run, kLanes),
                        {Butterflies(row, from, to, run, 1)},
                        {Butterflies(row, from, to, run, kLanes)}});
  stage.emplace_back(StoreInto(current_half, to));
  stage.emplace_back(StoreInto(next_run, run * 2));
  // This keeps every access in bounds even if a symbolic length is no power of two.
  const Expr goes_on = Equal(And(length, next_run * 2 - 1), 0);
  code.emplace_back(
      Loop(Expr::Variable("stage"), MostDoublings(length), {If{goes_on, std::move(stage)}}));

  code.append_range(VectorLoops(length, [&](const Expr& i) -> Block {
    return {StoreInto(At(y, start + i), At(work, current_half + i)),
            StoreInto(At(y, start + length + i), At(work, current_half + pitch + i))};
  }));
  return {Loop(line, rows, std::move(code), LoopKind::kParallel)};
}

// The rows are padded to whole vectors. Step k clobbers some columns up to k, which no later step
// reads.
Block Determinant(const Buffer& y, const Buffer& x, const Expr& order) {
  const Expr matrix = Expr::Variable("matrix");
  const Expr k = Expr::Variable("k");
  const Expr i = Expr::Variable("i");
  const Expr below = k + i + 1;
  const Expr zero = Expr::Number(x.dtype, 0);
  const Expr pitch = CeilDiv(order, kHybridLanes) * kHybridLanes;

  Block code;
  const Buffer rows = AppendBuffer(code, Memory::kThreadScratch, {"rows", x.dtype, order * pitch});
  const auto at = [&](const Expr& row, const Expr& column) {
    return At(rows, row * pitch + column);
  };
  Block copy = VectorLoops(kHybridLanes, [&](const Expr& column) -> Block {
    return {StoreInto(at(i, pitch - kHybridLanes + column), zero)};
  });
  copy.append_range(VectorLoops(order, [&](const Expr& column) -> Block {
    return {StoreInto(at(i, column), At(x, (matrix * order + i) * order + column))};
  }));
  code.emplace_back(Loop(i, order, std::move(copy)));
  const Expr product = AppendRegister(code, "product", Expr::Number(DType::kF64, 1));

  Block step;
  const auto size = [&](const Expr& row) { return Expr::Make(ExprKind::kAbs, {at(row, k)}); };
  const Expr best = AppendRegister(step, "best", k);
  const Expr largest = AppendRegister(step, "largest", size(k));
  const Block promote{StoreInto(best, below), StoreInto(largest, size(below))};
  step.emplace_back(Loop(i, order - k - 1, {If{SortsBefore(largest, size(below)), promote}}));
  const Expr pivot = AppendLet(step, "pivot", at(best, k));
  const Expr signed_pivot = Select(Equal(best, k), pivot, zero - pivot);
  step.emplace_back(StoreInto(product, product * Expr::Cast(DType::kF64, signed_pivot)));

  const Expr first = FloorDiv(k, kHybridLanes) * kHybridLanes;
  const auto along_row = [&](const auto& body) {
    const Expr vector = Expr::Variable("nth_vector");
    const Expr lane = Expr::Variable("lane");
    const Block each = body(first + vector * kHybridLanes + lane);
    return Loop(vector, FloorDiv(pitch - first, kHybridLanes),
                {Loop(lane, kHybridLanes, each, LoopKind::kVector)});
  };
  step.emplace_back(along_row([&](const Expr& column) {
    Block swap;
    const Expr displaced = AppendLet(swap, "displaced", at(k, column));
    swap.emplace_back(StoreInto(at(k, column), at(best, column)));
    swap.emplace_back(StoreInto(at(best, column), displaced));
    return swap;
  }));

  Block eliminate;
  const Expr quotient = Expr::Make(ExprKind::kDiv, {at(below, k), pivot});
  const Expr factor = AppendLet(eliminate, "factor", Select(Equal(pivot, zero), zero, quotient));
  eliminate.emplace_back(along_row([&](const Expr& column) -> Block {
    return {StoreInto(at(below, column), at(below, column) - factor * at(k, column))};
  }));
  step.emplace_back(Loop(i, order - k - 1, std::move(eliminate)));

  code.emplace_back(Loop(k, order, std::move(step)));
  code.emplace_back(StoreInto(At(y, matrix), Expr::Cast(y.dtype, product)));
  return {Loop(matrix, y.size, std::move(code), LoopKind::kParallel)};
}

}  // namespace granary
