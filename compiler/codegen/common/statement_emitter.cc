#include "compiler/codegen/common/statement_emitter.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

using llvm::Value;

constexpr int64_t kScratchAlignment = 64;

FaultSlots NewFaultSlots(llvm::IRBuilder<>& builder) {
  FaultSlots slots{};
  for (Value*& slot : slots) {
    slot = builder.CreateAlloca(builder.getInt64Ty());
    builder.CreateStore(builder.getInt64(0), slot);
  }
  return slots;
}

}  // namespace

Expr EndOf(const Buffer& buffer, const Expr& offset) {
  return Simplify(offset + CeilDiv(buffer.size * ByteSize(buffer.dtype), kScratchAlignment) *
                               kScratchAlignment);
}

StatementEmitter::StatementEmitter(llvm::Function* function, const Target& target)
    : function_(function),
      builder_(llvm::BasicBlock::Create(function->getContext(), "entry", function)),
      fault_(NewFaultSlots(builder_)),
      exprs_(builder_, fault_, target),
      target_(target) {}

void StatementEmitter::ReturnWithFaultAt(Value* address) {
  llvm::Type* word = builder_.getInt64Ty();
  const auto report = [&] {
    for (size_t field = 0; field < fault_.size(); ++field) {
      builder_
          .CreateStore(builder_.CreateLoad(word, fault_[field]),
                       builder_.CreateConstGEP1_64(word, address, field))
          ->setAtomic(llvm::AtomicOrdering::Monotonic);
    }
  };
  EmitIf(builder_.CreateIsNotNull(builder_.CreateLoad(word, fault_.front())), report, [] {});
  builder_.CreateRetVoid();
}

Value* StatementEmitter::Offset(Value* address, const Expr& bytes) {
  return builder_.CreateInBoundsGEP(builder_.getInt8Ty(), address, exprs_.Emit(bytes));
}

llvm::BasicBlock* StatementEmitter::NewBlock(const std::string& name) {
  return llvm::BasicBlock::Create(function_->getContext(), name, function_);
}

