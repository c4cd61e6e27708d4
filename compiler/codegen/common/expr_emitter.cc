#include "compiler/codegen/common/expr_emitter.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "compiler/codegen/common/dot_product.h"
#include "ir/expr/simplify.h"

namespace granary {

namespace {

using llvm::Value;

// Splits a simplified index into its variable part and its constant term.
std::pair<Expr, int64_t> SplitConstant(const Expr& index, const Ranges& ranges) {
  const std::function<int64_t(const Expr&)> constant_in = [&](const Expr& sum) {
    if (sum.kind() == ExprKind::kAdd)
      return constant_in(sum.operand(0)) + constant_in(sum.operand(1));
    if (sum.kind() == ExprKind::kSub)
      return constant_in(sum.operand(0)) - constant_in(sum.operand(1));
    return sum.AsInteger().value_or(0);
  };
  const int64_t constant = ranges.Of(index) ? constant_in(index) : 0;
  return {constant == 0 ? index : Simplify(index - constant, ranges), constant};
}

llvm::Align AlignmentOf(DType dtype, int64_t elements) {
  return llvm::Align(std::min(elements * ByteSize(dtype), kWidestAccessBytes));
}

}  // namespace

void ExprEmitter::DefineCounter(const std::string& name, const Expr& extent, Value* value) {
  substitutes_.erase(name);
  ranges_.DeclareCounter(name, extent);
  variables_[name] = value;
}

void ExprEmitter::DefineLanes(const std::string& name, int64_t first, unsigned count) {
  std::vector<uint64_t> lanes(count);
  std::ranges::iota(lanes, 0);
  DefineCounter(name, count, llvm::ConstantDataVector::get(builder_.getContext(), lanes));
  substitutes_[name] = count == 1 ? first : Expr::Variable(name) + first;
  lane_ = name;
  lanes_ = count;
}

void ExprEmitter::LeaveLanes() {
  lane_.clear();
  lanes_ = 1;
}

Expr ExprEmitter::Resolve(const Expr& expr) const {
  return Simplify(Substitute(expr, substitutes_), ranges_);
}

void ExprEmitter::Emit(const Let& let) {
  const Expr value = Resolve(let.value);
  variables_[let.name] = ValueOf(value);
  substitutes_.erase(let.name);
  ranges_.DeclareValue(let.name, value);
}

Value* ExprEmitter::Broadcast(Value* value) {
  return LaneCount(value) == lanes_ ? value : builder_.CreateVectorSplat(lanes_, value);
}

Value* ExprEmitter::ValueOf(const Expr& resolved) {
  switch (resolved.kind()) {
    case ExprKind::kConstant:
      return arithmetic_.Constant(resolved.dtype(), resolved.value());
    case ExprKind::kVariable:
      return variables_.at(resolved.name());
    case ExprKind::kLoad:
      return Load(buffers_.at(resolved.name()), resolved.operand(0));
    case ExprKind::kCast:
      return arithmetic_.Cast(resolved.operand(0).dtype(), resolved.dtype(),
                              ValueOf(resolved.operand(0)));
    case ExprKind::kBitCast: {
      Value* value = ValueOf(resolved.operand(0));
      return builder_.CreateBitCast(
          value, value->getType()->getWithNewType(arithmetic_.TypeOf(resolved.dtype())));
    }
    case ExprKind::kDot:
    case ExprKind::kBoundedDot:
      return EmitDot(resolved);
    default:
      break;
  }
  if (Value* padded = LoadOrConstant(resolved)) return padded;
  if (Value* quotient = DivideByExtent(resolved)) return quotient;

  std::vector<Value*> operands;
  ExprKind kind = resolved.kind();
  if (kind == ExprKind::kBranch) {
    Value* condition = ValueOf(resolved.operand(0));
    operands = {condition, ValueIfAny(condition, resolved.operand(1)),
                ValueIfAny(builder_.CreateNot(condition), resolved.operand(2))};
    kind = ExprKind::kSelect;
  } else {
    for (const Expr& operand : resolved.operands()) operands.push_back(ValueOf(operand));
  }
  if (std::ranges::any_of(operands, [](const Value* operand) { return LaneCount(operand) > 1; })) {
    // A scalar condition can choose between whole vectors.
    const bool keeps_first = kind == ExprKind::kSelect;
    for (Value*& operand : std::span(operands).subspan(keeps_first ? 1 : 0))
      operand = Broadcast(operand);
  }
  if (Value* narrow = is_gpu_ ? NarrowArithmetic(resolved, operands) : nullptr) return narrow;
  if (Value* index = IndexArithmetic(resolved, operands.front(), operands.back())) return index;
  return arithmetic_.Apply(kind, resolved.operands().back().dtype(), operands);
}

// Evaluates `resolved` only if the condition holds in some lane. Otherwise the value is zero and no
// memory is read.
Value* ExprEmitter::ValueIfAny(Value* condition, const Expr& resolved) {
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  auto* chosen = llvm::BasicBlock::Create(builder_.getContext(), "chosen", before->getParent());
  auto* after = llvm::BasicBlock::Create(builder_.getContext(), "after", before->getParent());
  builder_.CreateCondBr(LaneCount(condition) > 1 ? builder_.CreateOrReduce(condition) : condition,
                        chosen, after);
  builder_.SetInsertPoint(chosen);
  Value* value = ValueOf(resolved);
  chosen = builder_.GetInsertBlock();
  builder_.CreateBr(after);
  builder_.SetInsertPoint(after);
  llvm::PHINode* merged = builder_.CreatePHI(value->getType(), 2);
  merged->addIncoming(llvm::Constant::getNullValue(value->getType()), before);
  merged->addIncoming(value, chosen);
  return merged;
}

// Emits a branch between a contiguous load and a constant as one load from a selected address.
// Without jumps, overlapping windows of a padded tensor can share their loads. Returns null for any
// other expression.
Value* ExprEmitter::LoadOrConstant(const Expr& branch) {
  if (is_gpu_ || branch.kind() != ExprKind::kBranch || branch.dtype() == DType::kBool)
    return nullptr;
  const Expr& load = branch.operand(1);
  bool checks_index = false;  // Only the side that is chosen may fault.
  Visit(load, [&](const Expr& part) { checks_index |= part.kind() == ExprKind::kCheckedIndex; });
  if (checks_index || load.kind() != ExprKind::kLoad ||
      branch.operand(2).kind() != ExprKind::kConstant || !IsInMemory(load.name()) ||
      LaneStride(load.operand(0)) != 1 || VariesWithLane(branch.operand(0))) {
    return nullptr;
  }
  auto* constant = llvm::cast<llvm::Constant>(Broadcast(ValueOf(branch.operand(2))));
  llvm::GlobalVariable*& fill = constants_in_memory_[constant];
  if (fill == nullptr) {
    llvm::Function& function = *builder_.GetInsertBlock()->getParent();
    fill = new llvm::GlobalVariable(*function.getParent(), constant->getType(), /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, constant, "fill");
    fill->setComdat(function.getComdat());
  }
  Value* is_inside = ValueOf(branch.operand(0));
  BufferStorage chosen = buffers_.at(load.name());
  Value* inside = Address(chosen, FirstLaneOf(load.operand(0)), constant->getType());
  chosen.address = builder_.CreateSelect(is_inside, inside, fill);
  return LoadAt(chosen, {builder_.getInt64(0)}, lanes_);
}

Value* ExprEmitter::EmitDot(const Expr& dot) {
  const auto words_of = [&](size_t side) {
    const DType dtype = dot.operand(side).dtype();
    const auto length = static_cast<size_t>(DotLength(dtype));
    std::vector<Expr> elements;
    for (size_t i = side; i < dot.operands().size(); i += 2) elements.push_back(dot.operand(i));
    while (elements.size() % length != 0) elements.push_back(Expr::Number(dtype, 0));
    std::vector<Value*> words;
    for (size_t first = 0; first < elements.size(); first += length)
      words.push_back(Interleaved(std::span(elements).subspan(first, length)));
    return words;
  };
  Value* sums = Broadcast(ValueOf(dot.operand(0)));
  const std::vector<Value*> left = words_of(1);
  return AddDotProducts(builder_, target_, dot.kind(), sums, {dot.operand(1).dtype(), left},
                        {dot.operand(2).dtype(), words_of(2)}, narrow_sums_);
}

// Returns one vector with all the elements for the first lane, then all for the second, and so on.
// As in superword-level parallelism, elements that are computed alike share their instructions.
Value* ExprEmitter::Interleaved(std::span<const Expr> elements) {
  const Expr& first = elements.front();
  const auto count = static_cast<unsigned>(elements.size());
  if (!VariesWithLane(first) && std::ranges::count(elements, first) == count)
    return builder_.CreateVectorSplat(lanes_ * count, ValueOf(first));
  if (Value* loaded = LoadInterleaved(elements)) return loaded;

  constexpr std::array kDecodingSteps{ExprKind::kCast, ExprKind::kSub, ExprKind::kAnd,
                                      ExprKind::kShiftRight};
  const auto is_alike = [&](const Expr& each) {
    return each.kind() == first.kind() && each.operand(0).dtype() == first.operand(0).dtype();
  };
  if (std::ranges::contains(kDecodingSteps, first.kind()) &&
      std::ranges::all_of(elements, is_alike)) {
    std::vector<Value*> operands;
    for (size_t i = 0; i < first.operands().size(); ++i) {
      std::vector<Expr> parts;
      for (const Expr& element : elements) parts.push_back(element.operand(i));
      operands.push_back(Interleaved(parts));
    }
    return first.kind() == ExprKind::kCast
               ? arithmetic_.Cast(first.operand(0).dtype(), first.dtype(), operands[0])
               : arithmetic_.Apply(first.kind(), first.dtype(), operands);
  }

  std::vector<Value*> vectors;
  for (const Expr& element : elements) {
    Value* value = ValueOf(element);
    vectors.push_back(value->getType()->isVectorTy() ? value
                                                     : builder_.CreateVectorSplat(lanes_, value));
  }
  return builder_.CreateShuffleVector(llvm::concatenateVectors(builder_, vectors),
                                      llvm::createInterleaveMask(lanes_, count));
}

// Does the same with one load, or returns null unless the elements are adjacent in memory and are
// either the same for all lanes or followed by the next lane's.
Value* ExprEmitter::LoadInterleaved(std::span<const Expr> elements) {
  const Expr& first = elements.front();
  if (first.kind() != ExprKind::kLoad || first.dtype() == DType::kBool || !IsInMemory(first.name()))
    return nullptr;
  const auto count = static_cast<unsigned>(elements.size());
  const std::optional<int64_t> stride = LaneStride(first.operand(0));
  if (stride != 0 && stride != count) return nullptr;
  for (int64_t i = 1; i < count; ++i) {
    if (elements[i].kind() != ExprKind::kLoad || elements[i].name() != first.name() ||
        Simplify(elements[i].operand(0) - first.operand(0), ranges_) != i) {
      return nullptr;
    }
  }
  BufferStorage& storage = buffers_.at(first.name());
  const unsigned lanes = stride == 0 ? 1 : lanes_;
  Value* loaded = LoadAt(storage, FirstLaneOf(first.operand(0)), lanes * count);
  if (lanes == lanes_) return loaded;
  // Repeating the elements as one integer gives a broadcast from memory.
  Value* word =
      builder_.CreateBitCast(loaded, builder_.getIntNTy(8 * count * ByteSize(first.dtype())));
  return builder_.CreateBitCast(Broadcast(word), MemoryType(first.dtype(), lanes_ * count));
}

// Emits arithmetic on indices, or their comparison, in 32 bits. Returns null if they may not fit.
Value* ExprEmitter::NarrowArithmetic(const Expr& expr, std::vector<Value*> operands) {
  const auto fits = [&](const Expr& index) {
    const Interval range = ranges_.Of(index).value_or(Interval{});
    return std::in_range<int32_t>(range.min) && std::in_range<int32_t>(range.max);
  };
  const bool compares = expr.dtype() == DType::kBool;
  if (!std::ranges::all_of(expr.operands(), fits) || (!compares && !fits(expr))) return nullptr;
  llvm::Type* wide = operands.back()->getType();
  for (Value*& operand : operands)
    operand = builder_.CreateTrunc(operand, wide->getWithNewType(builder_.getInt32Ty()));
  Value* result = IndexArithmetic(expr, operands.front(), operands.back());
  if (result == nullptr) result = arithmetic_.Apply(expr.kind(), DType::kI32, operands);
  return compares ? result : builder_.CreateSExt(result, wide);
}

// Emits the cheaper instruction that an index's known range allows: one that cannot overflow, or an
// unsigned division. Returns null if there is none.
Value* ExprEmitter::IndexArithmetic(const Expr& index, Value* a, Value* b) {
  if (!ranges_.Of(index)) return nullptr;
  const auto is_at_least = [&](size_t operand, int64_t least) {
    return ranges_.Of(index.operand(operand)).value_or(Interval{}).min >= least;
  };
  const bool is_unsigned = is_at_least(0, 0) && is_at_least(1, 0);
  const auto divide = [&](llvm::Instruction::BinaryOps instruction) -> Value* {
    if (!is_unsigned) return nullptr;
    if (llvm::isa<llvm::Constant>(b) && is_at_least(1, 1))
      return builder_.CreateBinOp(instruction, a, b);
    // The divisor is an extent. If it is zero the result is unused, but the hardware would trap.
    Value* divisor = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, b,
                                                    llvm::ConstantInt::get(b->getType(), 1));
    // The freeze hides the division from strength reduction, which would repeat it in the innermost
    // loop.
    return builder_.CreateFreeze(builder_.CreateBinOp(instruction, a, divisor));
  };
  switch (index.kind()) {
    case ExprKind::kAdd:
      return builder_.CreateNSWAdd(a, b);
    case ExprKind::kSub:
      return builder_.CreateNSWSub(a, b);
    case ExprKind::kMul:
      return builder_.CreateNSWMul(a, b);
    case ExprKind::kFloorDiv:
      return divide(llvm::Instruction::UDiv);
    case ExprKind::kFloorMod:
      return divide(llvm::Instruction::URem);
    default:
      return nullptr;
  }
}

