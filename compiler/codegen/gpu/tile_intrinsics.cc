#include "compiler/codegen/gpu/tile_intrinsics.h"

#include <llvm/IR/InlineAsm.h>

#include <string>
#include <vector>

#include "compiler/codegen/common/expr_emitter.h"

namespace granary {
namespace {

using llvm::Value;
using Operands = std::vector<Expr>;

constexpr int64_t kElementBytes = 2;
constexpr int64_t kRowBytes = kPanelWidth * kElementBytes;
constexpr int64_t kStepDepth = 16;  // Of one wgmma instruction.

// Emits `text`, in which $0 and so on are first the floats that it updates, and then the inputs.
// Returns the updated floats.
std::vector<Value*> Ptx(llvm::IRBuilder<>& builder, const std::string& text,
                        std::vector<Value*> inputs, const std::vector<Value*>& updated = {}) {
  std::string constraints;
  for (size_t i = 0; i < updated.size(); ++i) constraints += "=f,";
  for (const Value* input : inputs) constraints += input->getType()->isIntegerTy(32) ? "r," : "l,";
  for (size_t i = 0; i < updated.size(); ++i) constraints += Format("{},", i);
  inputs.append_range(updated);
  std::vector<llvm::Type*> types;
  for (const Value* input : inputs) types.push_back(input->getType());
  llvm::Type* result = updated.empty()
                           ? builder.getVoidTy()
                           : llvm::StructType::get(builder.getContext(),
                                                   llvm::ArrayRef(types).take_back(updated.size()));
  llvm::CallInst* call =
      builder.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text,
                                              constraints + "~{memory}", /*hasSideEffects=*/true),
                         inputs);
  call->setConvergent();
  std::vector<Value*> results;
  for (unsigned i = 0; i < updated.size(); ++i)
    results.push_back(builder.CreateExtractValue(call, i));
  return results;
}

struct TileEmitter {
  Value* Word(const Expr& number) const {
    return builder.CreateTrunc(exprs.Emit(number), builder.getInt32Ty());
  }

  Value* SharedAddress(const Expr& place) const {
    return builder.CreatePtrToInt(exprs.UnswizzledAddressOf(place), builder.getInt32Ty());
  }

  void InitArrivals(const Operands& operands) const {
    Ptx(builder, "mbarrier.init.shared.b64 [$0], $1;",
        {SharedAddress(operands[0]), Word(operands[1])});
    EmitProxyFence(builder);
  }

  void CopyTile(const TileCopy& copy, Value* tensor_map) const {
    Value* arrivals = SharedAddress(copy.arrivals);
    Ptx(builder, "mbarrier.arrive.expect_tx.shared.b64 _, [$0], $1;",
        {arrivals, Word(copy.map.tile_rows * kRowBytes)});
    Ptx(builder,
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[$0], [$1, {$2, $3, $4}], [$5];",
        {SharedAddress(copy.into), tensor_map, Word(copy.column), Word(copy.row), Word(copy.plane),
         arrivals});
  }

  // A wait may give up after a time that the hardware chooses, so it is repeated.
  void AwaitTiles(const Operands& operands) const {
    Ptx(builder,
        "{ .reg .pred %arrived${:uid}; wait${:uid}: "
        "mbarrier.try_wait.parity.shared.b64 %arrived${:uid}, [$0], $1; "
        "@!%arrived${:uid} bra wait${:uid}; }",
        {SharedAddress(operands[0]), Word(operands[1])});
  }

  // Returns the PTX manual's "matrix descriptor" of one step of a factor. Its fields count in units
  // of 16 bytes: the start, the distance between panels, and that between groups of eight rows.
  Value* Descriptor(Value* start, bool is_across, int64_t step) const {
    constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
    constexpr uint64_t kLayout = kSwizzle128 | (uint64_t{8 * kRowBytes / 16} << 32) |
                                 (uint64_t{kPanelWidth * kRowBytes / 16} << 16);
    const int64_t offset = step * kStepDepth * (is_across ? kRowBytes : kElementBytes);
    Value* units = builder.CreateAnd(builder.CreateLShr(start, 4), (1 << 14) - 1);
    return builder.CreateAdd(builder.CreateZExt(units, builder.getInt64Ty()),
                             builder.getInt64(kLayout + (offset / 16)));
  }

  // Passes a thread's sums of a product with this many columns through `update`.
  void UpdateSums(const Expr& first, const Expr& columns, const auto& update) const {
    const int64_t count = kWarpgroupRows * columns.value().integer / kWarpgroupSize;
    const auto place = [&](int64_t i) { return first.WithOperands({first.operand(0) + i}); };
    std::vector<Value*> sums;
    for (int64_t i = 0; i < count; ++i) sums.push_back(exprs.Emit(place(i)));
    sums = update(std::move(sums));
    for (int64_t i = 0; i < count; ++i) exprs.Assign(place(i), sums[i]);
  }

  // The steps are one piece of PTX, because ptxas runs them one by one if anything comes between.
  void MultiplyTiles(const Operands& operands) const {
    UpdateSums(operands[0], operands[3], [&](const std::vector<Value*>& sums) {
      std::vector<std::string> registers;
      for (size_t i = 0; i < sums.size(); ++i) registers.push_back(Format("${}", i));
      std::string text = "wgmma.fence.sync.aligned;\n";
      std::vector<Value*> descriptors;
      for (int64_t step = 0; step < kPanelWidth / kStepDepth; ++step) {
        const size_t left = sums.size() + descriptors.size();
        text += Format(
            "\twgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{{2}}}, ${3}, ${4}, 1, 1, 1, "
            "{5}, {6};\n",
            operands[3].value().integer, Name(operands[1].dtype()), Join(registers, ", "), left,
            left + 1, operands[4].value().integer, operands[5].value().integer);
        for (const size_t side : {1, 2})
          descriptors.push_back(
              Descriptor(SharedAddress(operands[side]), operands[side + 3] == 1, step));
      }
      return Ptx(builder, text + "\twgmma.commit_group.sync.aligned;", descriptors, sums);
    });
  }

  // The sums pass through the wait, so that LLVM moves no use of them before it.
  void AwaitProducts(const Operands& operands) const {
    const std::string text =
        Format("wgmma.wait_group.sync.aligned {};", operands[2].value().integer);
    UpdateSums(operands[0], operands[1],
               [&](const std::vector<Value*>& sums) { return Ptx(builder, text, {}, sums); });
  }

  llvm::IRBuilder<>& builder;
  ExprEmitter& exprs;
};

}  // namespace

void EmitProxyFence(llvm::IRBuilder<>& builder) {
  Ptx(builder, "fence.proxy.async.shared::cta;", {});
}

void EmitTileIntrinsic(const Intrinsic& intrinsic, Value* tensor_map, llvm::IRBuilder<>& builder,
                       ExprEmitter& exprs) {
  const TileEmitter emitter{builder, exprs};
  switch (intrinsic.kind) {
    case IntrinsicKind::kInitArrivals:
      return emitter.InitArrivals(intrinsic.operands);
    case IntrinsicKind::kCopyTile:
      return emitter.CopyTile(TileCopy::Of(intrinsic), tensor_map);
    case IntrinsicKind::kAwaitTiles:
      return emitter.AwaitTiles(intrinsic.operands);
    case IntrinsicKind::kMultiplyTiles:
      return emitter.MultiplyTiles(intrinsic.operands);
    default:
      return emitter.AwaitProducts(intrinsic.operands);
  }
}

}  // namespace granary
