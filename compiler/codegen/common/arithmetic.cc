#include "compiler/codegen/common/arithmetic.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "compiler/codegen/common/libdevice.h"
#include "compiler/codegen/common/short_float.h"
#include "compiler/codegen/common/vector_math.h"
#include "ir/expr/threefry.h"
#include "support/error.h"

namespace granary {
namespace {

using llvm::Value;
using enum ExprKind;

Value* IntegerLike(const Value* x, int64_t number) {
  return llvm::ConstantInt::getSigned(x->getType(), number);
}

bool IsNumber(Value* x, double number) {
  return llvm::PatternMatch::match(x, llvm::PatternMatch::m_SpecificFP(number));
}

// An i32, or a vector of them, with the operators that Threefry needs.
struct Word {
  llvm::IRBuilder<>* builder;
  Value* value;

  Word operator+(auto other) const { return Emit(llvm::Instruction::Add, other); }
  Word operator^(auto other) const { return Emit(llvm::Instruction::Xor, other); }
  Word operator|(auto other) const { return Emit(llvm::Instruction::Or, other); }
  Word operator<<(auto other) const { return Emit(llvm::Instruction::Shl, other); }
  Word operator>>(auto other) const { return Emit(llvm::Instruction::LShr, other); }

  Word Emit(llvm::Instruction::BinaryOps opcode, Word other) const {
    return {builder, builder->CreateBinOp(opcode, value, other.value)};
  }
  Word Emit(llvm::Instruction::BinaryOps opcode, uint32_t other) const {
    return Emit(opcode, {builder, llvm::ConstantInt::get(value->getType(), other)});
  }
};

Value* EmitThreefry(llvm::IRBuilder<>& builder, Value* key, Value* counter) {
  llvm::Type* wide = key->getType();
  const auto split = [&](Value* x) -> std::array<Word, 2> {
    llvm::Type* half = wide->getWithNewBitWidth(32);
    return {{{&builder, builder.CreateTrunc(x, half)},
             {&builder, builder.CreateTrunc(builder.CreateLShr(x, 32), half)}}};
  };
  const std::array key_words = split(key);
  const auto [low, high] = Threefry(key_words, split(counter));
  Value* shifted = builder.CreateShl(builder.CreateZExt(high.value, wide), 32);
  return builder.CreateOr(shifted, builder.CreateZExt(low.value, wide));
}

}  // namespace

unsigned LaneCount(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : vector->getNumElements();
}

llvm::Type* ArithmeticEmitter::TypeOf(DType dtype) const {
  switch (dtype) {
    case DType::kBool:
      return builder_.getInt1Ty();
    case DType::kF32:
      return builder_.getFloatTy();
    case DType::kF64:
      return builder_.getDoubleTy();
    default:
      return builder_.getIntNTy(8 * ByteSize(dtype));
  }
}

Value* ArithmeticEmitter::Constant(DType dtype, Scalar value) const {
  if (IsShortFloat(dtype)) {
    std::array<char, 2> bits{};
    WriteScalar(dtype, bits.data(), 0, value);
    return builder_.getInt16(std::bit_cast<uint16_t>(bits));
  }
  if (IsFloat(dtype)) return llvm::ConstantFP::get(TypeOf(dtype), value.real());
  return llvm::ConstantInt::get(TypeOf(dtype), value.integer, IsSigned(dtype));
}

Value* ArithmeticEmitter::Cast(DType from, DType into, Value* value) {
  if (from == into) return value;
  const auto like = [&](llvm::Type* element) { return value->getType()->getWithNewType(element); };
  const auto native = [&](DType dtype) {
    return like(dtype == DType::kF16 ? builder_.getHalfTy() : builder_.getBFloatTy());
  };
  const auto is_native = [&](DType dtype) {
    return dtype == DType::kF16 ? converts_halves_ : is_gpu_ && dtype == DType::kBF16;
  };
  if (is_native(from) && into == DType::kF32)
    return builder_.CreateFPExt(builder_.CreateBitCast(value, native(from)), like(TypeOf(into)));
  if (from == DType::kF32 && is_native(into))
    return builder_.CreateBitCast(builder_.CreateFPTrunc(value, native(into)), like(TypeOf(into)));
  if (IsShortFloat(from)) return Cast(DType::kF32, into, FromShortFloat(builder_, from, value));
  if (IsShortFloat(into))
    return ToShortFloat(builder_, into, IsFloat(from) ? value : Cast(from, DType::kF64, value));
  llvm::Type* type = like(TypeOf(into));
  if (into == DType::kBool) {
    Value* zero = llvm::Constant::getNullValue(value->getType());
    return IsFloat(from) ? builder_.CreateFCmpUNE(value, zero) : builder_.CreateICmpNE(value, zero);
  }
  if (IsFloat(from)) {
    if (IsFloat(into)) return builder_.CreateFPCast(value, type);
    if (!is_gpu_ && from == DType::kF32 && ByteSize(into) < ByteSize(from))
      return SaturateToSmallInteger(into, value);
    if (!is_gpu_ && IsSigned(into) && ByteSize(into) >= ByteSize(DType::kI32))
      return SaturateToSigned(into, value);
    const auto saturate =
        IsSigned(into) ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat;
    return builder_.CreateIntrinsic(saturate, {type, value->getType()}, {value});
  }
  if (!IsFloat(into)) return builder_.CreateIntCast(value, type, IsSigned(from));
  return IsSigned(from) ? builder_.CreateSIToFP(value, type) : builder_.CreateUIToFP(value, type);
}

// Converts f32 to an 8- or 16-bit integer with saturation. LLVM's saturating intrinsics would
// convert a vector one lane at a time.
Value* ArithmeticEmitter::SaturateToSmallInteger(DType into, Value* value) {
  llvm::Type* type = value->getType();
  const int64_t count = int64_t{1} << (8 * ByteSize(into));
  const int64_t least = IsSigned(into) ? -count / 2 : 0;
  Value* low = llvm::ConstantFP::get(type, static_cast<double>(least));
  Value* high = llvm::ConstantFP::get(type, static_cast<double>(least + count - 1));
  if (IsSigned(into)) {
    value = builder_.CreateSelect(builder_.CreateFCmpORD(value, value), value,
                                  llvm::Constant::getNullValue(type));
  }
  value = builder_.CreateSelect(builder_.CreateFCmpOGT(value, low), value, low);
  value = builder_.CreateSelect(builder_.CreateFCmpOLT(value, high), value, high);
  value = builder_.CreateFPToSI(value, type->getWithNewType(builder_.getInt32Ty()));
  return builder_.CreateTrunc(value, type->getWithNewType(TypeOf(into)));
}

// Does the same for an i32 or an i64. The largest of those may be no float, so the values above the
// range are replaced after the conversion.
Value* ArithmeticEmitter::SaturateToSigned(DType into, Value* value) {
  const unsigned bits = 8 * ByteSize(into);
  const double limit = std::ldexp(1.0, static_cast<int>(bits) - 1);
  Value* low = llvm::ConstantFP::get(value->getType(), -limit);
  Value* high = llvm::ConstantFP::get(value->getType(), limit);
  Value* raised = builder_.CreateSelect(builder_.CreateFCmpOGT(value, low), value, low);
  Value* integer = builder_.CreateFPToSI(raised, value->getType()->getWithNewType(TypeOf(into)));
  integer = builder_.CreateSelect(
      builder_.CreateFCmpOLT(value, high), integer,
      llvm::ConstantInt::get(integer->getType(), llvm::APInt::getSignedMaxValue(bits)));
  return builder_.CreateSelect(builder_.CreateFCmpORD(value, value), integer,
                               IntegerLike(integer, 0));
}

Value* ArithmeticEmitter::Apply(ExprKind kind, DType dtype, std::span<Value* const> operands) {
  Value* a = operands.front();
  Value* b = operands.size() > 1 ? operands[1] : nullptr;
  if (kind == kSelect) return builder_.CreateSelect(a, b, operands[2]);
  if (IsShortFloat(dtype)) {
    std::vector<Value*> wide;
    for (Value* operand : operands) wide.push_back(Cast(dtype, DType::kF32, operand));
    Value* result = Apply(kind, DType::kF32, wide);
    return result->getType()->isFPOrFPVectorTy() ? Cast(DType::kF32, dtype, result) : result;
  }
  if (kind == kMulAdd) return MulAdd(builder_, a, b, operands[2]);
  return IsFloat(dtype) ? ApplyToFloats(kind, dtype, a, b)
                        : ApplyToIntegers(kind, IsSigned(dtype), a, b);
}

Value* ArithmeticEmitter::ApplyToFloats(ExprKind kind, DType dtype, Value* a, Value* b) {
  const bool inlines = dtype == DType::kF32 && !is_gpu_;
  switch (kind) {
    case kNeg:
      return builder_.CreateFNeg(a);
    case kAbs:
      return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a);
    case kFloor:
      return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::floor, a);
    case kCeil:
      return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, a);
    case kRound:
      return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, a);
    case kSqrt:
      return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
    case kExp:
      return inlines ? Exp(builder_, a) : CallLibm("exp", a);
    case kLog:
      return inlines ? Log(builder_, a) : CallLibm("log", a);
    case kTanh:
      return inlines ? Tanh(builder_, a) : CallLibm("tanh", a);
    case kErf:
      return inlines ? Erf(builder_, a) : CallLibm("erf", a);
    case kAtan:
      return inlines ? Atan(builder_, a) : CallLibm("atan", a);
    case kSin:
      return inlines ? Sin(builder_, a, [&] { return CallLibm("sin", a); }) : CallLibm("sin", a);
    case kCos:
      return inlines ? Cos(builder_, a, [&] { return CallLibm("cos", a); }) : CallLibm("cos", a);
    case kAdd:
      return builder_.CreateFAdd(a, b);
    case kSub:
      return builder_.CreateFSub(a, b);
    case kMul:
      return builder_.CreateFMul(a, b);
    case kDiv:
      return builder_.CreateFDiv(a, b);
    case kRem:
      return inlines ? Remainder(builder_, a, b, [&] { return CallLibm("fmod", {a, b}); })
                     : CallLibm("fmod", {a, b});
    case kPow:
      if (IsNumber(b, 2)) return builder_.CreateFMul(a, a);
      if (IsNumber(b, 3)) return builder_.CreateFMul(builder_.CreateFMul(a, a), a);
      return CallLibm("pow", {a, b});
    case kMin:
      return MinOrMax(llvm::CmpInst::FCMP_OLT, a, b);
    case kMax:
      return MinOrMax(llvm::CmpInst::FCMP_OGT, a, b);
    case kEqual:
      return builder_.CreateFCmpOEQ(a, b);
    case kLess:
      return builder_.CreateFCmpOLT(a, b);
    case kLessEqual:
      return builder_.CreateFCmpOLE(a, b);
    default:
      Bug(Name(kind));
  }
}