// Whether the index depends on nothing but the kernel's extents.
bool ExprEmitter::IsInvariant(const Expr& index) const {
  if (index.kind() == ExprKind::kVariable) return extents_.contains(index.name());
  return index.kind() != ExprKind::kLoad &&
         std::ranges::all_of(index.operands(), [&](const Expr& x) { return IsInvariant(x); });
}

// Emits an index's quotient or remainder by a symbolic extent with a multiplication, since a CPU
// takes 10 to 90 cycles to divide. The reciprocal is computed once, on entry. It is rounded down,
// so the quotient is at most one too small. Returns null for any other expression.
Value* ExprEmitter::DivideByExtent(const Expr& division) {
  const bool is_remainder = division.kind() == ExprKind::kFloorMod;
  if (is_gpu_ || (!is_remainder && division.kind() != ExprKind::kFloorDiv)) return nullptr;
  const Expr& extent = division.operand(1);
  const auto is_unsigned = [&](const Expr& x) {
    return ranges_.Of(x).value_or(Interval{}).min >= 0;
  };
  if (extent.AsInteger() || !IsInvariant(extent) || VariesWithLane(division) ||
      !std::ranges::all_of(division.operands(), is_unsigned)) {
    return nullptr;
  }
  // If the extent is zero the result is unused, but the hardware would trap.
  const Expr positive = Max(extent, 1);
  if (!reciprocals_.contains(extent)) {
    const llvm::IRBuilderBase::InsertPointGuard resume(builder_);
    llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
    if (entry.getTerminator() != nullptr) builder_.SetInsertPoint(entry.getTerminator());
    Value* reciprocal = builder_.CreateUDiv(builder_.getInt64(-1), ValueOf(positive));
    reciprocals_[extent] = reciprocal;
  }
  Value* dividend = ValueOf(division.operand(0));
  Value* divisor = ValueOf(positive);
  const auto widen = [&](Value* x) { return builder_.CreateZExt(x, builder_.getInt128Ty()); };
  Value* product = builder_.CreateMul(widen(dividend), widen(reciprocals_.at(extent)));
  Value* estimate = builder_.CreateTrunc(builder_.CreateLShr(product, 64), dividend->getType());
  Value* rest = builder_.CreateSub(dividend, builder_.CreateMul(estimate, divisor));
  Value* is_short = builder_.CreateICmpUGE(rest, divisor);
  // The freeze hides the arithmetic from strength reduction, as in IndexArithmetic.
  return builder_.CreateFreeze(
      is_remainder ? builder_.CreateSelect(is_short, builder_.CreateSub(rest, divisor), rest)
                   : builder_.CreateAdd(estimate, builder_.CreateZExt(is_short, rest->getType())));
}

