#include "compiler/codegen/common/dot_product.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "compiler/codegen/common/arithmetic.h"

namespace granary {
namespace {

using llvm::Value;
using enum DType;
namespace intrinsic = llvm::Intrinsic;

constexpr int64_t kLargestI16 = std::numeric_limits<int16_t>::max();

// What an instruction does with the products of two vectors' elements.
enum class DotForm : uint8_t {
  kAccumulates,  // It takes the sums first, and adds each 32-bit lane's products to them.
  kSums,         // It gives each 32-bit lane's sum.
  kSumsToI16,    // It gives each 16-bit lane's sum, which saturates.
};

struct DotInstruction {
  Feature feature;  // The target must have this.
  DType first;
  DType second;
  DotForm form;
  std::array<intrinsic::ID, 3> by_width;  // For vectors of 16, 32 and 64 bytes.
};

// The first row that suits the target and the factors is used. Target::HasByteDot and HasPairDot
// tell the passes and the schedules of them, and UsesEachTargetsDotProducts in tests/codegen holds
// the two together.
constexpr auto kDotInstructions = std::to_array<DotInstruction>({
    {Feature::kAvx512Vnni,
     kU8,
     kI8,
     DotForm::kAccumulates,
     {intrinsic::x86_avx512_vpdpbusd_128, intrinsic::x86_avx512_vpdpbusd_256,
      intrinsic::x86_avx512_vpdpbusd_512}},
    {Feature::kSsse3,
     kU8,
     kI8,
     DotForm::kSumsToI16,
     {intrinsic::x86_ssse3_pmadd_ub_sw_128, intrinsic::x86_avx2_pmadd_ub_sw,
      intrinsic::x86_avx512_pmaddubs_w_512}},
    {Feature::kSsse3,
     kI16,
     kI16,
     DotForm::kSums,
     {intrinsic::x86_sse2_pmadd_wd, intrinsic::x86_avx2_pmadd_wd,
      intrinsic::x86_avx512_pmaddw_d_512}},
    {Feature::kDotProd, kI8, kI8, DotForm::kAccumulates, {intrinsic::aarch64_neon_sdot}},
    {Feature::kDotProd, kU8, kU8, DotForm::kAccumulates, {intrinsic::aarch64_neon_udot}},
});

// Returns the first `lanes` of a vector, which zeros extend if it has fewer.
Value* Resized(llvm::IRBuilder<>& builder, Value* vector, unsigned lanes) {
  const unsigned own = LaneCount(vector);
  if (own == lanes) return vector;
  std::vector<int> mask;
  for (unsigned lane = 0; lane < lanes; ++lane)
    mask.push_back(static_cast<int>(std::min(lane, own)));
  return builder.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), mask);
}

// Looks through a load of a register that its own basic block has written.
Value* StoredValue(Value* value) {
  auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
  if (load == nullptr || !llvm::isa<llvm::AllocaInst>(load->getPointerOperand())) return value;
  for (llvm::Instruction* each = load; each != nullptr; each = each->getPrevNode()) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(each);
    if (store != nullptr && store->getPointerOperand() == load->getPointerOperand())
      return store->getValueOperand();
  }
  return value;
}

class DotEmitter {
 public:
  DotEmitter(llvm::IRBuilder<>& builder, const Target& target, bool is_bounded,
             NarrowSums& narrow_sums)
      : builder_(builder), target_(target), is_bounded_(is_bounded), narrow_sums_(narrow_sums) {}

  // All the vectors must fill one register.
  Value* Add(Value* sums, DotFactor left, DotFactor right) {
    for (const DotInstruction& instruction : kDotInstructions) {
      if (!target_.Has(instruction.feature)) continue;
      for (const auto& [first, second] : {std::pair(left, right), std::pair(right, left)}) {
        if (Suits(instruction, first, second)) return AddWith(instruction, sums, first, second);
      }
    }
    for (size_t i = 0; i < left.words.size(); ++i) {
      sums = IsByte(left.dtype) ? AddAsPairs(sums, {left.dtype, left.words.subspan(i, 1)},
                                             {right.dtype, right.words.subspan(i, 1)})
                                : AddWidened(sums, left.words[i], right.words[i]);
    }
    return sums;
  }

 private:
  // Returns a bound on the elements of an unsigned factor, which is small for unpacked codes.
  int64_t Largest(DotFactor factor) const {
    const llvm::DataLayout& layout = builder_.GetInsertBlock()->getModule()->getDataLayout();
    uint64_t largest = 1;
    for (const Value* word : factor.words)
      largest =
          std::max(largest, llvm::computeKnownBits(word, layout).getMaxValue().getZExtValue());
    return static_cast<int64_t>(largest);
  }

  // Returns a bound on a sum of two products with signed bytes.
  int64_t LargestPairSum(DotFactor unsigned_bytes) const {
    return Largest(unsigned_bytes) * 2 * 128;
  }

  bool Suits(const DotInstruction& instruction, DotFactor first, DotFactor second) const {
    const auto can_be = [&](DotFactor factor, DType dtype) {
      return factor.dtype == dtype ||
             (factor.dtype == kU8 && dtype == kI8 && Largest(factor) < 128);
    };
    return can_be(first, instruction.first) && can_be(second, instruction.second) &&
           (instruction.form != DotForm::kSumsToI16 || is_bounded_ ||
            LargestPairSum(first) <= kLargestI16);
  }