void StatementEmitter::EmitIf(Value* condition, llvm::function_ref<void()> then,
                              llvm::function_ref<void()> otherwise) {
  llvm::BasicBlock* then_block = NewBlock("then");
  llvm::BasicBlock* else_block = NewBlock("else");
  llvm::BasicBlock* after = NewBlock("after");
  builder_.CreateCondBr(condition, then_block, else_block);
  for (const auto& [block, emit] :
       {std::pair(then_block, then), std::pair(else_block, otherwise)}) {
    builder_.SetInsertPoint(block);
    emit();
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

// Emits a rotated loop, with a guard before it and the test at the bottom, as LLVM's passes expect.
llvm::Instruction* StatementEmitter::EmitCounted(const For& loop, Value* begin, Value* end) {
  llvm::Instruction* latch = nullptr;
  const auto iterate = [&] {
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* body = NewBlock(loop.variable + ".body");
    builder_.CreateBr(body);
    builder_.SetInsertPoint(body);
    llvm::PHINode* counter = builder_.CreatePHI(builder_.getInt64Ty(), 2, loop.variable);
    exprs_.DefineCounter(loop.variable, exprs_.Resolve(loop.extent), counter);
    Emit(loop.body);
    Value* next =
        builder_.CreateAdd(counter, builder_.getInt64(1), "", /*HasNUW=*/true, /*HasNSW=*/true);
    counter->addIncoming(begin, before);
    counter->addIncoming(next, builder_.GetInsertBlock());
    llvm::BasicBlock* after = NewBlock(loop.variable + ".end");
    latch = builder_.CreateCondBr(builder_.CreateICmpNE(next, end), body, after);
    builder_.SetInsertPoint(after);
  };
  EmitIf(builder_.CreateICmpSLT(begin, end), iterate, [] {});
  return latch;
}

// A function such as exp, or a requantisation, is a long chain of dependent instructions. LLVM
// interleaves the chains of a vector that spans several registers, which hides their latency. That
// needs plain accesses to memory: a buffer in registers is divided alike in all loops.
bool StatementEmitter::GainsFromWideVectors(const For& loop) const {
  bool has_function = false;
  bool is_plain = !target_.IsGpu();
  const auto check = [&](const std::string& buffer, const Expr& index, int64_t least_stride) {
    const int64_t stride = Stride(index, loop.variable).value_or(-1);
    is_plain &= exprs_.IsInMemory(buffer) && stride >= least_stride && stride <= 1;
  };
  for (const Statement& statement : loop.body) {
    const auto* store = std::get_if<Store>(&statement);
    if (store != nullptr) check(store->buffer, store->index, 1);
    Visit(store != nullptr ? store->value : std::get<Let>(statement).value, [&](const Expr& part) {
      has_function |=
          ClassOf(part.kind()) == ExprClass::kMathFunction || part.kind() == ExprKind::kRound;
      if (part.kind() == ExprKind::kLoad) check(part.name(), part.operand(0), 0);
    });
  }
  return has_function && is_plain;
}

// Returns the size of the largest type that the loop computes on, or that of f32 unless it has
// nothing but accesses to memory, since a buffer in registers is divided alike in all loops.
int64_t StatementEmitter::LaneBytes(const For& loop) const {
  const int64_t usual = ByteSize(DType::kF32);
  int64_t bytes = target_.IsGpu() ? usual : 1;
  const std::function<void(const Expr&)> note = [&](const Expr& value) {
    const bool is_load = value.kind() == ExprKind::kLoad;
    const bool is_plain = IsInteger(value.dtype()) && (!is_load || exprs_.IsInMemory(value.name()));
    bytes = std::max(bytes, is_plain ? ByteSize(value.dtype()) : usual);
    if (!is_load) std::ranges::for_each(value.operands(), note);
  };
  for (const Statement& statement : loop.body) {
    const auto* store = std::get_if<Store>(&statement);
    if (store != nullptr && !exprs_.IsInMemory(store->buffer)) return usual;
    note(store != nullptr ? store->value : std::get<Let>(statement).value);
  }
  return std::min(bytes, usual);
}

// Splits the loop into pieces that fill one vector register with f32, or a few times as many lanes.
// LLVM could split a longer vector itself, but it scalarises one whose length is not a power of
// two.
void StatementEmitter::EmitVector(const For& loop, int64_t count) {
  const int64_t lanes = target_.vector_bytes / ByteSize(DType::kF32);
  const int64_t widest =
      GainsFromWideVectors(loop) ? 2 * lanes : target_.vector_bytes / LaneBytes(loop);
  for (int64_t first = 0; first < count;) {
    int64_t piece = widest;
    while (piece > lanes && piece > count - first) piece /= 2;
    piece = std::min(piece, count - first);
    exprs_.DefineLanes(loop.variable, first, piece);
    Emit(loop.body);
    first += piece;
  }
  exprs_.LeaveLanes();
}

void StatementEmitter::Emit(const For& loop) {
  const std::optional<int64_t> count = exprs_.Resolve(loop.extent).AsInteger();
  if (count && loop.kind == LoopKind::kVector) {
    EmitVector(loop, *count);
  } else if (count && (loop.kind == LoopKind::kUnrolled || *count <= 1)) {
    for (int64_t i = 0; i < *count; ++i) {
      exprs_.DefineConstant(loop.variable, i);
      Emit(loop.body);
    }
  } else if (loop.kind == LoopKind::kParallel) {
    EmitParallel(loop);
  } else {
    EmitSerial(loop);
  }
}

void StatementEmitter::EmitSerial(const For& loop) {
  EmitCounted(loop, builder_.getInt64(0), exprs_.Emit(loop.extent));
}

void StatementEmitter::Emit(const If& branch) {
  EmitIf(
      exprs_.Emit(branch.condition), [&] { Emit(branch.then); }, [&] { Emit(branch.otherwise); });
}

void StatementEmitter::Emit(const Block& block) {
  for (const Statement& statement : block)
    std::visit([&](const auto& each) { Emit(each); }, statement);
}

void StatementEmitter::Emit(const Allocate& allocate) {
  const Buffer& buffer = allocate.buffer;
  if (allocate.memory != Memory::kRegisters) return EmitAllocation(allocate);
  exprs_.DefineBuffer(buffer.name, {.dtype = buffer.dtype, .is_scalar = buffer.size == 1});
}

void StatementEmitter::EmitParallel(const For& /*loop*/) { Bug("the target has no thread pool"); }
void StatementEmitter::EmitIntrinsic(const Intrinsic& intrinsic) { Bug(Name(intrinsic.kind)); }

}  // namespace granary
