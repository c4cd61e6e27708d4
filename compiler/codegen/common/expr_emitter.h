// Emits LLVM IR for the expressions and stores of one function.
//
// Inside a vector loop, each lane runs one iteration. A value that is the same in all lanes stays a
// scalar. An access whose index has stride 1 across the lanes becomes one vector instruction, and
// any other stride becomes one instruction for each lane.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler/codegen/common/arithmetic.h"
#include "compiler/codegen/common/dot_product.h"
#include "compiler/target/target.h"
#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

// Says where a buffer's elements are stored: in memory or in registers.
struct BufferStorage {
  DType dtype;
  llvm::Value* address = nullptr;  // Null for registers.
  bool is_read_only = false;
  bool is_scalar = false;  // The buffer is one register, so its index is ignored.
  std::map<int64_t, llvm::AllocaInst*> registers;  // Keyed by the first lane's index.
};

// The loop IR never shadows a name, so there are no scopes here: a new definition replaces an old
// one.
class ExprEmitter {
 public:
  // `builder` and `target` must outlive the emitter, and `fault` is as for ArithmeticEmitter. On a
  // GPU, each register holds one element, every buffer is aligned for the widest access, and an
  // index is computed in 32 bits wherever its range allows.
  ExprEmitter(llvm::IRBuilder<>& builder, const FaultSlots& fault, const Target& target)
      : builder_(builder),
        arithmetic_(builder, fault, target),
        target_(target),
        is_gpu_(target.IsGpu()) {}

  void DefineBuffer(const std::string& name, BufferStorage storage) {
    buffers_[name] = std::move(storage);
  }
  bool IsInMemory(const std::string& buffer) const {
    return buffers_.at(buffer).address != nullptr;
  }
  // `value` must be in the function's entry block.
  void DefineExtent(const std::string& name, llvm::Value* value) {
    variables_[name] = value;
    extents_.insert(name);
  }
  void DefineCounter(const std::string& name, const Expr& extent, llvm::Value* value);
  void DefineConstant(const std::string& name, int64_t value) { substitutes_[name] = value; }
  // Starts vector code whose `count` lanes give the variable the values from `first` on. It lasts
  // until the next call of DefineLanes or LeaveLanes.
  void DefineLanes(const std::string& name, int64_t first, unsigned count);
  void LeaveLanes();

  // Substitutes the counters of unrolled and vector loops into `expr`, and simplifies it.
  Expr Resolve(const Expr& expr) const;
  llvm::Value* Emit(const Expr& expr) { return ValueOf(Resolve(expr)); }
  void Emit(const Let& let);
  void Emit(const Store& store);
  void Emit(const Prefetch& prefetch);
  // In these two, `place` is a load expression that names an element of a buffer. AddressOf
  // requires a buffer in memory.
  llvm::Value* AddressOf(const Expr& place);
  void Assign(const Expr& place, llvm::Value* value);

 private:
  // A position in a buffer, counted in elements, is `index` plus `offset`.
  struct Position {
    llvm::Value* index;
    int64_t offset = 0;     // Kept apart so that it can become an instruction's immediate.
    int64_t alignment = 1;  // A power of two that divides the position.
  };

  llvm::Value* ValueOf(const Expr& resolved);
  llvm::Value* ValueIfAny(llvm::Value* condition, const Expr& resolved);
  llvm::Value* LoadOrConstant(const Expr& branch);
  llvm::Value* EmitDot(const Expr& dot);
  llvm::Value* Interleaved(std::span<const Expr> elements);
  llvm::Value* LoadInterleaved(std::span<const Expr> elements);
  llvm::Value* IndexArithmetic(const Expr& index, llvm::Value* a, llvm::Value* b);
  llvm::Value* DivideByExtent(const Expr& division);
  bool IsInvariant(const Expr& index) const;
  llvm::Value* NarrowArithmetic(const Expr& expr, std::vector<llvm::Value*> operands);
  llvm::Value* Broadcast(llvm::Value* value);
  bool ReadsVectorVariable(const Expr& expr) const;  // Ignores the vector loop's counter.
  bool VariesWithLane(const Expr& expr) const;
  std::optional<int64_t> LaneStride(const Expr& index) const;
  Position FirstLaneOf(const Expr& index);
  std::vector<Position> EachLaneOf(const Expr& index);

  bool HoldsVectors(const BufferStorage& storage) const {
    return !is_gpu_ || storage.address != nullptr;
  }
  llvm::Value* Load(BufferStorage& storage, const Expr& index);
  llvm::Value* LoadShuffled(BufferStorage& storage, const Expr& index);
  llvm::Value* LoadAt(BufferStorage& storage, Position position, unsigned lanes);
  void StoreAt(BufferStorage& storage, Position position, llvm::Value* value);
  llvm::Type* MemoryType(DType dtype, unsigned lanes) const;
  llvm::Value* Address(BufferStorage& storage, Position position, llvm::Type* type);
  // Reports to the LLVM context that valid loops cannot be compiled. Emission continues, and
  // GenerateObject fails afterwards.
  void ReportUnsupported(const char* cause) const;

  llvm::IRBuilder<>& builder_;
  ArithmeticEmitter arithmetic_;
  const Target& target_;
  bool is_gpu_;
  std::map<llvm::Constant*, llvm::GlobalVariable*> constants_in_memory_;
  std::map<std::string, BufferStorage> buffers_;
  std::map<std::string, llvm::Value*> variables_;
  std::set<std::string> extents_;
  std::map<Expr, llvm::Value*> reciprocals_;
  NarrowSums narrow_sums_;
  Bindings substitutes_;
  Ranges ranges_;
  std::string lane_;  // The vector loop's counter, rebased to be 0 in the first lane.
  unsigned lanes_ = 1;
};

}  // namespace granary
