#include "compiler/codegen/kernel_emitter.h"

#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstddef>
#include <set>
#include <utility>

#include "compiler/codegen/expr_emitter.h"
#include "ir/expr/simplify.h"
#include "runtime/kernel_abi.h"

namespace granary {
namespace {

using llvm::Value;

constexpr int64_t kScratchAlignment = 64;

// Where the next buffer starts, if this one starts at `offset`.
Expr EndOf(const Buffer& buffer, const Expr& offset) {
  return Simplify(offset + CeilDiv(buffer.size * ByteSize(buffer.dtype), kScratchAlignment) *
                               kScratchAlignment);
}

// What the functions of one kernel have in common.
struct KernelState {
  const LoopKernel& kernel;
  const Target& target;
  const std::string& symbol;
  llvm::Module& module;
  std::vector<std::pair<Buffer, Expr>> shared_offsets;
  ScratchSizes scratch;
  std::set<Expr> thread_peaks;  // The bytes in use after each allocation.
};

// Its parameters are the frame, the thread's scratch and `integers` i64s.
llvm::Function* AddFunction(KernelState& state, const std::string& name, size_t integers) {
  llvm::IRBuilder<> types(state.module.getContext());
  std::vector<llvm::Type*> parameters{types.getPtrTy(), types.getPtrTy()};
  parameters.insert(parameters.end(), integers, types.getInt64Ty());
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                             llvm::Function::InternalLinkage, name, state.module);
  function->setComdat(state.module.getOrInsertComdat(state.symbol));
  function->setDoesNotThrow();
  function->addParamAttr(1, llvm::Attribute::NoAlias);
  const std::string vector_bits = std::to_string(8 * state.target.vector_bytes);
  function->addFnAttr("prefer-vector-width", vector_bits);
  function->addFnAttr("min-legal-vector-width", vector_bits);
  return function;
}

class FunctionEmitter {
 public:
  FunctionEmitter(KernelState& state, llvm::Function* function)
      : state_(state),
        function_(function),
        builder_(llvm::BasicBlock::Create(function->getContext(), "entry", function)),
        fault_(builder_.CreateAlloca(builder_.getInt32Ty())),
        exprs_(builder_, fault_) {
    builder_.CreateStore(builder_.getInt32(0), fault_);
    Value* addresses = FrameField(offsetof(GranaryFrame, buffers));
    size_t count = 0;
    for (const auto* buffers : {&state.kernel.parameters, &state.kernel.results}) {
      for (const Buffer& buffer : *buffers) {
        Value* slot = builder_.CreateConstInBoundsGEP1_64(builder_.getPtrTy(), addresses, count++);
        Value* address = builder_.CreateLoad(builder_.getPtrTy(), slot, buffer.name);
        exprs_.DefineBuffer(buffer.name,
                            {buffer.dtype, address, buffers == &state.kernel.parameters});
      }
    }
    Value* extents = FrameField(offsetof(GranaryFrame, variables));
    count = 0;
    for (const std::string& name : state.kernel.variables) {
      Value* slot = builder_.CreateConstInBoundsGEP1_64(builder_.getInt64Ty(), extents, count++);
      exprs_.DefineExtent(name, builder_.CreateLoad(builder_.getInt64Ty(), slot, name));
    }
    for (const auto& [buffer, offset] : state.shared_offsets) DefineShared(buffer, offset);
  }

  void EmitKernel() {
    Emit(state_.kernel.body);
    Return();
  }

 private:
  Value* Offset(Value* address, const Expr& bytes) {
    return builder_.CreateInBoundsGEP(builder_.getInt8Ty(), address, exprs_.Emit(bytes));
  }

  Value* FrameField(int64_t offset) {
    return builder_.CreateLoad(builder_.getPtrTy(), Offset(function_->getArg(0), offset));
  }

  void DefineShared(const Buffer& buffer, const Expr& offset) {
    exprs_.DefineBuffer(
        buffer.name, {buffer.dtype, Offset(FrameField(offsetof(GranaryFrame, scratch)), offset)});
  }

  llvm::BasicBlock* NewBlock(const std::string& name) {
    return llvm::BasicBlock::Create(function_->getContext(), name, function_);
  }

