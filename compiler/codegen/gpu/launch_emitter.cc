#include "compiler/codegen/gpu/launch_emitter.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/NVPTXAddrSpace.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "compiler/codegen/common/statement_emitter.h"
#include "compiler/codegen/gpu/intrinsics.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

using llvm::Value;
using ScratchOffsets = std::vector<std::pair<Buffer, Expr>>;

constexpr size_t kMaxParameters = 512;  // CUDA allows 4 KB, and each takes 8 bytes.
// A block that needs more shared memory than this is assumed to hold tiles.
constexpr int64_t kSmallBlockBytes = 1024;
// Other kernels must fit this many threads on a multiprocessor, which leaves each 128 registers.
constexpr int64_t kResidentThreads = 512;

void ForbidUnrolling(llvm::Instruction& latch) {
  llvm::LLVMContext& context = latch.getContext();
  llvm::Metadata* hint =
      llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
  // A loop's metadata starts with a reference to itself.
  llvm::MDNode* hints = llvm::MDNode::getDistinct(context, {nullptr, hint});
  hints->replaceOperandWith(0, hints);
  latch.setMetadata(llvm::LLVMContext::MD_loop, hints);
}

size_t BufferCount(const LoopKernel& kernel) {
  return kernel.parameters.size() + kernel.results.size();
}

// Declares an entry point with the parameters that Launch describes.
llvm::Function* AddEntry(const LoopKernel& kernel, const std::string& name, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::Type* pointer = types.getPtrTy(llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL);
  std::vector<llvm::Type*> parameters(BufferCount(kernel) + 1, pointer);
  parameters.insert(parameters.end(), kernel.variables.size(), types.getInt64Ty());
  parameters.push_back(pointer);
  llvm::Function* entry =
      llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                             llvm::Function::ExternalLinkage, name, module);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  entry->setDoesNotThrow();
  entry->setConvergent();
  for (size_t i = 0; i <= BufferCount(kernel); ++i)
    entry->addParamAttr(i, llvm::Attribute::NoAlias);
  return entry;
}

// Returns the array of dynamic shared memory, whose size each launch sets.
llvm::GlobalVariable* SharedMemory(llvm::Module& module) {
  constexpr std::string_view kName = "block_memory";
  if (llvm::GlobalVariable* known = module.getNamedGlobal(kName)) return known;
  auto* memory = new llvm::GlobalVariable(
      module, llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), 0),
      /*isConstant=*/false, llvm::GlobalValue::ExternalLinkage, nullptr, kName, nullptr,
      llvm::GlobalValue::NotThreadLocal, llvm::NVPTXAS::ADDRESS_SPACE_SHARED);
  memory->setAlignment(llvm::Align(kWidestAccessBytes));
  return memory;
}

class EntryEmitter final : StatementEmitter {
 public:
  EntryEmitter(llvm::Function* entry, const LoopKernel& kernel, const ScratchOffsets& scratch,
               const Target& target)
      : StatementEmitter(entry, target) {
    llvm::Argument* argument = entry->arg_begin();
    for (const Buffer& buffer : kernel.parameters)
      exprs_.DefineBuffer(buffer.name, {buffer.dtype, argument++, /*is_read_only=*/true});
    for (const Buffer& buffer : kernel.results)
      exprs_.DefineBuffer(buffer.name, {buffer.dtype, argument++});
    Value* scratch_start = argument++;
    for (const std::string& name : kernel.variables) exprs_.DefineExtent(name, argument++);
    for (const auto& [buffer, offset] : scratch)
      exprs_.DefineBuffer(buffer.name, {buffer.dtype, Offset(scratch_start, offset)});
  }

  Launch Run(const For& over_blocks) {
    const For& over_threads = std::get<For>(over_blocks.body.back());
    // CUDA limits a grid to this many blocks. Stating the bound often lets indices fit in 32 bits.
    const Expr blocks = Min(over_blocks.extent, std::numeric_limits<int32_t>::max());
    DefinePosition(over_blocks.variable, blocks, llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x);
    DefinePosition(over_threads.variable, over_threads.extent,
                   llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x);
    Emit(Block(over_blocks.body.begin(), over_blocks.body.end() - 1));
    Emit(over_threads.body);
    ReturnWithFaultAt(function_->arg_end() - 1);

    Launch launch{function_->getName().str(), over_blocks.extent, BlockSize(over_blocks),
                  block_bytes_.value().integer};
    function_->addFnAttr("nvvm.reqntid", std::to_string(launch.threads));
    // Unless it is told how many blocks must fit, ptxas spills registers to make room for more.
    const int64_t blocks_that_fit = launch.block_bytes > kSmallBlockBytes
                                        ? 1
                                        : std::max<int64_t>(kResidentThreads / launch.threads, 1);
    function_->addFnAttr("nvvm.minctasm", std::to_string(blocks_that_fit));
    return launch;
  }