bool ExprEmitter::ReadsVectorVariable(const Expr& expr) const {
  bool found = false;
  Visit(expr, [&](const Expr& part) {
    found |= part.kind() == ExprKind::kVariable && part.name() != lane_ &&
             LaneCount(variables_.at(part.name())) > 1;
  });
  return found;
}

bool ExprEmitter::VariesWithLane(const Expr& expr) const {
  return Mentions(expr, lane_) || ReadsVectorVariable(expr);
}

std::optional<int64_t> ExprEmitter::LaneStride(const Expr& index) const {
  return ReadsVectorVariable(index) ? std::nullopt : Stride(index, lane_);
}

ExprEmitter::Position ExprEmitter::FirstLaneOf(const Expr& index) {
  const Expr first = Simplify(Substitute(index, {{lane_, 0}}), ranges_);
  if (!is_gpu_) return {ValueOf(first)};
  const auto [rest, constant] = SplitConstant(first, ranges_);
  return {ValueOf(rest), constant, ranges_.AlignmentOf(first)};
}

std::vector<ExprEmitter::Position> ExprEmitter::EachLaneOf(const Expr& index) {
  const std::optional<int64_t> stride = LaneStride(index);
  const Position first = stride ? FirstLaneOf(index) : Position{Broadcast(ValueOf(index))};
  std::vector<Position> positions;
  for (unsigned lane = 0; lane < lanes_; ++lane) {
    positions.push_back(stride ? Position{first.index, first.offset + (lane * *stride)}
                               : Position{builder_.CreateExtractElement(first.index, lane)});
  }
  return positions;
}