  void EmitIf(Value* condition, llvm::function_ref<void()> then,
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

  void Return() {
    Value* fault = builder_.CreateLoad(builder_.getInt32Ty(), fault_);
    const auto report = [&] {
      builder_.CreateStore(fault, Offset(function_->getArg(0), offsetof(GranaryFrame, fault)))
          ->setAtomic(llvm::AtomicOrdering::Monotonic);
    };
    EmitIf(builder_.CreateIsNotNull(fault), report, [] {});
    builder_.CreateRetVoid();
  }

  // The test is at the bottom, behind a guard, which is the form that LLVM optimises.
  void EmitCounted(const For& loop, Value* begin, Value* end) {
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
      builder_.CreateCondBr(builder_.CreateICmpNE(next, end), body, after);
      builder_.SetInsertPoint(after);
    };
    EmitIf(builder_.CreateICmpSLT(begin, end), iterate, [] {});
  }

  void EmitParallel(const For& loop) {
    llvm::Function* body =
        AddFunction(state_, Format("{}.{}", state_.symbol, state_.module.size()), 2);
    FunctionEmitter inside(state_, body);
    inside.EmitCounted(loop, body->getArg(2), body->getArg(3));
    inside.Return();

    llvm::Type* pointer = builder_.getPtrTy();
    llvm::FunctionType* type = llvm::FunctionType::get(
        builder_.getVoidTy(), {pointer, pointer, builder_.getInt64Ty()}, false);
    builder_.CreateCall(type, FrameField(offsetof(GranaryFrame, parallel_for)),
                        {function_->getArg(0), body, exprs_.Emit(loop.extent)});
  }

  // In pieces of one machine vector of floats. LLVM would split a longer vector too, but it takes
  // apart into scalars one whose length is no power of two.
  void EmitVector(const For& loop, int64_t count) {
    const int64_t lanes = state_.target.vector_bytes / ByteSize(DType::kF32);
    for (int64_t first = 0; first < count; first += lanes) {
      exprs_.DefineLanes(loop.variable, first, std::min(lanes, count - first));
      Emit(loop.body);
    }
    exprs_.LeaveLanes();
  }

  void Emit(const For& loop) {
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
      EmitCounted(loop, builder_.getInt64(0), exprs_.Emit(loop.extent));
    }
  }

  void Emit(const Block& block) {
    const Expr outer_bytes = thread_bytes_;
    for (const Statement& statement : block)
      std::visit([&](const auto& each) { Emit(each); }, statement);
    thread_bytes_ = outer_bytes;
  }

  void Emit(const If& branch) {
    EmitIf(
        exprs_.Emit(branch.condition), [&] { Emit(branch.then); }, [&] { Emit(branch.otherwise); });
  }

  void Emit(const Allocate& allocate) {
    const Buffer& buffer = allocate.buffer;
    switch (allocate.memory) {
      case Memory::kShared:
        state_.shared_offsets.emplace_back(buffer, state_.scratch.shared);
        DefineShared(buffer, state_.scratch.shared);
        state_.scratch.shared = EndOf(buffer, state_.scratch.shared);
        break;
      case Memory::kThread:
        exprs_.DefineBuffer(buffer.name,
                            {buffer.dtype, Offset(function_->getArg(1), thread_bytes_)});
        thread_bytes_ = EndOf(buffer, thread_bytes_);
        state_.thread_peaks.insert(thread_bytes_);
        break;
      case Memory::kRegisters:
        exprs_.DefineBuffer(buffer.name, {.dtype = buffer.dtype, .is_scalar = buffer.size == 1});
    }
  }

  void Emit(const Let& let) { exprs_.Emit(let); }
  void Emit(const Store& store) { exprs_.Emit(store); }
  void Emit(const Prefetch& prefetch) { exprs_.Emit(prefetch); }

  KernelState& state_;
  llvm::Function* function_;
  llvm::IRBuilder<> builder_;
  Value* fault_;
  ExprEmitter exprs_;
  Expr thread_bytes_;  // In use at this point.
};

}  // namespace

ScratchSizes EmitKernel(const LoopKernel& kernel, const Target& target, const std::string& symbol,
                        llvm::Module& module) {
  KernelState state{kernel, target, symbol, module};
  llvm::Function* function = AddFunction(state, symbol, 0);
  function->setLinkage(llvm::Function::WeakODRLinkage);
  function->setVisibility(llvm::Function::HiddenVisibility);
  FunctionEmitter(state, function).EmitKernel();
  for (const Expr& peak : state.thread_peaks)
    state.scratch.thread = Simplify(Max(state.scratch.thread, peak));
  return state.scratch;
}

}  // namespace granary
