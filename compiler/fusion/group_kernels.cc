// An anchor is a contraction or a reduction. First each anchor claims the elementwise work after
// it, which is its epilogue. Then, from the results backward, each value that must be in memory
// claims the work before it, which is its prologue. Only a group's last node is read from outside,
// so groups cannot form a cycle.
#include "compiler/fusion/group_kernels.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "ir/graph/extents.h"
#include "ir/graph/graph.h"

namespace granary {
namespace {

// Sizes count a node once for each path to it, since that is how often it will be inlined.
constexpr int kMaxEpilogueSize = 32;
constexpr int kMaxKernelSize = 48;

bool IsAnchor(Op op) {
  return ClassOf(op) == OpClass::kReduction || ClassOf(op) == OpClass::kContraction;
}

// These share a kernel with nothing, so their inputs and their values are in memory.
bool StandsAlone(Op op) {
  return ClassOf(op) == OpClass::kEffect || op == Op::kField || ClassOf(op) == OpClass::kSequential;
}

// Whether recomputing an element for each use is faster than storing it.
bool IsCheap(Op op) {
  switch (op) {
    case Op::kSqrt:
    case Op::kExp:
    case Op::kLog:
    case Op::kSin:
    case Op::kCos:
    case Op::kTanh:
    case Op::kErf:
    case Op::kAtan:
    case Op::kSigmoid:
    case Op::kGelu:
    case Op::kGeluTanh:
    case Op::kRem:
    case Op::kMod:
    case Op::kPow:
    case Op::kThreefry:
    case Op::kConcat:  // Branches for each element.
      return false;
    default:
      return true;
  }
}

// Whether `user` may read one element of `input` several times.
bool Rereads(const Node& user, const Node& input) {
  switch (user.op) {
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kConcat:
    case Op::kReduceSum:
    case Op::kReduceProduct:
    case Op::kReduceMin:
    case Op::kReduceMax:
    case Op::kReduceMean:
      return false;
    default:
      return ClassOf(user.op) != OpClass::kElementwise || input.info.shape != user.info.shape;
  }
}

// Whether `user` may leave some elements of `input` unread.
bool MaySkip(const Node& user, NodeId input) {
  switch (user.op) {
    case Op::kSlice:
    case Op::kGather:
    case Op::kGatherElements:
    case Op::kGatherNd:
    case Op::kMaxPool:
    case Op::kSumPool:
      return input == user.inputs[0];
    case Op::kPad:
      return input == user.inputs[1];
    case Op::kAttention:  // Masked keys are skipped.
      return !user.attributes.window.empty() || user.attributes.is_padded ||
             user.attributes.has_mask || input == user.inputs[1];
    default:
      return false;
  }
}

bool IsDepthwise(const Node& node) {
  return node.op == Op::kConv && node.info.shape.back() == node.attributes.groups;
}

// Whether a 1x1 convolution gains from computing its input one row of pixels at a time. The whole
// input must be too large for a core's share of L3, the filter must stay in the caches from row to
// row, and a row must fill many register tiles.
bool GainsFromRows(const Function& function, const Node& conv) {
  constexpr int64_t kMinInputElements = 1 << 20;
  constexpr int64_t kMaxFilterElements = 8 << 10;
  constexpr int64_t kMinWidth = 48;
  if (conv.op != Op::kConv || conv.info.rank() != 4 || conv.attributes.groups != 1) return false;
  const std::span<const Expr> image = std::span(function[conv.inputs[0]].info.shape).subspan(1);
  const Shape& filter = function[conv.inputs[1]].info.shape;
  return filter[0] == 1 && filter[1] == 1 && image[0] == conv.info.shape[1] &&
         image[1] == conv.info.shape[2] && image[1].AsInteger() >= kMinWidth &&
         StaticCount(image) >= kMinInputElements &&
         StaticCount(filter).value_or(kMaxElements) <= kMaxFilterElements;
}

class Grouper {
 public:
  Grouper(const Function& function, Concatenation concatenation)
      : function_(function),
        concatenation_(concatenation),
        uses_(function.UseCounts()),
        users_(function.nodes.size()),
        epilogue_of_(function.nodes.size()),
        is_in_memory_(function.nodes.size()) {
    for (NodeId id = 0; id < function.nodes.size(); ++id) {
      for (const NodeId input : function[id].inputs) users_[input].push_back(id);
    }
  }

