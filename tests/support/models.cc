#include "tests/support/models.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <vector>

#include "support/format.h"

namespace granary {
namespace {

// Whether `node` reads the value that `producer` defines.
bool Reads(std::string_view node, std::string_view producer) {
  const std::string_view name = producer.substr(0, producer.find(" ="));
  return node.contains(Format("{},", name)) || node.contains(Format("{})", name));
}

}  // namespace

std::string ModelOf(std::string_view graph) {
  return Format(R"(<ir_version: 8, opset_import: ["" : 18]> {})", graph);
}

std::string ResidualCnn(int blocks, int classes) {
  std::string weights;
  std::string nodes;
  for (int block = 1; block <= blocks; ++block) {
    weights += Format(", float[16, 16, 3, 3] w_conv{0}, float[16] w_bias{0}", block);
    nodes += Format(R"(
      v_conv{0} = Conv <pads = [1, 1, 1, 1]> (v_block{1}, w_conv{0}, w_bias{0})
      v_sum{0} = Add(v_conv{0}, v_block{1})
      v_block{0} = Relu(v_sum{0}))",
                    block, block - 1);
  }
  return ModelOf(Format(R"(
    cnn (float[1, 3, 18, 18] v_image, float[8, 3, 3, 3] w_stem,
         float[8] p_scale, float[8] w_shift, float[8] w_mean, float[8] p_variance,
         float[16, 8, 3, 3] w_down, float[16, 8, 1, 1] w_shortcut,
         float[{0}, 16] w_head, float[{0}] w_offset{1}) => (float[1, {0}] v_logits) {{
      v_stem = Conv <pads = [1, 1, 1, 1]> (v_image, w_stem)
      v_normal = BatchNormalization(v_stem, p_scale, w_shift, w_mean, p_variance)
      v_positive = Relu(v_normal)
      v_pooled = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (v_positive)
      v_down = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (v_pooled, w_down)
      v_shortcut = Conv <strides = [2, 2]> (v_pooled, w_shortcut)
      v_sum0 = Add(v_down, v_shortcut)
      v_block0 = Relu(v_sum0){2}
      v_averages = GlobalAveragePool(v_block{3})
      v_features = Flatten(v_averages)
      v_logits = Gemm <transB = 1> (v_features, w_head, w_offset)
    }})",
                        classes, weights, nodes, blocks));
}

std::string TransformerLayer() {
  return ModelOf(R"(
    layer (float[1, 11, 24] v_x, float[24, 24] w_query, float[24, 24] w_key, float[24, 24] w_value,
           float[24, 24] w_merge, float[24] p_scale, float[24] w_shift, float[24, 40] w_up,
           float[40] w_bias, float[40, 24] w_down) => (float[1, 11, 24] v_y) {
      v_split = Constant <value = int64[4] {1, 11, 3, 8}> ()
      v_whole = Constant <value = int64[3] {1, 11, 24}> ()
      v_root8 = Constant <value = float {2.828427}> ()
      v_root2 = Constant <value = float {1.4142135}> ()
      v_one = Constant <value = float {1}> ()
      v_half = Constant <value = float {0.5}> ()
      v_q0 = MatMul(v_x, w_query)
      v_k0 = MatMul(v_x, w_key)
      v_v0 = MatMul(v_x, w_value)
      v_q1 = Reshape(v_q0, v_split)
      v_k1 = Reshape(v_k0, v_split)
      v_v1 = Reshape(v_v0, v_split)
      v_queries = Transpose <perm = [0, 2, 1, 3]> (v_q1)
      v_keys = Transpose <perm = [0, 2, 3, 1]> (v_k1)
      v_values = Transpose <perm = [0, 2, 1, 3]> (v_v1)
      v_products = MatMul(v_queries, v_keys)
      v_scores = Div(v_products, v_root8)
      v_shares = Softmax(v_scores)
      v_heads = MatMul(v_shares, v_values)
      v_tokens = Transpose <perm = [0, 2, 1, 3]> (v_heads)
      v_joined = Reshape(v_tokens, v_whole)
      v_merged = MatMul(v_joined, w_merge)
      v_attended = Add(v_merged, v_x)
      v_normal = LayerNormalization(v_attended, p_scale, w_shift)
      v_up = MatMul(v_normal, w_up)
      v_hidden = Add(v_up, w_bias)
      v_scaled = Div(v_hidden, v_root2)
      v_erf = Erf(v_scaled)
      v_gate = Add(v_erf, v_one)
      v_gated = Mul(v_hidden, v_gate)
      v_gelu = Mul(v_gated, v_half)
      v_down = MatMul(v_gelu, w_down)
      v_y = Add(v_down, v_normal)
    })");
}

// A hash as the new name also changes the names' alphabetical order.
std::string RenameTensors(std::string_view model) {
  std::string renamed;
  while (!model.empty()) {
    const std::string_view word = model.substr(0, model.find_first_of(" ,()\n", 1));
    const std::string_view name = word.substr(1);
    const bool is_tensor =
        name.starts_with("w_") || name.starts_with("p_") || name.starts_with("v_");
    renamed += is_tensor ? Format("{}{}", word.substr(0, 3), std::hash<std::string_view>()(name))
                         : std::string(word);
    model.remove_prefix(word.size());
  }
  return renamed;
}

// Of the nodes whose inputs are ready, the last always goes first.
std::string ReorderNodes(std::string_view model) {
  const size_t start = model.find("{\n") + 2;
  const size_t end = model.rfind('\n');
  std::vector<std::string_view> pending;
  for (const auto line : std::views::split(model.substr(start, end - start), '\n')) {
    const std::string_view node(line);
    pending.insert(pending.begin(), node.substr(node.find("v_")));
  }
  std::string reordered(model.substr(0, start));
  while (!pending.empty()) {
    const auto ready = std::ranges::find_if(pending, [&](std::string_view node) {
      return std::ranges::none_of(pending, std::bind_front(Reads, node));
    });
    reordered += Format("{}\n", *ready);
    pending.erase(ready);
  }
  return reordered + "}";
}

}  // namespace granary
