#include "compiler/codegen/gpu/intrinsics.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include <vector>

#include "compiler/codegen/common/expr_emitter.h"
#include "ir/loops/fragments.h"

namespace granary {
namespace {

using llvm::Value;
using Operands = std::vector<Expr>;
namespace nvvm = llvm::Intrinsic;

constexpr int64_t kWordBytes = 4;

Expr After(const Expr& place, int64_t elements) {
  return place.WithOperands({place.operand(0) + elements});
}

struct IntrinsicEmitter {
  void CopyAsync(const Operands& operands) const {
    const int64_t bytes = operands[2].value().integer * ByteSize(operands[0].dtype());
    // Only the widest copies can bypass the first-level cache.
    const nvvm::ID copy = bytes == 16  ? nvvm::nvvm_cp_async_cg_shared_global_16_s
                          : bytes == 8 ? nvvm::nvvm_cp_async_ca_shared_global_8_s
                                       : nvvm::nvvm_cp_async_ca_shared_global_4_s;
    Value* read_bytes =
        builder.CreateSelect(exprs.Emit(operands[3]), builder.getInt32(bytes), builder.getInt32(0));
    builder.CreateIntrinsic(
        copy, {exprs.AddressOf(operands[0]), exprs.AddressOf(operands[1]), read_bytes});
  }

  // shfl moves 32 bits, so a wider value takes two.
  void Shuffle(const Operands& operands) const {
    Value* value = exprs.Emit(operands[1]);
    llvm::Type* bits = builder.getIntNTy(value->getType()->getScalarSizeInBits());
    Value* own = builder.CreateZExt(builder.CreateBitCast(value, bits), builder.getInt64Ty());
    Value* other = builder.getInt64(0);
    for (unsigned shift = 0; shift < bits->getIntegerBitWidth(); shift += 32) {
      Value* word = builder.CreateIntrinsic(
          nvvm::nvvm_shfl_sync_bfly_i32,
          {/*lanes=*/builder.getInt32(~0U),
           builder.CreateTrunc(builder.CreateLShr(own, shift), builder.getInt32Ty()),
           builder.getInt32(operands[2].value().integer), builder.getInt32(kWarpSize - 1)});
      word = builder.CreateShl(builder.CreateZExt(word, builder.getInt64Ty()), shift);
      other = builder.CreateOr(word, other);
    }
    exprs.Assign(operands[0],
                 builder.CreateBitCast(builder.CreateTrunc(other, bits), value->getType()));
  }

  // Returns the vector of integers that fills a register with elements of a narrow type.
  llvm::FixedVectorType* WordType(DType dtype) const {
    return llvm::FixedVectorType::get(builder.getIntNTy(BitSize(dtype)),
                                      kWordBytes / ByteSize(dtype));
  }

  void LoadMatrices(const Operands& operands, nvvm::ID load) const {
    const DType dtype = operands[0].dtype();
    Value* address = exprs.AddressOf(operands[1]);
    Value* words = builder.CreateIntrinsic(load, {address->getType()}, {address});
    for (unsigned i = 0; i < 4; ++i) {
      Value* word = builder.CreateExtractValue(words, i);
      if (dtype == DType::kF32) {
        exprs.Assign(After(operands[0], i), builder.CreateBitCast(word, builder.getFloatTy()));
        continue;
      }
      const unsigned count = WordType(dtype)->getNumElements();
      Value* parts = builder.CreateBitCast(word, WordType(dtype));
      for (unsigned part = 0; part < count; ++part)
        exprs.Assign(After(operands[0], (count * i) + part),
                     builder.CreateExtractElement(parts, part));
    }
  }

  // Returns the 32-bit register of an operand's fragment that starts at `place`, in mma's format.
  Value* WordAt(const Expr& place) const {
    if (place.dtype() == DType::kF32)
      return builder.CreateIntrinsic(nvvm::nvvm_f2tf32_rna, {exprs.Emit(place)});
    llvm::FixedVectorType* type = WordType(place.dtype());
    Value* parts = llvm::PoisonValue::get(type);
    for (unsigned part = 0; part < type->getNumElements(); ++part)
      parts = builder.CreateInsertElement(parts, exprs.Emit(After(place, part)), part);
    return builder.CreateBitCast(parts, place.dtype() == DType::kF16
                                            ? type->getWithNewType(builder.getHalfTy())
                                            : builder.getInt32Ty());
  }

  void MultiplyFragments(const Operands& operands) const {
    const DType dtype = operands[1].dtype();
    const auto [left, right, sums] = FragmentsOf(dtype);
    std::vector<Value*> registers;
    for (const auto& [place, layout] : {std::pair(operands[1], left), {operands[2], right}}) {
      for (int64_t i = 0; i < layout.ElementsPerLane(); i += kWordBytes / ByteSize(dtype))
        registers.push_back(WordAt(After(place, i)));
    }
    for (int64_t i = 0; i < sums.ElementsPerLane(); ++i)
      registers.push_back(exprs.Emit(After(operands[0], i)));
    const nvvm::ID mma = dtype == DType::kF16    ? nvvm::nvvm_mma_m16n8k16_row_col_f32_f32
                         : dtype == DType::kBF16 ? nvvm::nvvm_mma_m16n8k16_row_col_bf16
                         : dtype == DType::kU8   ? nvvm::nvvm_mma_m16n8k32_row_col_u8_s8
                                                 : nvvm::nvvm_mma_m16n8k8_row_col_tf32;
    llvm::CallInst* results = builder.CreateIntrinsic(mma, registers);
    // A whole warp must run it together, which LLVM's declaration of mma does not say.
    results->setConvergent();
    for (unsigned i = 0; i < sums.ElementsPerLane(); ++i)
      exprs.Assign(After(operands[0], i), builder.CreateExtractValue(results, i));
  }

  llvm::IRBuilder<>& builder;
  ExprEmitter& exprs;
};

}  // namespace

void EmitIntrinsic(const Intrinsic& intrinsic, llvm::IRBuilder<>& builder, ExprEmitter& exprs) {
  const IntrinsicEmitter emitter{builder, exprs};
  const Operands& operands = intrinsic.operands;
  switch (intrinsic.kind) {
    case IntrinsicKind::kBarrier:
      builder.CreateIntrinsic(nvvm::nvvm_barrier_cta_sync_aligned_all, {builder.getInt32(0)});
      return;
    case IntrinsicKind::kCopyAsync:
      return emitter.CopyAsync(operands);
    case IntrinsicKind::kCommitCopies:
      builder.CreateIntrinsic(nvvm::nvvm_cp_async_commit_group, {});
      return;
    case IntrinsicKind::kAwaitCopies:
      builder.CreateIntrinsic(nvvm::nvvm_cp_async_wait_group,
                              {builder.getInt32(operands[0].value().integer)});
      return;
    case IntrinsicKind::kShuffle:
      return emitter.Shuffle(operands);
    case IntrinsicKind::kLoadMatrices:
      return emitter.LoadMatrices(operands, nvvm::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16);
    case IntrinsicKind::kLoadMatricesTransposed:
      return emitter.LoadMatrices(operands, nvvm::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16);
    case IntrinsicKind::kMultiplyFragments:
      return emitter.MultiplyFragments(operands);
  }
}

}  // namespace granary
