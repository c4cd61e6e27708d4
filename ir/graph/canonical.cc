#include "ir/graph/canonical.h"

#include <xxhash.h>

#include <limits>
#include <utility>

#include "ir/expr/simplify.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

// Gives symbolic variables the names s0, s1, ... as it meets them.
class VariableNumbering {
 public:
  void Apply(std::vector<Expr>& integers) {
    for (Expr& integer : integers) {
      if (integer.AsInteger()) continue;
      Visit(integer, [&](const Expr& part) {
        if (part.kind() != ExprKind::kVariable) return;
        names_.try_emplace(part.name(), Expr::Variable(Format("s{}", names_.size())));
      });
      integer = Simplify(Substitute(integer, names_));
    }
  }

  void Apply(StructInfo& info) {
    Apply(info.shape);
    for (StructInfo& field : info.fields) Apply(field);
  }

 private:
  Bindings names_;
};

}  // namespace

Function InCanonicalOrder(const Function& function) {
  constexpr NodeId kUnplaced = std::numeric_limits<NodeId>::max();
  Function ordered;
  std::vector<NodeId> new_ids(function.nodes.size(), kUnplaced);

  const auto place = [&](NodeId root) {
    std::vector<std::pair<NodeId, size_t>> path{{root, 0}};  // Each node with its next input.
    while (!path.empty()) {
      const auto [id, next] = path.back();
      const Node& node = function[id];
      if (new_ids[id] != kUnplaced) {
        path.pop_back();
      } else if (next < node.inputs.size()) {
        ++path.back().second;
        path.emplace_back(node.inputs[next], 0);
      } else {
        new_ids[id] = ordered.nodes.size();
        for (NodeId& input : ordered.nodes.emplace_back(node).inputs) input = new_ids[input];
      }
    }
    return new_ids[root];
  };
  for (const NodeId parameter : function.Parameters()) place(parameter);
  for (const NodeId result : function.results) ordered.results.push_back(place(result));
  return ordered;
}

std::string CanonicalEncoding(const Function& function) {
  Function canonical = InCanonicalOrder(function);
  VariableNumbering numbering;
  for (Node& node : canonical.nodes) {
    node.origin.clear();
    Attributes::ForEachField([&]<typename T>(std::string_view, T Attributes::* field) {
      if constexpr (std::is_same_v<T, std::vector<Expr>>) numbering.Apply(node.attributes.*field);
    });
    numbering.Apply(node.info);
  }
  return Print(canonical);
}

StructuralHash StructuralHash::Of(std::string_view canonical_encoding) {
  const XXH128_hash_t hash = XXH3_128bits(canonical_encoding.data(), canonical_encoding.size());
  return {hash.high64, hash.low64};
}

}  // namespace granary
