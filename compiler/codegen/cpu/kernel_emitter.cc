#include "compiler/codegen/cpu/kernel_emitter.h"

#include <llvm/IR/Module.h>

#include <cstddef>
#include <set>
#include <utility>

#include "compiler/codegen/common/statement_emitter.h"
#include "compiler/codegen/cpu/transposed_loads.h"
#include "ir/expr/simplify.h"
#include "runtime/kernel_abi.h"

namespace granary {
namespace {

using llvm::Value;

// The state that the emitters of one kernel's functions share.
struct KernelState {
  const LoopKernel& kernel;
  const Target& target;
  const std::string& symbol;
  llvm::Module& module;
  std::vector<std::pair<Buffer, Expr>> global_offsets;
  ScratchSizes scratch;
  std::set<Expr> thread_peaks;  // The bytes in use after each allocation.
};

// Declares a function whose parameters are the frame, the thread's scratch and `integers` i64s.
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

class FunctionEmitter final : StatementEmitter {
 public:
  FunctionEmitter(KernelState& state, llvm::Function* function)
      : StatementEmitter(function, state.target), state_(state) {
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
    for (const auto& [buffer, offset] : state.global_offsets) DefineGlobalScratch(buffer, offset);
  }

  void EmitKernel() {
    Emit(state_.kernel.body);
    Return();
  }

 private:
  Value* FrameField(int64_t offset) {
    return builder_.CreateLoad(builder_.getPtrTy(), Offset(function_->getArg(0), offset));
  }

  void DefineGlobalScratch(const Buffer& buffer, const Expr& offset) {
    exprs_.DefineBuffer(
        buffer.name, {buffer.dtype, Offset(FrameField(offsetof(GranaryFrame, scratch)), offset)});
  }

  void Return() { ReturnWithFaultAt(Offset(function_->getArg(0), offsetof(GranaryFrame, fault))); }

  void EmitSerial(const For& loop) override {
    const std::optional<For> transposed = TransposeLoads(loop, builder_, exprs_);
    StatementEmitter::EmitSerial(transposed ? *transposed : loop);
  }

  void EmitParallel(const For& loop) override {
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

  void Emit(const Block& block) override {
    const Expr outer_bytes = thread_bytes_;
    StatementEmitter::Emit(block);
    thread_bytes_ = outer_bytes;
  }

  void EmitAllocation(const Allocate& allocate) override {
    const Buffer& buffer = allocate.buffer;
    if (allocate.memory == Memory::kGlobalScratch) {
      state_.global_offsets.emplace_back(buffer, state_.scratch.global);
      DefineGlobalScratch(buffer, state_.scratch.global);
      state_.scratch.global = EndOf(buffer, state_.scratch.global);
    } else {
      exprs_.DefineBuffer(buffer.name, {buffer.dtype, Offset(function_->getArg(1), thread_bytes_)});
      thread_bytes_ = EndOf(buffer, thread_bytes_);
      state_.thread_peaks.insert(thread_bytes_);
    }
  }

  KernelState& state_;
  Expr thread_bytes_;  // The per-thread scratch that is in use at the current statement.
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
