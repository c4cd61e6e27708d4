#include "compiler/onnx/state_pairs.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>

namespace granary::onnx_import {
namespace {

using Texts = std::vector<std::string_view>;

// Returns the text before, between and after the pattern's stars.
Texts LiteralsOf(std::string_view pattern) {
  Texts literals;
  for (const auto literal : std::views::split(pattern, '*')) literals.emplace_back(literal);
  if (literals.empty()) literals.emplace_back();
  return literals;
}

// Returns what the stars stand for. All but the last take as little as they can.
std::optional<Texts> Match(const Texts& literals, std::string_view name) {
  if (literals.size() == 1) return name == literals[0] ? std::optional(Texts()) : std::nullopt;
  if (!name.starts_with(literals.front())) return std::nullopt;
  name.remove_prefix(literals.front().size());
  if (!name.ends_with(literals.back())) return std::nullopt;
  name.remove_suffix(literals.back().size());
  Texts stars;
  for (size_t i = 1; i + 1 < literals.size(); ++i) {
    const size_t found = name.find(literals[i]);
    if (found == std::string_view::npos) return std::nullopt;
    stars.push_back(name.substr(0, found));
    name.remove_prefix(found + literals[i].size());
  }
  stars.push_back(name);
  return stars;
}

std::string Fill(const Texts& literals, const Texts& stars) {
  std::string name(literals.front());
  for (size_t i = 0; i < stars.size(); ++i) name.append(stars[i]).append(literals[i + 1]);
  return name;
}

class Pairing {
 public:
  explicit Pairing(const ModelGraph& graph) : graph_(graph) {
    for (size_t i = 0; i < graph.outputs.size(); ++i) outputs_.emplace(graph.outputs[i].name, i);
  }

  Status Add(const Texts& inputs, const Texts& outputs) {
    if (inputs.size() != outputs.size()) return Fail("both sides need the same number of '*'");
    bool has_matched = false;
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const std::string& input = graph_.inputs[i].name;
      const std::optional<Texts> stars = Match(inputs, input);
      if (!stars) continue;
      has_matched = true;
      const std::string name = Fill(outputs, *stars);
      const auto output = outputs_.find(name);
      if (output == outputs_.end())
        return Fail("it matches the input '{}', but there is no output '{}'", input, name);
      const auto [pair, is_new] = pairs.emplace(i, output->second);
      if (pair->second != output->second) return Fail("the input '{}' is in two pairs", input);
      if (is_new && !paired_outputs_.insert(output->second).second)
        return Fail("the output '{}' is in two pairs", name);
    }
    if (has_matched) return {};
    return Fail("it matches no input; the model has {}",
                graph_.inputs.empty() ? "none" : Join(graph_.inputs, ", ", &DeclaredTensor::name));
  }

  std::map<size_t, size_t> pairs;

 private:
  const ModelGraph& graph_;
  std::map<std::string_view, size_t> outputs_;
  std::set<size_t> paired_outputs_;
};

}  // namespace

Result<std::vector<StatePair>> PairState(const ModelGraph& graph, const PortOptions& ports) {
  Pairing pairing(graph);
  for (const auto& [inputs, outputs] : ports.state) {
    GRANARY_TRY(WithContext(Format("--state {}={}", inputs, outputs),
                            pairing.Add(LiteralsOf(inputs), LiteralsOf(outputs))));
  }
  std::vector<StatePair> pairs;
  for (const auto& [input, output] : pairing.pairs) pairs.push_back({input, output});
  return pairs;
}

}  // namespace granary::onnx_import
