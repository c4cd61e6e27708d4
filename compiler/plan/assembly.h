// Decides how the concatenations that fusion left in a function are assembled. An input is computed
// in its place in the result if its kernel, and all that read it, can reach it there. Any other
// input is copied. A concatenation that is itself such an input is assembled in its place too, so a
// chain of them, as in DenseNet, has one buffer.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/plan/operand.h"
#include "ir/graph/graph.h"

namespace granary {

// Where a tensor lies in the buffer of an outermost concatenation.
struct Part {
  NodeId whole;
  Expr offset;  // In bytes.
  std::optional<Spacing> spacing;
};

class Assembly {
 public:
  // A variable that stands for a long sum, so that a plan's size is linear in the number of parts.
  struct Abbreviation {
    Expr variable;
    Expr value;
  };

  struct Concatenation {
    // The inputs that are not computed in place, by their positions, and where each goes.
    std::vector<std::pair<size_t, Part>> copies;
    // Only an outermost one has these. They must be assigned, in order, before a part is placed.
    std::vector<Abbreviation> abbreviations;
  };

  // `function` is fused, and calls `kernels`. `variable_count` numbers the abbreviations of a whole
  // plan. All three must outlive the object. Kernels need buffers that are aligned to `alignment`
  // bytes.
  Assembly(const Function& function, std::span<const Function> kernels, int& variable_count,
           int64_t alignment);

  // Returns where a call or a concatenation must put its value, or null if anywhere will do.
  const Part* PartAt(NodeId id) const;
  const Concatenation& operator[](NodeId id) const { return concatenations_.at(id); }

 private:
  // One input of one node.
  struct Reader {
    NodeId node;
    size_t input;

    bool operator==(const Reader&) const = default;
  };

  void FindReaders();
  void PlaceInputs(NodeId id);
  bool CanComputeInPlace(NodeId id, const Part& part, Reader concatenation) const;
  bool CanReach(NodeId id, const Shape& shape, const Spacing& spacing) const;
  Expr Abbreviate(const Expr& value, NodeId whole);

  const Function& function_;
  std::span<const Function> kernels_;
  int& variable_count_;
  int64_t alignment_;
  std::vector<NodeId> sources_;  // The node whose memory each node has, looking through reshapes.
  std::vector<std::vector<Reader>> readers_;  // By source.
  std::vector<bool> is_result_;               // By source.
  std::vector<bool> has_static_inputs_;
  std::vector<int> earlier_effects_;
  std::map<NodeId, Part> parts_;
  std::map<NodeId, Concatenation> concatenations_;
};

}  // namespace granary
