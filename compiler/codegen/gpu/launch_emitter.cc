#include "compiler/codegen/gpu/launch_emitter.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/NVPTXAddrSpace.h>

#include <algorithm>
#include <limits>
#include <set>
#include <utility>
#include <vector>

#include "compiler/codegen/common/statement_emitter.h"
#include "compiler/codegen/gpu/intrinsics.h"
#include "compiler/codegen/gpu/tile_intrinsics.h"
#include "runtime/model_table.h"

namespace granary {
namespace {

using llvm::Value;
using ScratchOffsets = std::vector<std::pair<Buffer, Expr>>;

constexpr size_t kMaxParameters = 512;  // CUDA allows 4 KB, and each takes 8 bytes.
// A block that needs more shared memory than this is assumed to hold tiles.
constexpr int64_t kSmallBlockBytes = 1024;

size_t BufferCount(const LoopKernel& kernel) {
  return kernel.parameters.size() + kernel.results.size();
}

// What a launch does with the tile intrinsics and their memory.
struct TileUse {
  void Note(const Block& block) {
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<For>(&statement)) {
        Note(loop->body);
      } else if (const auto* branch = std::get_if<If>(&statement)) {
        Note(branch->then);
        Note(branch->otherwise);
      } else if (const auto* allocate = std::get_if<Allocate>(&statement)) {
        if (allocate->memory == Memory::kSwizzled) swizzled.insert(allocate->buffer.name);
      } else if (const auto* store = std::get_if<Store>(&statement)) {
        threads_write_tiles |= swizzled.contains(store->buffer);
      } else if (const auto* intrinsic = std::get_if<Intrinsic>(&statement)) {
        Note(*intrinsic);
      }
    }
  }

  void Note(const Intrinsic& intrinsic) {
    if (intrinsic.kind == IntrinsicKind::kCopyAsync)
      threads_write_tiles |= swizzled.contains(intrinsic.operands[0].name());
    if (intrinsic.kind != IntrinsicKind::kCopyTile) return;
    const TensorMap map = TileCopy::Of(intrinsic).map;
    if (!std::ranges::contains(maps, map)) maps.push_back(map);
  }

  std::set<std::string> swizzled;
  bool threads_write_tiles = false;
  std::vector<TensorMap> maps;
};

// Declares an entry point with the parameters that Launch describes.
llvm::Function* AddEntry(const LoopKernel& kernel, size_t tensor_maps, const std::string& name,
                         llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::IRBuilder<> types(context);
  llvm::Type* pointer = types.getPtrTy(llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL);
  std::vector<llvm::Type*> parameters(BufferCount(kernel) + 1, pointer);
  parameters.insert(parameters.end(), kernel.variables.size(), types.getInt64Ty());
  parameters.push_back(pointer);
  parameters.insert(parameters.end(), tensor_maps, types.getPtrTy());
  llvm::Function* entry =
      llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                             llvm::Function::ExternalLinkage, name, module);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  entry->setDoesNotThrow();
  entry->setConvergent();
  for (size_t i = 0; i <= BufferCount(kernel); ++i)
    entry->addParamAttr(i, llvm::Attribute::NoAlias);
  // TMA reads a map where it lies among the parameters, so it must not be copied to the stack.
  llvm::AttrBuilder by_value(context);
  by_value.addByValAttr(llvm::ArrayType::get(types.getInt8Ty(), sizeof(runtime::EncodedTensorMap)))
      .addAlignmentAttr(alignof(runtime::EncodedTensorMap))
      .addAttribute("nvvm.grid_constant");
  for (size_t i = parameters.size() - tensor_maps; i < parameters.size(); ++i)
    entry->addParamAttrs(i, by_value);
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
               const TileUse& tiles, const Target& target)
      : StatementEmitter(entry, target), tiles_(tiles) {
    llvm::Argument* argument = entry->arg_begin();
    for (const Buffer& buffer : kernel.parameters)
      exprs_.DefineBuffer(buffer.name, {buffer.dtype, argument++, /*is_read_only=*/true});
    for (const Buffer& buffer : kernel.results)
      exprs_.DefineBuffer(buffer.name, {buffer.dtype, argument++});
    Value* scratch_start = argument++;
    for (const std::string& name : kernel.variables) exprs_.DefineExtent(name, argument++);
    fault_word_ = argument++;
    first_map_ = argument;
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
    ReturnWithFaultAt(fault_word_);

    Launch launch{function_->getName().str(), over_blocks.extent, BlockSize(over_blocks),
                  block_bytes_.value().integer};
    function_->addFnAttr("nvvm.reqntid", std::to_string(launch.threads));
    // Otherwise ptxas would spill a tile's registers to make room for another block.
    if (launch.block_bytes > kSmallBlockBytes) function_->addFnAttr("nvvm.minctasm", "1");
    return launch;
  }

 private:
  void DefinePosition(const std::string& name, const Expr& extent, llvm::Intrinsic::ID special) {
    Value* position = builder_.CreateIntrinsic(special, {});
    exprs_.DefineCounter(name, extent, builder_.CreateZExt(position, builder_.getInt64Ty(), name));
  }

  void EmitAllocation(const Allocate& allocate) override {
    const Buffer& buffer = allocate.buffer;
    llvm::GlobalVariable* memory = SharedMemory(*function_->getParent());
    const bool is_swizzled = allocate.memory == Memory::kSwizzled;
    if (is_swizzled) {
      const int64_t period = kSwizzlePeriod * ByteSize(buffer.dtype);
      memory->setAlignment(llvm::Align(period));
      block_bytes_ = CeilDiv(block_bytes_, period) * period;
    }
    exprs_.DefineBuffer(buffer.name, {.dtype = buffer.dtype,
                                      .address = Offset(memory, block_bytes_),
                                      .is_swizzled = is_swizzled});
    block_bytes_ = EndOf(buffer, block_bytes_);
  }

  void EmitIntrinsic(const Intrinsic& intrinsic) override {
    if (intrinsic.kind == IntrinsicKind::kBarrier && tiles_.threads_write_tiles)
      EmitProxyFence(builder_);
    if (!IsTileIntrinsic(intrinsic.kind))
      return granary::EmitIntrinsic(intrinsic, builder_, exprs_);
    Value* map = nullptr;
    if (intrinsic.kind == IntrinsicKind::kCopyTile) {
      map = first_map_ +
            (std::ranges::find(tiles_.maps, TileCopy::Of(intrinsic).map) - tiles_.maps.begin());
    }
    EmitTileIntrinsic(intrinsic, map, builder_, exprs_);
  }

  const TileUse& tiles_;
  Value* fault_word_;
  llvm::Argument* first_map_;
  Expr block_bytes_;
};