// Emits a minimum or maximum that propagates NaN. The first select is one instruction on x86, and
// keeps a NaN in `b`. The second keeps one in `a`, and folds away if `a` is a constant, as in a
// ReLU.
Value* ArithmeticEmitter::MinOrMax(llvm::CmpInst::Predicate predicate, Value* a, Value* b) {
  if (llvm::isa<llvm::Constant>(b)) std::swap(a, b);
  Value* chosen = builder_.CreateSelect(builder_.CreateFCmp(predicate, a, b), a, b);
  return builder_.CreateSelect(builder_.CreateFCmpUNO(a, a), a, chosen);
}

Value* ArithmeticEmitter::ApplyToIntegers(ExprKind kind, bool is_signed, Value* a, Value* b) {
  const auto less = [&](Value* x, Value* y) {
    return is_signed ? builder_.CreateICmpSLT(x, y) : builder_.CreateICmpULT(x, y);
  };
  switch (kind) {
    case kNeg:
      return builder_.CreateNeg(a);
    case kAbs:
      return builder_.CreateSelect(less(a, IntegerLike(a, 0)), builder_.CreateNeg(a), a);
    case kNot:
      return builder_.CreateNot(a);
    case kAdd:
      return builder_.CreateAdd(a, b);
    case kSub:
      return builder_.CreateSub(a, b);
    case kMul:
      return builder_.CreateMul(a, b);
    case kMin:
      return builder_.CreateSelect(less(a, b), a, b);
    case kMax:
      return builder_.CreateSelect(less(a, b), b, a);
    case kAnd:
      return builder_.CreateAnd(a, b);
    case kOr:
      return builder_.CreateOr(a, b);
    case kXor:
      return builder_.CreateXor(a, b);
    case kShiftLeft:
    case kShiftRight: {
      Value* shifted = kind == kShiftLeft ? builder_.CreateShl(a, b) : builder_.CreateLShr(a, b);
      Value* width = IntegerLike(a, a->getType()->getScalarSizeInBits());
      return builder_.CreateSelect(less(b, width), shifted, IntegerLike(a, 0));
    }
    case kThreefry:
      return EmitThreefry(builder_, a, b);
    case kEqual:
      return builder_.CreateICmpEQ(a, b);
    case kLess:
      return less(a, b);
    case kLessEqual:
      return builder_.CreateNot(less(b, a));
    case kCheckedIndex: {
      Value* is_outside = builder_.CreateICmpUGE(a, b);
      // As an unsigned number, the largest index is outside if any is.
      const auto largest = [&](Value* x) {
        return LaneCount(x) == 1 ? x : builder_.CreateIntMaxReduce(x, /*IsSigned=*/false);
      };
      FaultIf(is_outside, GranaryFault::kIndexOutOfRange, {largest(a), largest(b)});
      return builder_.CreateSelect(is_outside, IntegerLike(a, 0), a);
    }
    default:
      return Divide(kind, is_signed, a, b);
  }
}