  std::vector<KernelGroup> Run() && {
    for (const OpClass anchors : {OpClass::kContraction, OpClass::kReduction}) {
      for (NodeId id = 0; id < function_.nodes.size(); ++id) {
        if (ClassOf(function_[id].op) == anchors) ClaimEpilogue(id);
      }
    }

    std::vector<KernelGroup> groups;
    for (const NodeId result : function_.results) is_in_memory_[result] = true;
    for (const NodeId effect : function_.Effects()) is_in_memory_[effect] = true;
    for (NodeId id = function_.nodes.size(); id-- > 0;) {
      const Node& node = function_[id];
      if (!is_in_memory_[id] || node.op == Op::kParameter) continue;
      if (node.op == Op::kReshape || StandsAlone(node.op) || IsAssembled(node, concatenation_)) {
        for (const NodeId input : node.inputs) is_in_memory_[input] = true;
        groups.push_back({id});
      } else {
        groups.push_back(GrowBackward(id));
      }
    }
    std::ranges::reverse(groups);
    return groups;
  }

 private:
  struct Epilogue {
    NodeId anchor;
    int size;
  };

  // How the nodes that are already in a group use one of their inputs.
  struct Demand {
    int own_uses = 0;  // Uses by nodes that are in no other group.
    int paths = 0;
    bool is_reread = false;
    bool is_partial = false;
  };

  // Adds the anchor's transitive users in order for as long as they fit, and then backs up to the
  // last point at which the group had a single output.
  void ClaimEpilogue(NodeId anchor) {
    std::map<NodeId, int> sizes = {{anchor, 1}};
    std::set<NodeId> waiting;
    int open_uses = 0;
    NodeId end = anchor;
    for (NodeId last = anchor; std::ssize(sizes) < kMaxEpilogueSize;) {
      if (uses_[last] > kMaxEpilogueSize) break;
      open_uses += uses_[last];
      waiting.insert(users_[last].begin(), users_[last].end());
      if (waiting.empty()) break;
      last = waiting.extract(waiting.begin()).value();
      if (epilogue_of_[last] || !FitsEpilogue(anchor, function_[last], sizes, open_uses)) break;

      int size = 1;
      for (const NodeId input : function_[last].inputs) {
        if (!sizes.contains(input)) continue;
        size += sizes[input];
        --open_uses;
      }
      if (size > kMaxEpilogueSize) break;
      sizes[last] = size;
      if (open_uses == 0 && function_[last].op != Op::kReshape) end = last;
    }
    for (const auto& [id, size] : sizes) {
      if (id <= end) epilogue_of_[id] = {anchor, size};
    }
  }

  bool FitsEpilogue(NodeId anchor, const Node& node, const std::map<NodeId, int>& members,
                    int open_uses) const {
    if (node.op == Op::kReshape) {
      const Shape& source = function_[node.inputs[0]].info.shape;
      return HaveSameLastExtent(node.info.shape, source) &&
             ElementCount(node.info.shape) == ElementCount(source);
    }
    if (node.op == Op::kTranspose) {  // Only the one that merges attention's heads.
      return function_[anchor].op == Op::kAttention && open_uses == 1 &&
             node.attributes.axes.back() == node.info.rank() - 1;
    }
    return ClassOf(node.op) == OpClass::kElementwise &&
           std::ranges::none_of(node.inputs, [&](NodeId input) {
             return members.contains(input) && Rereads(node, function_[input]);
           });
  }