Value* ExprEmitter::Load(BufferStorage& storage, const Expr& index) {
  const std::optional<int64_t> stride = LaneStride(index);
  if (stride == 0 || (stride == 1 && HoldsVectors(storage)))
    return LoadAt(storage, FirstLaneOf(index), stride == 0 ? 1 : lanes_);
  if (Value* shuffled = stride ? nullptr : LoadShuffled(storage, index)) return shuffled;

  // Gather instructions are slower than this on most cores.
  Value* vector =
      llvm::PoisonValue::get(llvm::FixedVectorType::get(arithmetic_.TypeOf(storage.dtype), lanes_));
  unsigned lane = 0;
  for (const Position& position : EachLaneOf(index)) {
    vector = builder_.CreateInsertElement(vector, LoadAt(storage, position, 1), lane++);
  }
  return vector;
}

// Emits a load whose lanes permute or repeat a few adjacent elements as one load and a shuffle.
// Returns null for any other.
Value* ExprEmitter::LoadShuffled(BufferStorage& storage, const Expr& index) {
  if (is_gpu_ || storage.address == nullptr || ReadsVectorVariable(index) || !ranges_.Of(index))
    return nullptr;
  const auto in_lane = [&](int64_t lane) { return Substitute(index, {{lane_, lane}}); };
  std::vector<int> mask;
  for (unsigned lane = 0; lane < lanes_; ++lane) {
    const int64_t offset = Simplify(in_lane(lane) - in_lane(0), ranges_).AsInteger().value_or(-1);
    if (offset < 0 || offset >= lanes_) return nullptr;
    mask.push_back(static_cast<int>(offset));
  }
  const unsigned length = std::ranges::max(mask) + 1;
  Value* loaded = LoadAt(storage, FirstLaneOf(index), length);
  return length == 1 ? Broadcast(loaded) : builder_.CreateShuffleVector(loaded, mask);
}

