// Ensembles of decision trees. TreeEnsemble lists its branches and its leaves, and links them by
// position. The two older operators list nodes of both kinds, and link them by id.

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include "compiler/frontend/index_ops.h"
#include "compiler/onnx/ml/forest.h"
#include "compiler/onnx/ml/ml.h"
#include "compiler/onnx/ml/scores.h"
#include "compiler/onnx/ml/tables.h"

namespace granary::onnx_import {
namespace {

using Reals = std::vector<double>;

// Each name is at the number of its enumerator.
constexpr auto kModes = std::to_array<std::string_view>(
    {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"});

// Converts an attribute's number to an enumerator, where `last` has the highest number.
template <typename Enum>
Result<Enum> Numbered(std::string_view name, int64_t number, Enum last) {
  if (number >= 0 && number <= std::to_underlying(last)) return static_cast<Enum>(number);
  return Fail("{} {} is not supported, only 0 to {}", name, number, int{std::to_underlying(last)});
}

// Reads the forest of either encoding, and notes whether any of its numbers are doubles.
class ForestReader {
 public:
  explicit ForestReader(NodeReader& node) : node_(node) {}

  Result<Forest> ReadByPosition() {
    const auto features = ListOf<Ints>(node_, "nodes_featureids");
    const size_t count = features.size();
    const TensorData codes = GRANARY_TRY(TensorOf(node_, "nodes_modes"));
    if (codes.dtype != DType::kU8) return Fail("attribute 'nodes_modes' must be a tensor of u8");
    const Ints modes = IntegersIn(codes);
    GRANARY_TRY(CheckLength("nodes_modes", modes.size(), count));
    const Reals thresholds = GRANARY_TRY(Tensor("nodes_splits"));
    GRANARY_TRY(CheckLength("nodes_splits", thresholds.size(), count));
    const Ints tracks_true = GRANARY_TRY(MissingTracks(count));
    const auto if_true = GRANARY_TRY(Links("nodes_trueleafs", "nodes_truenodeids", count));
    const auto if_false = GRANARY_TRY(Links("nodes_falseleafs", "nodes_falsenodeids", count));
    node_.Attribute<Result<TensorData>>("nodes_hitrates");  // It is only a hint about speed.

    Forest forest{.targets = GRANARY_TRY(node_.RequiredAttribute<int64_t>("n_targets"))};
    for (const int64_t root : ListOf<Ints>(node_, "tree_roots"))
      forest.roots.push_back({false, root});
    const Reals members = GRANARY_TRY(Tensor("membership_values"));
    auto set = members.begin();
    for (size_t i = 0; i < count; ++i) {
      const Comparison test = GRANARY_TRY(Numbered("mode", modes[i], Comparison::kMember));
      forest.branches.push_back(
          {features[i], test, thresholds[i], {}, tracks_true[i] != 0, if_true[i], if_false[i]});
      if (test != Comparison::kMember) continue;
      if (set == members.end()) return Fail("attribute 'membership_values' has too few sets");
      const auto end = std::find_if(set, members.end(), [](double x) { return std::isnan(x); });
      forest.branches.back().members.assign(set, end);
      set = end == members.end() ? end : end + 1;
    }
    if (set != members.end()) return Fail("attribute 'membership_values' has too many sets");

    const Reals weights = GRANARY_TRY(Tensor("leaf_weights"));
    const Ints targets = GRANARY_TRY(ListOf<Ints>(node_, "leaf_targetids", weights.size()));
    for (size_t i = 0; i < weights.size(); ++i) forest.leaves.push_back({{targets[i], weights[i]}});
    return forest;
  }

  // The names of the votes' attributes start with `prefix`. A tree's first node is its root.
  Result<Forest> ReadById(const std::string& prefix, int64_t targets) {
    const auto trees = ListOf<Ints>(node_, "nodes_treeids");
    const size_t count = trees.size();
    const Ints ids = GRANARY_TRY(ListOf<Ints>(node_, "nodes_nodeids", count));
    const Strings modes = GRANARY_TRY(ListOf<Strings>(node_, "nodes_modes", count));
    const Ints features = GRANARY_TRY(ListOf<Ints>(node_, "nodes_featureids", count));
    const Ints if_true = GRANARY_TRY(ListOf<Ints>(node_, "nodes_truenodeids", count));
    const Ints if_false = GRANARY_TRY(ListOf<Ints>(node_, "nodes_falsenodeids", count));
    const Ints tracks_true = GRANARY_TRY(MissingTracks(count));
    const Reals thresholds = GRANARY_TRY(ListOrTensor("nodes_values"));
    GRANARY_TRY(CheckLength("nodes_values", thresholds.size(), count));
    node_.Attribute<Floats>("nodes_hitrates");  // These are only hints about speed.
    node_.Attribute<Result<TensorData>>("nodes_hitrates_as_tensor");

    Forest forest{.targets = targets};
    GRANARY_TRY(IndexNodes(trees, ids, modes, forest));
    for (size_t i = 0; i < count; ++i) {
      if (modes[i] == "LEAF") continue;
      const auto* mode = std::ranges::find(kModes, modes[i]);
      if (mode == kModes.end())
        return Fail("mode '{}' is not supported, only LEAF, {}", modes[i], Join(kModes, ", "));
      const auto test = static_cast<Comparison>(mode - kModes.begin());
      forest.branches.push_back({features[i],
                                 test,
                                 thresholds[i],
                                 {},
                                 tracks_true[i] != 0,
                                 GRANARY_TRY(Find(trees[i], if_true[i])),
                                 GRANARY_TRY(Find(trees[i], if_false[i]))});
    }
    GRANARY_TRY(ReadVotes(prefix, forest));
    return forest;
  }

  // Reads a list of floats, which may instead be a tensor under a longer name.
  Result<Reals> ListOrTensor(const std::string& name) {
    const auto list = ListOf<Floats>(node_, name);
    Reals tensor = GRANARY_TRY(Tensor(name + "_as_tensor"));
    if (list.empty()) return tensor;
    if (!tensor.empty())
      return Fail("attribute '{}' is given both as a list and as a tensor", name);
    return Reals(list.begin(), list.end());
  }

  // Returns the input in the type to compute in, which is f64 if it or anything read so far is.
  Result<Value> Rows() const {
    const Value x = node_.Input(0);
    return AsRows(x, has_doubles_ || x.dtype == DType::kF64 ? DType::kF64 : DType::kF32);
  }

 private:
  struct NodeWithId {
    std::pair<int64_t, int64_t> id;  // That of its tree, and its own.
    size_t position;
    Forest::Link link;
  };

  Result<Reals> Tensor(std::string_view name) {
    const TensorData data = GRANARY_TRY(TensorOf(node_, name));
    has_doubles_ |= data.dtype == DType::kF64;
    return RealsIn(data);
  }

  Result<Ints> MissingTracks(size_t count) {
    constexpr std::string_view kName = "nodes_missing_value_tracks_true";
    return ListOf<Ints>(node_, kName).empty() ? Ints(count) : ListOf<Ints>(node_, kName, count);
  }

  Result<std::vector<Forest::Link>> Links(std::string_view flags, std::string_view indices,
                                          size_t count) {
    const Ints is_leaf = GRANARY_TRY(ListOf<Ints>(node_, flags, count));
    std::vector<Forest::Link> links;
    for (const int64_t index : GRANARY_TRY(ListOf<Ints>(node_, indices, count)))
      links.push_back({is_leaf[links.size()] != 0, index});
    return links;
  }

  // Prepares Find, and gives the forest its roots and its leaves, which have no votes yet.
  Status IndexNodes(const Ints& trees, const Ints& ids, const Strings& modes, Forest& forest) {
    int64_t leaves = 0;
    int64_t branches = 0;
    for (size_t i = 0; i < trees.size(); ++i) {
      const bool is_leaf = modes[i] == "LEAF";
      by_id_.push_back({{trees[i], ids[i]}, i, {is_leaf, is_leaf ? leaves++ : branches++}});
    }
    forest.leaves.resize(leaves);
    std::ranges::sort(by_id_, {}, &NodeWithId::id);
    if (const auto twin = std::ranges::adjacent_find(by_id_, {}, &NodeWithId::id);
        twin != by_id_.end()) {
      return Fail("tree {} has two nodes with id {}", twin->id.first, twin->id.second);
    }
    const auto share_tree = [](const auto& a, const auto& b) { return a.id.first == b.id.first; };
    for (const auto tree : by_id_ | std::views::chunk_by(share_tree))
      forest.roots.push_back(std::ranges::min(tree, {}, &NodeWithId::position).link);
    return {};
  }

  Result<Forest::Link> Find(int64_t tree, int64_t id) const {
    const auto found = std::ranges::lower_bound(by_id_, std::pair(tree, id), {}, &NodeWithId::id);
    if (found != by_id_.end() && found->id == std::pair(tree, id)) return found->link;
    return Fail("tree {} has no node {}", tree, id);
  }

  Status ReadVotes(const std::string& prefix, Forest& forest) {
    const Reals weights = GRANARY_TRY(ListOrTensor(prefix + "_weights"));
    const Ints trees = GRANARY_TRY(ListOf<Ints>(node_, prefix + "_treeids", weights.size()));
    const Ints ids = GRANARY_TRY(ListOf<Ints>(node_, prefix + "_nodeids", weights.size()));
    const Ints targets = GRANARY_TRY(ListOf<Ints>(node_, prefix + "_ids", weights.size()));
    for (size_t i = 0; i < weights.size(); ++i) {
      // Some exporters give weights to branches too, at which no walk ends.
      const auto [is_leaf, index] = GRANARY_TRY(Find(trees[i], ids[i]));
      if (is_leaf) forest.leaves[index].push_back({targets[i], weights[i]});
    }
    return {};
  }

  NodeReader& node_;
  std::vector<NodeWithId> by_id_;
  bool has_doubles_ = false;
};

Result<Value> ImportTreeEnsemble(NodeReader& node) {
  ForestReader reader(node);
  const Forest forest = GRANARY_TRY(reader.ReadByPosition());
  const Aggregate aggregate = GRANARY_TRY(
      Numbered("aggregate_function", node.Int("aggregate_function", 1), Aggregate::kMax));
  const PostTransform transform = GRANARY_TRY(
      Numbered("post_transform", node.Int("post_transform", 0), PostTransform::kProbit));
  const Result<Value> scores = Scores(forest, GRANARY_TRY(reader.Rows()), aggregate);
  return Cast(Transformed(scores, transform), node.Input(0).dtype);
}

// Returns the scores of one of the older operators, with its base values added.
Result<Value> ScoresWithBase(ForestReader& reader, const Forest& forest, Aggregate aggregate) {
  const Reals base = GRANARY_TRY(reader.ListOrTensor("base_values"));
  Value scores = GRANARY_TRY(Scores(forest, GRANARY_TRY(reader.Rows()), aggregate));
  if (base.empty()) return scores;
  if (std::ssize(base) != forest.targets) {
    return Fail("{} base_values are not supported where the trees give {} scores", base.size(),
                forest.targets);
  }
  return scores + Cast(Weight(*scores.builder, base), scores.dtype);
}

Result<Value> ImportTreeEnsembleRegressor(NodeReader& node) {
  ForestReader reader(node);
  const Forest forest = GRANARY_TRY(reader.ReadById("target", node.Int("n_targets", 1)));
  const std::string name =
      GRANARY_TRY(node.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  const Aggregate aggregate = name == "SUM"       ? Aggregate::kSum
                              : name == "AVERAGE" ? Aggregate::kAverage
                              : name == "MIN"     ? Aggregate::kMin
                                                  : Aggregate::kMax;
  const PostTransform transform = GRANARY_TRY(PostTransformOf(node));
  return Cast(Transformed(ScoresWithBase(reader, forest, aggregate), transform), DType::kF32);
}

// Exporters write a binary classifier with votes for one class only. They number it 0, but its
// score is that of the second label. As in ONNX Runtime, the score is taken for a probability if no
// weight is negative, and otherwise for a margin around zero.
Result<Value> ImportTreeEnsembleClassifier(NodeReader& node) {
  const Ints labels = GRANARY_TRY(LabelsOf(node, "classlabels_int64s"));
  const PostTransform transform = GRANARY_TRY(PostTransformOf(node));
  ForestReader reader(node);
  Forest forest = GRANARY_TRY(reader.ReadById("class", std::ssize(labels)));
  const auto all_votes = [&](const auto& holds) {
    return std::ranges::all_of(std::views::join(forest.leaves), holds);
  };
  const auto is_binary_for = [&](int64_t target) {
    return labels.size() == 2 && all_votes([&](const auto& vote) { return vote.target == target; });
  };
  const bool has_one_score = is_binary_for(0);
  if (has_one_score) forest.targets = 1;
  const Value scores = GRANARY_TRY(ScoresWithBase(reader, forest, Aggregate::kSum));
  if (!has_one_score && !is_binary_for(1))
    return Classify(node, labels, TopClass(scores), Transformed(scores, transform));

  const bool is_probability = all_votes([](const auto& vote) { return vote.weight >= 0; });
  const Result<Value> total =
      Cast(ScalarWeight(node.builder, is_probability ? 1.0 : 0.0), scores.dtype);
  const Result<Value> score = SliceAxis(scores, 1, forest.targets - 1, 1);
  return Classify(
      node, labels, BinaryClass(score, total * 0.5),
      has_one_score ? BothClasses(score, transform, total) : Transformed(scores, transform));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"TreeEnsemble", 5, 1, ImportTreeEnsemble,
     "A single target takes no `post_transform` but `PROBIT`. `MIN` and `MAX` take no infinite "
     "weights"},
    {"TreeEnsembleClassifier", 1, 1, ImportTreeEnsembleClassifier,
     "Labels are not strings. One score for two classes takes at most one base value, and no "
     "`post_transform` but `LOGISTIC`"},
    {"TreeEnsembleRegressor", 1, 1, ImportTreeEnsembleRegressor, "As for TreeEnsemble"},
});

}  // namespace

OperatorFamily TreeOperators() { return {"Decision trees", kOperators, kMlDomain}; }

}  // namespace granary::onnx_import