// Returns the fields of the map's runtime::TensorMapFields.
std::vector<Expr> FieldsOf(const TensorMap& map, const LoopKernel& kernel,
                           const ScratchOffsets& scratch) {
  const int64_t size = ByteSize(map.first.dtype());
  std::vector<Buffer> buffers = kernel.parameters;
  buffers.append_range(kernel.results);
  // The scratch memory is the parameter after the last buffer.
  const int64_t parameter =
      std::ranges::find(buffers, map.first.name(), &Buffer::name) - buffers.begin();
  Expr offset = map.first.operand(0) * size;
  for (const auto& [buffer, start] : scratch) {
    if (buffer.name == map.first.name()) offset = offset + start;
  }
  return {parameter,
          offset,
          map.width,
          map.height,
          map.planes,
          map.pitch * size,
          map.plane_pitch * size,
          map.tile_rows};
}

}  // namespace

Result<KernelObject> EmitLaunches(const LoopKernel& kernel, const Target& target,
                                  const std::string& symbol, llvm::Module& module) {
  KernelObject object{.symbol = symbol};
  ScratchOffsets scratch;
  for (const Statement& statement : kernel.body) {
    if (const For* launch = AsLaunch(statement)) {
      TileUse tiles;
      tiles.Note(launch->body);
      if (!tiles.swizzled.empty() && !target.HasTileIntrinsics())
        return Fail("{} has no tile intrinsics", target.name);
      // Aligning the first map may take as much room as another.
      const size_t map_words = (tiles.maps.size() + (tiles.maps.empty() ? 0 : 1)) *
                               sizeof(runtime::EncodedTensorMap) / 8;
      if (BufferCount(kernel) + kernel.variables.size() + 2 + map_words > kMaxParameters)
        return Fail("a launch takes at most {} parameters", kMaxParameters);
      llvm::Function* entry = AddEntry(kernel, tiles.maps.size(),
                                       Format("{}_{}", symbol, object.launches.size()), module);
      object.launches.push_back(EntryEmitter(entry, kernel, scratch, tiles, target).Run(*launch));
      for (const TensorMap& map : tiles.maps)
        object.launches.back().tensor_maps.append_range(FieldsOf(map, kernel, scratch));
    } else if (const auto* allocate = std::get_if<Allocate>(&statement)) {
      scratch.emplace_back(allocate->buffer, object.scratch_bytes);
      object.scratch_bytes = EndOf(allocate->buffer, object.scratch_bytes);
    } else {
      return Fail("{} runs only loops over blocks", target.name);
    }
  }
  return object;
}

}  // namespace granary