void ExprEmitter::Emit(const Store& store) {
  BufferStorage& storage = buffers_.at(store.buffer);
  const Expr index = Resolve(store.index);
  const std::optional<int64_t> stride = LaneStride(index);

  if (lanes_ == 1 || (stride == 1 && HoldsVectors(storage))) {
    Value* elements = Broadcast(Emit(store.value));
    StoreAt(storage, FirstLaneOf(index), elements);
  } else if (stride == 0) {
    // All lanes store to one element, so this must be a reduction. Its operands are resolved one by
    // one, because simplifying the whole value would fold a reduction of constants away.
    const Expr& given = store.value;
    const Expr update = given.kind() == ExprKind::kMulAdd
                            ? given.operand(2) + (given.operand(0) * given.operand(1))
                            : given;
    const Expr so_far = Expr::Load(store.buffer, storage.dtype, {index});
    if (update.operands().size() != 2 || Resolve(update.operand(0)) != so_far)
      return ReportUnsupported("all lanes store to one element, but do not reduce into it");
    Value* terms = arithmetic_.CombineLanes(update.kind(), storage.dtype,
                                            Broadcast(ValueOf(Resolve(update.operand(1)))));
    Value* sum =
        arithmetic_.Apply(update.kind(), storage.dtype, std::array{ValueOf(so_far), terms});
    StoreAt(storage, FirstLaneOf(index), sum);
  } else {
    Value* elements = Broadcast(Emit(store.value));
    unsigned lane = 0;
    for (const Position& position : EachLaneOf(index)) {
      StoreAt(storage, position, builder_.CreateExtractElement(elements, lane++));
    }
  }
}

