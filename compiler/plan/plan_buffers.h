// The memory behind the values of one module's main function, as its steps are planned in order.
#pragma once

#include <optional>
#include <vector>

#include "compiler/plan/plan_calls.h"
#include "compiler/plan/working_memory.h"

namespace granary {

// Of a tensor; simplified.
Expr SymbolicBytes(const StructInfo& info);

// A node has one buffer, or one for each field of its tuple. A reshape or a field has its input's.
class Buffers {
 public:
  // `results` says where the function's results are wanted. What can be is computed right there.
  Buffers(const Function& main, const std::vector<Operand>& arguments,
          const std::vector<Plan::Location>& results);

  // The node must be a tensor that has been placed.
  const Operand& operator[](NodeId id) const { return *buffers_[first_[id]].operand; }

  // Where a call, a copy or an effect puts its results. None overlaps its inputs.
  std::vector<Plan::Location> Place(NodeId id, WorkingMemory& memory);
  // Frees what nothing after this node reads.
  void FreeAfter(NodeId id);
  void FreeResults();

 private:
  struct Buffer {
    Expr bytes;
    std::optional<Operand> operand;
    int reads_left = 0;
    WorkingMemory* memory = nullptr;  // If it was allocated here, and not by the caller.
  };

  static void FreeIfUnread(Buffer& buffer);
  void FinishReading(const std::vector<NodeId>& ids);

  const Function& main_;
  std::vector<Buffer> buffers_;
  std::vector<size_t> first_;  // Each node's buffer, or that of its first field.
};

}  // namespace granary