// The hardware traps on division by zero and on the most negative integer divided by -1, so both
// divisors are replaced before the instruction.
Value* ArithmeticEmitter::Divide(ExprKind kind, bool is_signed, Value* a, Value* b) {
  GRANARY_CHECK(IsDivision(kind));
  Value* zero = IntegerLike(a, 0);
  Value* one = IntegerLike(a, 1);
  Value* is_zero = builder_.CreateICmpEQ(b, zero);
  FaultIf(is_zero, GranaryFault::kDivisionByZero);
  b = builder_.CreateSelect(is_zero, one, b);

  Value* quotient = nullptr;
  if (is_signed) {
    Value* negates = builder_.CreateICmpEQ(b, IntegerLike(b, -1));
    quotient = builder_.CreateSDiv(builder_.CreateSelect(negates, builder_.CreateNeg(a), a),
                                   builder_.CreateSelect(negates, one, b));
  } else {
    quotient = builder_.CreateUDiv(a, b);
  }
  if (is_signed && (kind == kFloorDiv || kind == kFloorMod)) {
    Value* is_inexact = builder_.CreateICmpNE(builder_.CreateMul(quotient, b), a);
    Value* is_negative = builder_.CreateICmpSLT(builder_.CreateXor(a, b), zero);
    quotient = builder_.CreateSub(
        quotient, builder_.CreateZExt(builder_.CreateAnd(is_inexact, is_negative), a->getType()));
  }
  return kind == kDiv || kind == kFloorDiv ? quotient
                                           : builder_.CreateSub(a, builder_.CreateMul(quotient, b));
}