 private:
  void DefinePosition(const std::string& name, const Expr& extent, llvm::Intrinsic::ID special) {
    Value* position = builder_.CreateIntrinsic(special, {});
    exprs_.DefineCounter(name, extent, builder_.CreateZExt(position, builder_.getInt64Ty(), name));
  }

  // Left to itself, ptxas unrolls a whole nest and hoists its loads until the registers spill. So
  // every loop that contains another is marked `nounroll`.
  void EmitSerial(const For& loop) override {
    const int64_t number = ++serial_loops_;
    llvm::Instruction* latch = EmitCounted(loop, builder_.getInt64(0), exprs_.Emit(loop.extent));
    if (serial_loops_ > number) ForbidUnrolling(*latch);
  }

  void EmitAllocation(const Allocate& allocate) override {
    const Buffer& buffer = allocate.buffer;
    Value* address = Offset(SharedMemory(*function_->getParent()), block_bytes_);
    exprs_.DefineBuffer(buffer.name, {buffer.dtype, address});
    block_bytes_ = EndOf(buffer, block_bytes_);
  }

  void EmitIntrinsic(const Intrinsic& intrinsic) override {
    granary::EmitIntrinsic(intrinsic, builder_, exprs_);
  }

  Expr block_bytes_;
  int64_t serial_loops_ = 0;
};

// Emits the launches of all versions. One that its conditions rule out gets no blocks.
struct KernelEmitter {
  // Returns its argument where the version runs, and otherwise 0.
  using Guard = std::function<Expr(const Expr&)>;

  Status Emit(const Block& code, const Guard& guard, ScratchOffsets scratch, Expr scratch_end) {
    for (const Statement& statement : code) {
      if (const For* over_blocks = AsLaunch(statement)) {
        llvm::Function* entry =
            AddEntry(kernel, Format("{}_{}", object.symbol, object.launches.size()), module);
        Launch launch = EntryEmitter(entry, kernel, scratch, target).Run(*over_blocks);
        launch.blocks = guard(launch.blocks);
        object.launches.push_back(std::move(launch));
      } else if (HoldsLaunch(statement)) {
        const If& versions = std::get<If>(statement);
        const auto if_true = [&](const Expr& x) { return guard(Select(versions.condition, x, 0)); };
        const auto if_not = [&](const Expr& x) { return guard(Select(versions.condition, 0, x)); };
        GRANARY_TRY(Emit(versions.then, if_true, scratch, scratch_end));
        GRANARY_TRY(Emit(versions.otherwise, if_not, scratch, scratch_end));
      } else if (const auto* allocate = std::get_if<Allocate>(&statement)) {
        scratch.emplace_back(allocate->buffer, scratch_end);
        scratch_end = EndOf(allocate->buffer, scratch_end);
      } else {
        return Fail("{} runs only loops over blocks", target.name);
      }
    }
    const Expr needed = scratch_end.AsInteger() ? scratch_end : guard(scratch_end);
    object.scratch_bytes = Simplify(Max(object.scratch_bytes, needed));
    return {};
  }

  const LoopKernel& kernel;
  const Target& target;
  llvm::Module& module;
  KernelObject object;
};

}  // namespace

Result<KernelObject> EmitLaunches(const LoopKernel& kernel, const Target& target,
                                  const std::string& symbol, llvm::Module& module) {
  if (BufferCount(kernel) + kernel.variables.size() + 2 > kMaxParameters)
    return Fail("a launch takes at most {} parameters", kMaxParameters);
  KernelEmitter emitter{kernel, target, module, {.symbol = symbol}};
  GRANARY_TRY(emitter.Emit(kernel.body, std::identity(), {}, 0));
  return std::move(emitter.object);
}

}  // namespace granary
