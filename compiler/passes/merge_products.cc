#include "compiler/passes/merge_products.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph/canonical.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

// More products than this belong to layers that run far apart, as a decoder's keys and values for
// the encoder's output do. Their results would leave the cache before they were read.
constexpr size_t kMaxProducts = 4;
// A product with more weights than this keeps the threads busy by itself.
constexpr int64_t kMaxWeights = int64_t{1} << 21;
constexpr size_t kMaxEpilogueSteps = 4;

// Returns the operand with which `op` changes no bit of any number, if it commutes and has one.
std::optional<float> IdentityOf(Op op) {
  switch (op) {
    case Op::kAdd:
      return -0.0F;
    case Op::kMul:
      return 1.0F;
    case Op::kMax:
      return -std::numeric_limits<float>::infinity();
    case Op::kMin:
      return std::numeric_limits<float>::infinity();
    default:
      return std::nullopt;
  }
}

// An operation of an epilogue, with a fixed operand that is the same for every row.
struct Step {
  NodeId node;
  Op op;
  NodeId operand;
};

struct Product {
  NodeId node;
  int64_t columns;
  std::vector<Step> epilogue;
  NodeId result;  // The last node of the epilogue.
};

class Merger {
 public:
  explicit Merger(Function function)
      : function_(std::move(function)),
        uses_(function_.UseCounts()),
        users_(function_.nodes.size()) {
    for (NodeId id = 0; id < function_.nodes.size(); ++id) {
      const Node& node = function_[id];
      for (const NodeId input : node.inputs) users_[input].push_back(id);
      is_fixed_.push_back(
          node.op != Op::kParameter && ClassOf(node.op) != OpClass::kEffect &&
          MentionsNoVariable(node) && !MayFault(node) &&
          std::ranges::all_of(node.inputs, [&](NodeId input) { return is_fixed_[input]; }));
    }
  }

  Function Run() && {
    std::map<std::pair<Op, NodeId>, std::vector<Product>> by_left;
    for (NodeId id = 0; id < function_.nodes.size(); ++id) {
      if (std::optional<Product> product = AsProduct(id))
        by_left[{function_[id].op, function_[id].inputs[0]}].push_back(*std::move(product));
    }
    std::erase_if(by_left, [](const auto& group) {
      return group.second.size() < 2 || group.second.size() > kMaxProducts;
    });
    if (by_left.empty()) return std::move(function_);
    for (auto& group : by_left) Merge(std::move(group.second));
    // The slices took the places of the old results, which come before the nodes that they read.
    return InCanonicalOrder(function_);
  }

 private:
  // Whether the node multiplies each row of its first input by one matrix.
  bool IsDense(const Node& node) const {
    if (node.op == Op::kMatMul) return function_[node.inputs[1]].info.rank() == 2;
    if (node.op != Op::kConv) return false;
    const Shape& filter = function_[node.inputs[1]].info.shape;
    const Attributes& slide = node.attributes;
    const Shape none(slide.steps.size());
    return HasOneElement(std::span(filter).first(none.size())) && slide.groups == 1 &&
           HasOneElement(ToShape(slide.steps)) && slide.before == none && slide.after == none;
  }

  std::optional<Product> AsProduct(NodeId id) const {
    const Node& node = function_[id];
    if (!IsDense(node) || is_fixed_[id] || !is_fixed_[node.inputs[1]]) return std::nullopt;
    if (function_[node.inputs[1]].attributes.is_deferred) return std::nullopt;
    const StructInfo& right = function_[node.inputs[1]].info;
    const int64_t weights = StaticCount(right.shape).value();
    if (right.dtype != DType::kF32 || weights == 0 || weights > kMaxWeights) return std::nullopt;

    Product product{id, right.shape.back().AsInteger().value(), {}, id};
    while (product.epilogue.size() < kMaxEpilogueSteps) {
      const std::optional<Step> step = StepAfter(product.result);
      if (!step) break;
      product.epilogue.push_back(*step);
      product.result = step->node;
    }
    if (!CanBeSlice(product.result, node.info.shape)) return std::nullopt;
    return product;
  }

  std::optional<Step> StepAfter(NodeId id) const {
    if (uses_[id] != 1 || users_[id].empty()) return std::nullopt;
    const Node& user = function_[users_[id][0]];
    if (!IdentityOf(user.op) || user.info != function_[id].info) return std::nullopt;
    const NodeId operand = user.inputs[user.inputs[0] == id ? 1 : 0];
    if (!is_fixed_[operand] || !IsRow(function_[operand].info.shape)) return std::nullopt;
    return Step{users_[id][0], user.op, operand};
  }

