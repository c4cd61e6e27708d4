// Emits expressions and stores within one function. Inside a vector loop it works on several
// iterations at once: what is the same in all lanes stays a scalar, and a stride says whether an
// access is one instruction or one for each lane.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>
#include <string>

#include "compiler/codegen/common/arithmetic.h"
#include "compiler/target/target.h"
#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

// Where a buffer's elements are.
struct BufferStorage {
  DType dtype;
  llvm::Value* address = nullptr;  // Null for registers.
  bool is_read_only = false;
  bool is_scalar = false;                          // One register, whatever the index looks like.
  std::map<int64_t, llvm::AllocaInst*> registers;  // By the index of their first lane.
};

// Names are never shadowed, so a later definition simply replaces one that went out of scope.
class ExprEmitter {
 public:
  // On a GPU, each register holds one element, every buffer starts at a multiple of the widest
  // access, and an index takes 32 bits wherever its range allows.
  ExprEmitter(llvm::IRBuilder<>& builder, llvm::Value* fault, const Target& target)
      : builder_(builder),
        arithmetic_(builder, fault, target.IsGpu()),
        is_gpu_(target.IsGpu()),
        has_byte_dot_(target.has_byte_dot) {}

  void DefineBuffer(const std::string& name, BufferStorage storage) {
    buffers_[name] = std::move(storage);
  }
  void DefineExtent(const std::string& name, llvm::Value* value) { variables_[name] = value; }
  void DefineCounter(const std::string& name, const Expr& extent, llvm::Value* value);
  void DefineConstant(const std::string& name, int64_t value) { substitutes_[name] = value; }
  // Until the next call, code runs for `count` values of the variable from `first` on.
  void DefineLanes(const std::string& name, int64_t first, unsigned count);
  void LeaveLanes();

  // With what is known so far filled in.
  Expr Resolve(const Expr& expr) const;
  llvm::Value* Emit(const Expr& expr) { return ValueOf(Resolve(expr)); }
  void Emit(const Let& let);
  void Emit(const Store& store);
  void Emit(const Prefetch& prefetch);
  // `place` is a load. The first needs one from memory.
  llvm::Value* AddressOf(const Expr& place);
  void Assign(const Expr& place, llvm::Value* value);

 private:
  // In a buffer, in elements.
  struct Position {
    llvm::Value* index;
    int64_t offset = 0;     // Added to the address, where an instruction can hold it.
    int64_t alignment = 1;  // Of their sum.
  };

  llvm::Value* ValueOf(const Expr& resolved);
  llvm::Value* ValueIfAny(llvm::Value* condition, const Expr& resolved);
  llvm::Value* LoadOrConstant(const Expr& branch);
  llvm::Value* DotOfBytes(const Expr& expr);
  llvm::Value* IndexArithmetic(const Expr& index, llvm::Value* a, llvm::Value* b);
  llvm::Value* NarrowArithmetic(const Expr& expr, std::vector<llvm::Value*> operands);
  llvm::Value* Widen(llvm::Value* value);
  bool ReadsVectorVariable(const Expr& expr) const;  // Other than the lane.
  bool VariesWithLane(const Expr& expr) const;
  std::optional<int64_t> LaneStride(const Expr& index) const;
  Position FirstLaneOf(const Expr& index);
  std::vector<Position> EachLaneOf(const Expr& index);

  bool HoldsVectors(const BufferStorage& storage) const {
    return !is_gpu_ || storage.address != nullptr;
  }
  llvm::Value* Load(BufferStorage& storage, const Expr& index);
  llvm::Value* LoadAt(BufferStorage& storage, Position position, unsigned lanes);
  void StoreAt(BufferStorage& storage, Position position, llvm::Value* value);
  llvm::Type* MemoryType(DType dtype, unsigned lanes) const;
  llvm::Value* Address(BufferStorage& storage, Position position, llvm::Type* type);
  // For loops that are valid, but that no machine code suits. It reports to the LLVM context, and
  // emitting goes on.
  void Refuse(const char* cause) const;

  llvm::IRBuilder<>& builder_;
  Arithmetic arithmetic_;
  bool is_gpu_;
  bool has_byte_dot_;
  std::map<llvm::Constant*, llvm::GlobalVariable*> constants_in_memory_;
  std::map<std::string, BufferStorage> buffers_;
  std::map<std::string, llvm::Value*> variables_;
  Bindings substitutes_;
  Ranges ranges_;
  std::string lane_;  // The variable of the vector loop, counted from the first lane.
  unsigned lanes_ = 1;
};

}  // namespace granary
