#include "compiler/codegen/cpu/transposed_loads.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

using llvm::Value;

// A smaller tile gains nothing, and a larger one does not fit in registers.
constexpr int64_t kMinSide = 4;
constexpr int64_t kMaxSide = 16;

Expr& ValueOf(Statement& statement) {
  auto* store = std::get_if<Store>(&statement);
  return store != nullptr ? store->value : std::get<Let>(statement).value;
}

// Each round is a perfect shuffle of all the elements, which rotates their indices by one bit.
std::vector<Value*> Transpose(std::vector<Value*> vectors, llvm::IRBuilder<>& builder) {
  const size_t half = vectors.size() / 2;
  const unsigned length = LaneCount(vectors.front());
  const llvm::SmallVector<int, 16> mask = llvm::createInterleaveMask(length, 2);
  for (size_t done = 1; done < vectors.size(); done *= 2) {
    std::vector<Value*> next;
    for (size_t i = 0; i < half; ++i) {
      for (const unsigned first : {0U, length}) {
        next.push_back(builder.CreateShuffleVector(vectors[i], vectors[half + i],
                                                   llvm::ArrayRef(mask).slice(first, length)));
      }
    }
    vectors = std::move(next);
  }
  return vectors;
}

struct TileTransposer {
  // Whether the load is contiguous along the rows only, and can be made before the loop.
  bool Suits(const Expr& load) const {
    const Expr index = exprs.Resolve(load.operand(0));
    const auto changes_it = [&](const Statement& each) {
      const auto* store = std::get_if<Store>(&each);
      return store != nullptr ? store->buffer == load.name()
                              : Mentions(index, std::get<Let>(each).name);
    };
    bool is_plain = exprs.IsInMemory(load.name());
    Visit(index, [&](const Expr& part) {
      is_plain &= part.kind() != ExprKind::kLoad && part.kind() != ExprKind::kCheckedIndex;
    });
    const std::optional<int64_t> across = Stride(index, lanes.variable);
    return is_plain && Stride(index, rows.variable) == 1 && across != 0 && across != 1 &&
           std::ranges::none_of(lanes.body, changes_it);
  }

  // Returns the load that replaces this one.
  Expr Stage(const Expr& load, const std::string& name) const {
    const int64_t bytes = ByteSize(load.dtype());
    auto* type = llvm::FixedVectorType::get(builder.getIntNTy(8 * bytes), row_count);
    std::vector<Value*> vectors;
    for (int64_t lane = 0; lane < lane_count; ++lane) {
      const Expr first = Substitute(load, {{rows.variable, 0}, {lanes.variable, lane}});
      vectors.push_back(builder.CreateAlignedLoad(type, exprs.AddressOf(first), llvm::Align(1)));
    }
    llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
    Value* tile = llvm::IRBuilder<>(&entry, entry.begin())
                      .CreateAlloca(type, builder.getInt64(lane_count), name);
    for (int64_t i = 0; Value* vector : Transpose(std::move(vectors), builder)) {
      builder.CreateAlignedStore(
          vector, builder.CreateConstGEP1_64(type->getElementType(), tile, i++ * row_count),
          llvm::Align(1));
    }
    exprs.DefineBuffer(name, {load.dtype(), tile});
    const Expr index = Expr::Variable(rows.variable) * lane_count + Expr::Variable(lanes.variable);
    return Expr::Load(name, load.dtype(), {index});
  }

  // The loads under a branch may be out of bounds where it is not taken, so they stay.
  Expr Replace(const Expr& value) {
    if (value.kind() == ExprKind::kLoad && Suits(value)) {
      if (!staged.contains(value)) staged[value] = Stage(value, Format("tile.{}", staged.size()));
      return staged.at(value);
    }
    if (IsLeaf(value.kind()) || value.kind() == ExprKind::kBranch) return value;
    std::vector<Expr> operands;
    for (const Expr& operand : value.operands()) operands.push_back(Replace(operand));
    return value.WithOperands(std::move(operands));
  }

  const For& rows;
  const For& lanes;
  int64_t row_count;
  int64_t lane_count;
  llvm::IRBuilder<>& builder;
  ExprEmitter& exprs;
  std::map<Expr, Expr> staged;
};

}  // namespace

std::optional<For> TransposeLoads(const For& loop, llvm::IRBuilder<>& builder, ExprEmitter& exprs) {
  const For* lanes = loop.body.size() == 1 ? std::get_if<For>(&loop.body.front()) : nullptr;
  if (lanes == nullptr || lanes->kind != LoopKind::kVector) return std::nullopt;
  const int64_t row_count = exprs.Resolve(loop.extent).AsInteger().value_or(0);
  const int64_t lane_count = lanes->extent.value().integer;
  if (std::min(row_count, lane_count) < kMinSide || std::max(row_count, lane_count) > kMaxSide ||
      row_count % 2 != 0 || !std::has_single_bit<uint64_t>(lane_count)) {
    return std::nullopt;
  }
  // An earlier loop may have left other meanings for these two names.
  exprs.DefineCounter(loop.variable, row_count, nullptr);
  exprs.DefineCounter(lanes->variable, lane_count, nullptr);
  TileTransposer transposer{loop, *lanes, row_count, lane_count, builder, exprs};
  For result = loop;
  for (Statement& statement : std::get<For>(result.body.front()).body)
    ValueOf(statement) = transposer.Replace(ValueOf(statement));
  if (transposer.staged.empty()) return std::nullopt;
  return result;
}

}  // namespace granary