  // Whether each user would read a slice as fast, in a kernel that it has anyway.
  bool CanBeSlice(NodeId id, const Shape& product) const {
    const auto reads_slices = [&](NodeId user) {
      const Op op = function_[user].op;
      if (op == Op::kReshape) return CanBeSlice(user, product);
      if (ClassOf(op) == OpClass::kElementwise)
        return !HaveSameLastExtent(function_[id].info.shape, product);
      return op != Op::kConcat && ClassOf(op) != OpClass::kEffect &&
             ClassOf(op) != OpClass::kSequential;
    };
    return uses_[id] == std::ssize(users_[id]) && std::ranges::all_of(users_[id], reads_slices);
  }

  void Merge(std::vector<Product> products) {
    std::vector<NodeId> weights;
    origins_.clear();
    for (const Product& product : products) {
      weights.push_back(function_[product.node].inputs[1]);
      NoteOrigin(product.node);
      for (const Step& step : product.epilogue) NoteOrigin(step.node);
    }
    Node whole = function_[products.front().node];
    whole.inputs[1] = Add({Op::kConcat, weights, {.axis = function_[weights[0]].info.rank() - 1}});
    NodeId merged = Add(std::move(whole));
    const auto steps_left = [](const Product& product) { return product.epilogue.size(); };
    while (true) {
      const Product& longest = *std::ranges::max_element(products, {}, steps_left);
      if (longest.epilogue.empty()) break;
      const Step step = longest.epilogue.front();
      merged = Add({step.op, {merged, TakeOperands(step, products)}});
    }

    const size_t rank = function_[merged].info.shape.size();
    Shape starts(rank);
    for (const Product& product : products) {
      Node& node = function_.nodes[product.result];
      node.op = Op::kSlice;
      node.origin.clear();  // The kernels that read the slice do none of that node's work.
      node.inputs = {merged};
      node.attributes = {
          .shape = node.info.shape, .starts = starts, .steps = std::vector<int64_t>(rank, 1)};
      starts.back() = starts.back() + product.columns;
    }
  }

  // Removes the first step of each epilogue that starts with the same operation as `like`. Returns
  // their operands side by side, with the operation's identity for the other products.
  NodeId TakeOperands(const Step& like, std::span<Product> products) {
    std::vector<NodeId> operands;
    for (Product& product : products) {
      if (product.epilogue.empty() || product.epilogue.front().op != like.op) {
        operands.push_back(AddFilled(IdentityOf(like.op).value(), product.columns));
      } else {
        operands.push_back(product.epilogue.front().operand);
        product.epilogue.erase(product.epilogue.begin());
      }
    }
    if (HasOneElement(function_[like.operand].info.shape) &&
        std::ranges::count(operands, like.operand) == std::ssize(operands)) {
      return like.operand;
    }
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i] = AddAsVector(operands[i], products[i].columns);
    return Add({Op::kConcat, operands});
  }

  NodeId AddAsVector(NodeId row, int64_t columns) {
    const Node node = function_[row];
    const Shape own = {ElementCount(node.info.shape)};
    if (node.op == Op::kConstant && HasOneElement(own)) {
      return AddFilled(static_cast<float>(ReadScalar(DType::kF32, node.data.bytes.view, 0).real()),
                       columns);
    }
    const NodeId flat = node.info.shape == own ? row : Add({Op::kReshape, {row}, {.shape = own}});
    return own[0] == columns ? flat : Add({Op::kBroadcast, {flat}, {.shape = {columns}}});
  }

  NodeId AddFilled(float value, int64_t count) {
    return Add({.op = Op::kConstant,
                .data = TensorData::Of(DType::kF32, {count}, std::vector<float>(count, value))});
  }

  void NoteOrigin(NodeId id) {
    const std::string& origin = function_[id].origin;
    if (!origin.empty() && !std::ranges::contains(origins_, origin)) origins_.push_back(origin);
  }

  NodeId Add(Node node) {
    node.origin = Join(origins_, ", ");
    return Must(function_.Add(std::move(node)));
  }

  Function function_;
  // These three describe the nodes that the function had at first.
  std::vector<int> uses_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<bool> is_fixed_;
  std::vector<std::string> origins_;  // Those of the nodes that are being merged.
};

}  // namespace

Function MergeProducts(Function function) { return Merger(std::move(function)).Run(); }

}  // namespace granary