  Value* Call(const DotInstruction& instruction, Value* sums, Value* first, Value* second) {
    const intrinsic::ID id =
        instruction.by_width[std::countr_zero<uint64_t>(target_.vector_bytes / 16)];
    if (instruction.form != DotForm::kAccumulates)
      return builder_.CreateIntrinsic(id, {first, second});
    if (intrinsic::isOverloaded(id))
      return builder_.CreateIntrinsic(id, {sums->getType(), first->getType()},
                                      {sums, first, second});
    llvm::Type* bytes = intrinsic::getType(builder_.getContext(), id)->getParamType(1);
    return builder_.CreateIntrinsic(
        id, {sums, builder_.CreateBitCast(first, bytes), builder_.CreateBitCast(second, bytes)});
  }

  Value* AddWith(const DotInstruction& instruction, Value* sums, DotFactor first,
                 DotFactor second) {
    for (size_t i = 0; i < first.words.size(); ++i) {
      Value* part = Call(instruction, sums, first.words[i], second.words[i]);
      switch (instruction.form) {
        case DotForm::kAccumulates:
          sums = part;
          break;
        case DotForm::kSums:
          sums = builder_.CreateAdd(sums, part);
          break;
        case DotForm::kSumsToI16:
          sums = AddNarrowSums(sums, part, LargestPairSum(first));
      }
    }
    return sums;
  }

  // Adds i16 sums of at most `largest` in magnitude. If `sums` ended with such an addition, and
  // there is room, they join that one's instead, so only the last of a series is ever widened.
  Value* AddNarrowSums(Value* sums, Value* narrow, int64_t largest) {
    const Value* stored = StoredValue(sums);
    const bool is_from_register = stored != sums;
    if (const auto last = narrow_sums_.find(stored);
        last != narrow_sums_.end() && last->second.largest + largest <= kLargestI16) {
      sums = last->second.before;
      narrow = builder_.CreateAdd(last->second.narrow, narrow);
      if (is_from_register) narrow = Pinned(narrow);
      largest += last->second.largest;
    }
    Value* ones = llvm::ConstantInt::get(narrow->getType(), 1);
    Value* total = Add(sums, {kI16, {&narrow, 1}}, {kI16, {&ones, 1}});
    narrow_sums_[total] = {sums, narrow, largest};
    return total;
  }

  // Keeps a value in its place among the others that are pinned. Otherwise the back end would
  // finish each sum of a register tile before it starts the next, and spill all that they share.
  Value* Pinned(Value* vector) {
    auto* type = llvm::FunctionType::get(vector->getType(), {vector->getType()}, false);
    llvm::CallInst* call = builder_.CreateCall(
        llvm::InlineAsm::get(type, "", "=v,0", /*hasSideEffects=*/true), vector);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    return call;
  }

  // Widens the even bytes of one word, and then its odd ones, to 16 bits.
  Value* AddAsPairs(Value* sums, DotFactor left, DotFactor right) {
    const auto halves = [&](DotFactor bytes) -> std::array<Value*, 2> {
      Value* both = builder_.CreateBitCast(
          bytes.words[0], llvm::FixedVectorType::get(builder_.getInt16Ty(), 2 * LaneCount(sums)));
      if (bytes.dtype == kU8) return {builder_.CreateAnd(both, 0xff), builder_.CreateLShr(both, 8)};
      return {builder_.CreateAShr(builder_.CreateShl(both, 8), 8), builder_.CreateAShr(both, 8)};
    };
    const std::array left_halves = halves(left);
    return Add(sums, {kI16, left_halves}, {kI16, halves(right)});
  }

  Value* AddWidened(Value* sums, Value* left, Value* right) {
    llvm::Type* wide = left->getType()->getWithNewType(builder_.getInt32Ty());
    Value* wide_left = builder_.CreateSExt(left, wide);
    Value* products = builder_.CreateMul(wide_left, builder_.CreateSExt(right, wide));
    for (const unsigned first : {0, 1}) {
      sums = builder_.CreateAdd(
          sums, builder_.CreateShuffleVector(products,
                                             llvm::createStrideMask(first, 2, LaneCount(sums))));
    }
    return sums;
  }

  llvm::IRBuilder<>& builder_;
  const Target& target_;
  bool is_bounded_;
  NarrowSums& narrow_sums_;
};

}  // namespace

Value* AddDotProducts(llvm::IRBuilder<>& builder, const Target& target, ExprKind kind, Value* sums,
                      DotFactor left, DotFactor right, NarrowSums& narrow_sums) {
  const unsigned lanes = LaneCount(sums);
  const auto whole = static_cast<unsigned>(target.vector_bytes / ByteSize(kI32));
  const auto filled = [&](DotFactor factor) {
    std::vector<Value*> words;
    for (Value* word : factor.words)
      words.push_back(Resized(builder, word, whole * DotLength(factor.dtype)));
    return words;
  };
  Value* vector =
      builder.CreateBitCast(sums, llvm::FixedVectorType::get(builder.getInt32Ty(), lanes));
  vector = Resized(builder, vector, whole);
  const std::vector<Value*> left_words = filled(left);
  vector = DotEmitter(builder, target, kind == ExprKind::kBoundedDot, narrow_sums)
               .Add(vector, {left.dtype, left_words}, {right.dtype, filled(right)});
  return builder.CreateBitCast(Resized(builder, vector, lanes), sums->getType());
}

}  // namespace granary