Value* ArithmeticEmitter::CallLibm(std::string_view name, llvm::ArrayRef<Value*> operands) {
  llvm::Type* type = operands.front()->getType();
  if (type->isVectorTy()) {
    Value* results = llvm::PoisonValue::get(type);
    for (unsigned lane = 0; lane < LaneCount(results); ++lane) {
      llvm::SmallVector<Value*> scalars;
      for (Value* operand : operands)
        scalars.push_back(builder_.CreateExtractElement(operand, lane));
      results = builder_.CreateInsertElement(results, CallLibm(name, scalars), lane);
    }
    return results;
  }
  const llvm::SmallVector<llvm::Type*> parameters(operands.size(), type);
  const llvm::FunctionCallee function = builder_.GetInsertBlock()->getModule()->getOrInsertFunction(
      Format("{}{}{}", is_gpu_ ? kLibdevicePrefix : "", name, type->isFloatTy() ? "f" : ""),
      llvm::FunctionType::get(type, parameters, false));
  llvm::CallInst* call = builder_.CreateCall(function, operands);
  // Otherwise LLVM would fold it with the libm of whichever machine compiles the kernel.
  call->addFnAttr(llvm::Attribute::NoBuiltin);
  return call;
}

Value* ArithmeticEmitter::CombineLanes(ExprKind combiner, DType dtype, Value* vector) {
  const unsigned lanes = LaneCount(vector);
  if (!vector->getType()->isVectorTy()) return vector;
  if (lanes == 1) return builder_.CreateExtractElement(vector, uint64_t{0});
  if (dtype == DType::kBool && combiner == kOr) return builder_.CreateOrReduce(vector);
  const unsigned half = lanes / 2;
  const auto half_from = [&](unsigned first) {
    return builder_.CreateShuffleVector(vector, llvm::createSequentialMask(first, half, 0));
  };
  Value* combined = CombineLanes(combiner, dtype,
                                 Apply(combiner, dtype, std::array{half_from(0), half_from(half)}));
  if (lanes % 2 == 0) return combined;
  return Apply(combiner, dtype,
               std::array{combined, builder_.CreateExtractElement(vector, lanes - 1)});
}

void ArithmeticEmitter::FaultIf(Value* condition, GranaryFault::Kind kind,
                                llvm::ArrayRef<Value*> details) {
  if (const auto* known = llvm::dyn_cast<llvm::Constant>(condition);
      known != nullptr && known->isNullValue())
    return;
  if (condition->getType()->isVectorTy()) condition = builder_.CreateOrReduce(condition);
  for (size_t field = 0; field <= details.size(); ++field) {
    Value* value = field == 0 ? builder_.getInt64(kind)
                              : builder_.CreateSExt(details[field - 1], builder_.getInt64Ty());
    Value* before = builder_.CreateLoad(builder_.getInt64Ty(), fault_[field]);
    builder_.CreateStore(builder_.CreateSelect(condition, value, before), fault_[field]);
  }
}

}  // namespace granary