void ExprEmitter::Emit(const Prefetch& prefetch) {
  const BufferStorage& storage = buffers_.at(prefetch.buffer);
  Value* address =
      builder_.CreateGEP(MemoryType(storage.dtype, 1), storage.address, Emit(prefetch.index));
  // The arguments ask for a read, into L2, of data.
  builder_.CreateIntrinsic(
      llvm::Intrinsic::prefetch, {address->getType()},
      {address, builder_.getInt32(0), builder_.getInt32(2), builder_.getInt32(1)});
}

Value* ExprEmitter::AddressOf(const Expr& place) {
  return Address(buffers_.at(place.name()), FirstLaneOf(Resolve(place.operand(0))),
                 MemoryType(place.dtype(), 1));
}

void ExprEmitter::Assign(const Expr& place, Value* value) {
  StoreAt(buffers_.at(place.name()), FirstLaneOf(Resolve(place.operand(0))), value);
}

llvm::Type* ExprEmitter::MemoryType(DType dtype, unsigned lanes) const {
  llvm::Type* element = arithmetic_.TypeOf(dtype == DType::kBool ? DType::kU8 : dtype);
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

Value* ExprEmitter::Address(BufferStorage& storage, Position position, llvm::Type* type) {
  llvm::Type* element = type->getScalarType();
  if (storage.address != nullptr && position.offset == 0)
    return builder_.CreateInBoundsGEP(element, storage.address, position.index);
  if (storage.address != nullptr) {
    return builder_.CreateConstGEP1_64(
        element, builder_.CreateGEP(element, storage.address, position.index), position.offset);
  }

  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(position.index);
  if (constant == nullptr && !storage.is_scalar)
    ReportUnsupported("a register's index is not a constant");
  const bool is_first = storage.is_scalar || constant == nullptr;
  llvm::AllocaInst*& slot =
      storage.registers[is_first ? 0 : constant->getSExtValue() + position.offset];
  if (slot == nullptr) {
    llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
    slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  }
  if (slot->getAllocatedType() != type)
    ReportUnsupported("a register is used with two numbers of lanes");
  return slot;
}

void ExprEmitter::ReportUnsupported(const char* cause) const {
  builder_.getContext().emitError(cause);
}

Value* ExprEmitter::LoadAt(BufferStorage& storage, Position position, unsigned lanes) {
  llvm::Type* type = MemoryType(storage.dtype, lanes);
  llvm::LoadInst* load = builder_.CreateAlignedLoad(
      type, Address(storage, position, type),
      AlignmentOf(storage.dtype, storage.address != nullptr ? position.alignment : 1));
  if (storage.is_read_only) {
    load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                      llvm::MDNode::get(builder_.getContext(), {}));
  }
  return storage.dtype == DType::kBool ? arithmetic_.Cast(DType::kU8, DType::kBool, load) : load;
}

void ExprEmitter::StoreAt(BufferStorage& storage, Position position, Value* value) {
  if (storage.dtype == DType::kBool) value = arithmetic_.Cast(DType::kBool, DType::kU8, value);
  builder_.CreateAlignedStore(
      value, Address(storage, position, value->getType()),
      AlignmentOf(storage.dtype, storage.address != nullptr ? position.alignment : 1));
}

}  // namespace granary
