// Assigns a buffer to each value of one function while its steps are planned in order, and frees
// each buffer after its last use.
#pragma once

#include <optional>
#include <vector>

#include "compiler/plan/operand.h"
#include "compiler/plan/working_memory.h"

namespace granary {

// A node has one buffer, or one for each field of its tuple. A reshape or a field aliases a buffer
// of its input.
class Buffers {
 public:
  // `results` says where the caller wants the function's results. A result is computed in place if
  // possible, and otherwise the caller must copy it there. `main` must outlive this object.
  Buffers(const Function& main, const std::vector<Operand>& arguments,
          const std::vector<Plan::Location>& results);

  // Returns where a tensor is. It must be a parameter, or have been placed, or alias one of those.
  const Operand& operator[](NodeId id) const { return *buffers_[first_[id]].operand; }

  // Returns where a node must put its results, allocating from `memory` where necessary. No result
  // overlaps an input, except that a concatenation may hold its own, and after TakeOver.
  std::vector<Plan::Location> Place(NodeId id, WorkingMemory& memory);
  // Gives a tensor the memory of an input of the same size, if nothing reads that afterwards and
  // the tensor has no place yet. Place then returns that memory.
  void TakeOver(NodeId id, NodeId input);
  // Puts a tensor at `part`, which is inside the buffer of `whole`. That must have been placed, and
  // is not freed while the part is in use.
  void PlaceInside(NodeId id, NodeId whole, Operand part);
  // Frees each buffer that this node is the last to use. Call it once the node is planned.
  void FreeAfter(NodeId id);
  // Frees the results that were not computed in place. Call it once they have been copied.
  void FreeResults();

 private:
  struct Buffer {
    Expr bytes;
    std::optional<Operand> operand;
    int reads_left = 0;
    WorkingMemory* memory = nullptr;  // Null unless the buffer is to be freed there.
    Buffer* whole = nullptr;          // Null unless it is to be released as a part of that.
  };

  static void FreeIfUnread(Buffer& buffer);
  void FinishReading(const std::vector<NodeId>& ids);

  const Function& main_;
  std::vector<Buffer> buffers_;
  std::vector<size_t> first_;  // Each node's buffer, or that of its first field.
};

}  // namespace granary