  KernelGroup GrowBackward(NodeId root) {
    const std::optional<Epilogue>& epilogue = epilogue_of_[root];
    const Op anchor_op = function_[epilogue ? epilogue->anchor : root].op;
    const bool rereads_factors = anchor_op == Op::kMatMul || anchor_op == Op::kConv ||
                                 anchor_op == Op::kQuantizedMatMul || anchor_op == Op::kIntoTiles;
    int size = epilogue ? epilogue->size : 1;

    // A depthwise convolution does little but move memory, so it may join the one that follows it.
    std::vector<NodeId> anchors;
    if (epilogue) anchors.push_back(epilogue->anchor);
    if (epilogue && GainsFromRows(function_, function_[epilogue->anchor])) {
      const NodeId input = function_[epilogue->anchor].inputs[0];
      const std::optional<Epilogue>& before = epilogue_of_[input];
      if (before && uses_[input] == 1 && IsDepthwise(function_[before->anchor]))
        anchors.push_back(before->anchor);
    }

    std::vector<NodeId> members;
    // Highest first, so that a node is decided after all of its users.
    std::map<NodeId, Demand, std::greater<>> demands = {{root, {uses_[root], 1}}};
    while (!demands.empty()) {
      const auto [id, demand] = *demands.begin();
      demands.erase(demands.begin());
      const Node& node = function_[id];
      const bool is_own = demand.own_uses == uses_[id];
      const bool is_core = id == root || (epilogue_of_[id] &&
                                          std::ranges::contains(anchors, epilogue_of_[id]->anchor));
      if (!is_core && node.op != Op::kConstant && !node.attributes.is_deferred) {
        // Beside a product, only what its epilogue alone reads is computed, such as a residual.
        const bool may_compute =
            is_own && (!rereads_factors || (!demand.is_reread && IsCheap(node.op) &&
                                            ClassOf(node.op) == OpClass::kElementwise));
        if (size + demand.paths > kMaxKernelSize || !FitsPrologue(id, demand, may_compute)) {
          is_in_memory_[id] = true;
          continue;
        }
        size += demand.paths;
      }
      members.push_back(id);
      for (const NodeId input : node.inputs) {
        Demand& next = demands[input];
        next.own_uses += is_own ? 1 : 0;
        next.paths += IsAnchor(node.op) ? 1 : demand.paths;
        next.is_reread |= demand.is_reread || Rereads(node, function_[input]);
        next.is_partial |= demand.is_partial || MaySkip(node, input);
      }
    }
    return WithoutLeadingReshapes(members);
  }

  bool FitsPrologue(NodeId id, const Demand& demand, bool may_compute) const {
    const Op op = function_[id].op;
    if (op == Op::kParameter || StandsAlone(op) || epilogue_of_[id]) return false;
    if (HasTooManyParts(function_[id]) && IsAssembled(function_[id], concatenation_)) return false;
    if (op == Op::kIota || op == Op::kIntegers || ClassOf(op) == OpClass::kView) return true;
    if (demand.is_partial && MayFault(function_[id])) return false;
    return may_compute && !is_in_memory_[id] && (IsCheap(op) || !demand.is_reread);
  }

  // Reshaping a value in memory is free outside the kernel. Inside, it would only give different
  // keys to kernels that are otherwise equal.
  KernelGroup WithoutLeadingReshapes(const std::vector<NodeId>& descending) {
    KernelGroup group;
    for (auto id = descending.rbegin(); id != descending.rend(); ++id) {
      const Node& node = function_[*id];
      if (node.op == Op::kReshape && !std::ranges::binary_search(group, node.inputs[0])) {
        is_in_memory_[*id] = true;
      } else {
        group.push_back(*id);
      }
    }
    return group;
  }

  const Function& function_;
  Concatenation concatenation_;
  std::vector<int> uses_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<std::optional<Epilogue>> epilogue_of_;  // An anchor is in its own epilogue.
  std::vector<bool> is_in_memory_;
};

}  // namespace

std::vector<KernelGroup> GroupKernels(const Function& function, Concatenation concatenation) {
  return Grouper(function, concatenation).Run();
}

}  // namespace granary
